package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"example.com/docket/cmd/internal/verifier"
	"example.com/docket/engine/agent/acp/acptest"
	"example.com/docket/policy/sandbox"
	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	sandbox.Init()
	acptest.Init()
	testscript.Main(m, map[string]func(){
		"scripted-agent": scriptedAgent,
		"docket":         main,
		"docket-verify":  func() { os.Exit(verifier.Main(os.Args[1:])) },
	})
}

// TestScripts runs one script for each user story in testdata.
func TestScripts(t *testing.T) {
	testscript.Run(t, scriptParams(t, "testdata"))
}

func scriptParams(t *testing.T, dir string) testscript.Params {
	project, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	return testscript.Params{
		Dir: dir, RequireExplicitExec: true, RequireUniqueNames: true,
		Setup: func(env *testscript.Env) error {
			env.Values[testingKey{}] = env.T()
			home := filepath.Join(env.WorkDir, "home")
			for name, value := range map[string]string{
				"HOME": home, "DOCKET_HOME": filepath.Join(env.WorkDir, "state"), "DOCKET_ACTOR": "operator", "PROJECT": project,
				"GIT_CONFIG_NOSYSTEM": "1", "GIT_AUTHOR_NAME": "test", "GIT_AUTHOR_EMAIL": "test@example.com",
				"GIT_COMMITTER_NAME": "test", "GIT_COMMITTER_EMAIL": "test@example.com",
			} {
				env.Setenv(name, value)
			}
			return os.MkdirAll(home, 0o700)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "repo": makeRepo, "field": field, "capture": capture, "eventually": eventually, "needs": needs,
		},
	}
}

// exits CODE PROGRAM ARGS... runs a program that must exit with CODE.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit %d, want %s", code, args[0])
	}
}

// repo commits all that is in the current folder, making it a repository first if need be.
func makeRepo(ts *testscript.TestScript, _ bool, _ []string) {
	if _, err := os.Stat(ts.MkAbs(".git")); err != nil {
		ts.Check(ts.Exec("git", "init", "-q", "-b", "main"))
	}
	ts.Check(ts.Exec("git", "add", "-A"))
	ts.Check(ts.Exec("git", "commit", "-q", "--allow-empty", "-m", "work"))
}

// field PATH WANT compares a field of the JSON on stdout, such as data.runs.0.state.
func field(ts *testscript.TestScript, negated bool, args []string) {
	if got := jsonField(ts, args[0]); (got == args[1]) == negated {
		ts.Fatalf("%s is %q", args[0], got)
	}
}

// capture NAME [PATH] sets a variable to stdout, or to a field of the JSON there.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	if len(args) == 1 {
		ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
		return
	}
	ts.Setenv(args[0], jsonField(ts, args[1]))
}

// jsonField follows keys and indexes. A last "#", quoted, counts a list.
func jsonField(ts *testscript.TestScript, path string) string {
	var value any
	decoder := json.NewDecoder(strings.NewReader(ts.ReadFile("stdout")))
	decoder.UseNumber()
	ts.Check(decoder.Decode(&value))
	for key := range strings.SplitSeq(path, ".") {
		list, isList := value.([]any)
		object, isObject := value.(map[string]any)
		i, _ := strconv.Atoi(key)
		switch {
		case isList && key == "#":
			value = len(list)
		case isList && i < len(list):
			value = list[i]
		case isObject:
			value = object[key]
		default:
			ts.Fatalf("no %s in %s", key, path)
		}
	}
	return fmt.Sprint(value)
}

// eventually PATTERN PROGRAM ARGS... repeats a program until its output matches.
func eventually(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile(args[0])
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if _ = ts.Exec(args[1], args[2:]...); pattern.MatchString(ts.ReadFile("stdout")) {
			return
		}
	}
	ts.Fatalf("never printed %s", args[0])
}

// needs PROGRAM... ends the script if a program is missing, and in CI fails it.
func needs(ts *testscript.TestScript, _ bool, programs []string) {
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") == "true" {
			ts.Fatalf("%v", err)
		} else if err != nil {
			ts.Value(testingKey{}).(testscript.T).Skip(err)
		}
	}
}

type testingKey struct{}
