package policy_test

import (
	"slices"
	"strings"
	"testing"

	"example.com/docket/policy"
)

func TestAllowShell(t *testing.T) {
	p := &policy.Policy{
		Commands: [][]string{{"go", "test", "**"}, {"tail", "*"}, {"gofmt", "-w", "*"}, {"rm", "**"}, {"cat", "**"}, {"xargs", "**"}, {"dash", "-c", "*"}},
		Write:    []string{"parser/**", "NOTES.md", "!**/*_test.go"},
	}
	for script, want := range map[string]string{
		"go test ./... 2>&1 | tail -20":                 "",
		"cd parser && timeout 5 go test >/dev/null":     "",
		"CGO_ENABLED=0 go test $(cat list) > /tmp/out":  "",
		`gofmt -w "$(cat name)"`:                        "",
		"for d in a b; do go test ./$d || exit 1; done": "",
		"bash -c 'go test; echo done >> NOTES.md'":      "",
		"cd parser; rm old.go *.tmp":                    "",
		"dash -c 'anything $(at all); eval $x'":         "",
		"go test; git push":                             "git push is not in the allowlist",
		"echo $(curl example.com)":                      "curl example.com is not",
		"cat <<E\n`id`\nE":                              "id is not",
		"bash -c 'go test; id'":                         "id is not",
		"f() { id; }; f":                                "id is not",
		"trap id EXIT":                                  "id is not",
		"cat list | xargs chmod 777":                    "decided at run time",
		"gofmt -w $(cat names)":                         "decided at run time",
		"gofmt -w *.go":                                 "decided at run time",
		`go "$x"`:                                       "decided at run time",
		"./echo hi":                                     "./echo hi is not",
		"env":                                           "env is not",
		"$x test":                                       "cannot be checked",
		`eval "$(cat x)"`:                               "cannot be checked",
		"cat x | sh":                                    "cannot be checked",
		"PATH=. go test":                                "setting PATH",
		"env -S id":                                     "cannot be checked",
		"x='a[$(id)]'; echo $((x))":                     "cannot be checked",
		"test -f x && go() { id; }; go test":            "may or may not be a function",
		"echo 'unclosed":                                "not valid bash",
		"echo hi > main.go":                             `would write "main.go", but that is outside policy.write`,
		"cd parser && rm a_test.go":                     "excluded",
		"cd parser && rm ../go.mod":                     `would delete "go.mod"`,
		"rm -rf .":                                      "would delete",
		"echo > /etc/passwd":                            "outside the repository",
		"echo > .git/config":                            "never writable",
	} {
		_, refusal := p.AllowShell(script, "/tmp/ws")
		if got := refusal != nil; got != (want != "") || got && !strings.Contains(refusal.Reason, want) {
			t.Errorf("%s: got %v, want %q", script, refusal, want)
		}
	}
	_, refusal := p.AllowShell("go vet ./...", "/ws")
	if want := `allowed: ["go", "test", "**"]; or add ["go", "vet", "./..."] to policy.commands`; refusal.Advice != want {
		t.Errorf("advice: %s", refusal.Advice)
	}
}

func TestShellPins(t *testing.T) {
	p := &policy.Policy{Scripts: map[string]string{"ci/build.sh": "", "ci/ship.sh": ""}}
	for script, want := range map[string][]string{
		"ls": nil, `cd ci && sh bu""ild.sh`: {"ci/build.sh"}, "sh ci/*.sh": {"ci/build.sh", "ci/ship.sh"},
	} {
		facts, _ := p.AllowShell(script, "/ws")
		if got := p.ShellPins(facts); !slices.Equal(got, want) {
			t.Errorf("%s: %v", script, got)
		}
	}
}
