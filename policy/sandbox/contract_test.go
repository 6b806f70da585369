package sandbox

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestContractExits(t *testing.T) {
	everywhere(t, func(t *testing.T, w *world) {
		check(t, os.Chmod(w.write("state/tree/plain", "#!/bin/sh\n"), 0o644))
		for _, c := range []struct {
			argv []string
			want Exit
		}{
			{[]string{"true"}, Exit{}},
			{[]string{"sh", "-c", "exit 7"}, Exit{Code: 7}},
			{[]string{"sh", "-c", "kill -TERM $$"}, Exit{Code: 143, Signal: "SIGTERM"}},
			{[]string{"absent-program"}, Exit{Code: 127, StartError: "absent-program: command not found"}},
			{[]string{"./plain"}, Exit{Code: 126, StartError: "./plain: permission denied"}},
			{[]string{"echo", "a\x00b"}, Exit{Code: 126, StartError: "echo: invalid argument"}},
		} {
			if got, output := w.run(c.argv...); got != c.want {
				t.Errorf("%q: got %+v, want %+v\n%s", c.argv, got, c.want, output)
			}
		}
		check(t, w.box.Close())
		if _, err := w.box.Run(t.Context(), Command{Argv: []string{"true"}}); err == nil {
			t.Error("a closed box ran a command")
		}
	})
}

type brokenWriter struct{}

func (brokenWriter) Write([]byte) (int, error) { return 0, os.ErrClosed }

func TestContractStreams(t *testing.T) {
	everywhere(t, func(t *testing.T, w *world) {
		w.prints(`cat; echo 1; echo 2 >&2; echo 3 >/dev/stdout; echo 4 >/dev/stderr`, "1\n2\n3\n4")
		long := strings.Repeat("\xff", 100_000)
		if _, got := w.run("printf", "%s", long, long, long, long); got != strings.Repeat(long, 4) {
			t.Errorf("long arguments came back as %d bytes", len(got))
		}
		var stdout, stderr bytes.Buffer
		_, err := w.box.Run(t.Context(), Command{Argv: []string{"sh", "-c", "head -c 5000000 /dev/zero; printf end >&2"}, Stdout: &stdout, Stderr: &stderr})
		if err != nil || stdout.Len() != 5000000 || stderr.String() != "end" {
			t.Errorf("got %d bytes, %q, %v", stdout.Len(), &stderr, err)
		}
		if _, err := w.box.Run(t.Context(), Command{Argv: []string{"yes"}, Stdout: brokenWriter{}}); !errors.Is(err, os.ErrClosed) {
			t.Errorf("a broken writer gave %v", err)
		}
		w.can("true")
	})
}

func TestContractEnvironment(t *testing.T) {
	t.Setenv("RUNNER_SECRET", "hunter2")
	t.Setenv("HTTPS_PROXY", "http://proxy.invalid")
	everywhere(t, func(t *testing.T, w *world) {
		if env := w.can("env"); strings.Contains(env, "hunter2") || strings.Contains(env, "proxy.invalid") {
			t.Errorf("the runner's environment leaked:\n%s", env)
		}
		var output bytes.Buffer
		_, err := w.box.Run(t.Context(), Command{Argv: []string{"printenv", "TERM"}, Env: []string{"TERM=a", "TERM=b"}, Stdout: &output})
		if err != nil || output.String() != "b\n" {
			t.Errorf("an added variable gave %q, %v", &output, err)
		}
		w.prints("echo $TERM", "dumb")
		w.Network = true
		w.reopen()
		w.prints("echo $HTTPS_PROXY", "http://proxy.invalid")
	})
}

func TestContractFiles(t *testing.T) {
	confining(t, func(t *testing.T, w *world) {
		w.write("outside", "private")
		shared := w.write("shared/file", "shared")
		w.write("state/objects/pack", "pack")
		w.Read = append(w.Read, filepath.Dir(shared), w.root+"/state/objects", w.root+"/missing")
		before, err := os.Stat(shared)
		check(t, err)

		w.prints(`cat file $ROOT/shared/file $ROOT/state/objects/pack`, "treesharedpack")
		w.can(`mkdir -p a/b; printf new >a/new; chmod 600 a/new; mv a/new a/b; ln a/b/new new; ln -s new link
			touch -t 200102030405 new; touch -h link; chown $(id -u) new; cp -p new $HOME; echo >$TMPDIR/x; mkdir $XDG_CACHE_HOME`)
		w.holds("state/tree/new", "new")
		if info, err := os.Stat(w.Scratch + "/home/new"); err != nil || info.Mode() != 0o600 || info.ModTime().Year() != 2001 {
			t.Errorf("mode and time were not kept: %v, %v", info, err)
		}
		w.cannot(`cat $ROOT/outside`, `cat $ROOT/state/key`, `ln -s $ROOT/state/key key; cat key`, `ln $ROOT/shared/file hard`,
			`echo >>$ROOT/shared/file`, `rm $ROOT/shared/file`, `touch $ROOT/shared/new`, `touch $ROOT/shared/file`,
			`chmod 0 $ROOT/shared/file`, `ln -s $ROOT/shared/file soft; chmod 0 soft`, `chown $(id -u) $ROOT/shared/file`)
		w.run("sh", "-c", `echo x >$ROOT/outside; echo x >$ROOT/state/key`)
		w.holds("outside", "private")
		w.holds("state/key", "secret")
		if after, err := os.Stat(shared); err != nil || after.Mode() != before.Mode() || !after.ModTime().Equal(before.ModTime()) {
			t.Errorf("a read-only file changed: %v, %v", after, err)
		}
		if w.Mechanism.Mounts() {
			w.prints(`pwd; cat "$ROOT/my sourcé/file"; echo fixed >/tmp/fixed`, w.SeenAt+"\ntree")
			w.holds("state/scratch/tmp/fixed", "fixed\n")
		} else {
			w.cannot(`cat "$ROOT/my sourcé/file"`)
		}

		w.ReadOnly = true
		w.reopen()
		w.cannot(`echo >file`, `touch other`, `rm file`, `chmod 0 file`)
		w.can(`cat file $TMPDIR/x; touch $HOME/y`)
	})
}

func TestContractHome(t *testing.T) {
	confining(t, func(t *testing.T, w *world) {
		for _, name := range []string{"diary", ".ssh/id", ".netrc", ".cargo/credentials.toml", ".local/share/app/data", ".local/state/docket/key"} {
			w.write("home/"+name, "private")
		}
		w.write("home/.cargo/bin/one", "#!/bin/sh\necho one")
		w.write("home/apps/two/lib/text", "two")
		two := w.write("home/apps/two/bin/two", "#!/bin/sh\ncat $ROOT/home/apps/two/lib/text")
		home := w.root + "/home"
		check(t, errors.Join(os.MkdirAll(home+"/.local/bin", 0o755), os.Symlink(two, home+"/.local/bin/two"), os.Symlink(home, w.root+"/alias")))
		t.Setenv("HOME", home)
		t.Setenv("PATH", strings.Join([]string{home, ".", "", w.root, w.root + "/alias", w.root + "/alias/.cargo/bin", home + "/.local/bin", "/usr/bin:/bin"}, ":"))
		w.Hide = append(w.Hide, w.root+"/alias/.local/state/docket")
		secrets := []string{`cat $ROOT/home/.ssh/id`, `cat $ROOT/home/.netrc`, `cat $ROOT/home/.cargo/credentials.toml`,
			`cat $ROOT/home/.local/state/docket/key`, `cat $ROOT/state/key`}

		w.prints("one; two", "one\ntwo")
		w.cannot(append(secrets, `cat $ROOT/home/diary`, `cat $ROOT/alias/diary`, `cat $ROOT/home/.local/share/app/data`)...)

		for _, broad := range []string{home, w.root, "/"} {
			w.Read = []string{broad}
			w.reopen()
			w.can(`touch new`)
			if broad != "/" { // which leaves /tmp private
				w.prints(`cat $ROOT/home/diary`, "private")
			}
			w.cannot(secrets...)
		}
		w.Read = []string{home, home + "/.netrc"}
		w.reopen()
		w.prints(`cat $ROOT/home/.netrc`, "private")
	})
}

func TestContractInPlace(t *testing.T) {
	confining(t, func(t *testing.T, w *world) {
		w.Tree = w.SeenAt
		w.write("my sourcé/.git/config", "user")
		w.write("my sourcé/pinned", "pinned")
		w.Overlays = []Overlay{{Path: ".git", Source: filepath.Dir(w.write("state/git/config", "private"))}, {Path: "pinned"}, {Path: "absent"}}
		w.can(`echo new >new; mkdir d; mv new d; rm -r d; cat pinned .git/config`)
		w.cannot(`echo >pinned`, `rm pinned`, `chmod 0 pinned`, `mv file pinned`, `mv .git moved`, `ln -s pinned soft; echo >soft`, `ln pinned hard`)
		if w.Mechanism.Mounts() {
			w.can(`printf +step >>.git/config`)
			w.holds("state/git/config", "private+step")
		} else {
			w.cannot(`echo >.git/config`, `cd .git; mkdir hooks`, `ln -s .git/new dangling; echo >dangling`)
		}
		w.holds("my sourcé/.git/config", "user")

		w.Hide = append(w.Hide, filepath.Dir(w.write("my sourcé/state/docket/key", "secret")))
		w.reopen()
		if w.Mechanism.Name != LandlockSeccomp {
			w.cannot(`cat state/docket/key`, `touch state/docket/new`, `mv state elsewhere`)
		} else if _, err := w.Mechanism.Open(w.Spec); !strings.Contains(hintOf(err), "DOCKET_HOME") {
			t.Errorf("a secret that cannot be hidden gave %v", err)
		}
	})
}

func TestContractStateInsideTheSource(t *testing.T) {
	confining(t, func(t *testing.T, w *world) {
		w.SeenAt = w.root
		w.prints(`pwd; ls -A`, w.Tree+"\nfile")
		w.cannot(`cat $ROOT/state/key`, `cat "$ROOT/my sourcé/file"`)
	})
}

func hintOf(err error) string {
	if h, ok := errors.AsType[hinted](err); ok {
		return h.Hint()
	}
	return ""
}

func TestContractLinksLeftInScratch(t *testing.T) {
	confining(t, func(t *testing.T, w *world) {
		outside := filepath.Dir(w.write("outside/file", "private"))
		check(t, os.MkdirAll(w.Scratch, 0o700))
		check(t, errors.Join(os.Symlink(outside, w.Scratch+"/tmp"), os.Symlink(outside, w.Scratch+"/home")))
		w.cannot(`cat $TMPDIR/file`, `cat $HOME/file`)
		if entries, _ := os.ReadDir(outside); len(entries) != 1 {
			t.Errorf("opening a box wrote outside: %v", entries)
		}
	})
}

func TestContractOwnSockets(t *testing.T) {
	everywhere(t, func(t *testing.T, w *world) {
		for range 2 {
			w.can(`$SELF helper echo tcp 127.0.0.1:0; $SELF helper echo tcp :0; $SELF helper echo udp 127.0.0.1:0
				$SELF helper echo unix $TMPDIR/s; $SELF helper echo unix relative
				test $(uname) != Linux || $SELF helper echo unix @$(basename $ROOT)`)
			w.Network = true
			w.reopen()
		}
	})
}

func TestContractStop(t *testing.T) {
	everywhere(t, func(t *testing.T, w *world) {
		ctx, cancel := context.WithCancel(t.Context())
		exits := make(chan Exit)
		box := w.open()
		go func() {
			exit, err := box.Run(ctx, Command{Argv: []string{"sh", "-c", `trap "" TERM; touch started; sleep 60`}})
			if err != nil {
				t.Error(err)
			}
			exits <- exit
		}()
		eventually(t, "it starts", func() bool { return exists(w.Tree + "/started") })
		w.box = nil
		w.can("test -e started") // a second box shares the tree meanwhile
		cancel()
		if exit := <-exits; !exit.Stopped || exit.Signal != "SIGKILL" {
			t.Errorf("got %+v", exit)
		}
		// A stop that comes early or late must not reach the next command.
		for delay := range 30 {
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(delay)*50*time.Microsecond)
			_, err := w.box.Run(ctx, Command{Argv: []string{"true"}})
			cancel()
			check(t, err)
			w.can("true")
		}
	})
}

func TestExplain(t *testing.T) {
	t.Setenv("DATABASE_URL", "postgres://")
	confining(t, func(t *testing.T, w *world) {
		w.write("data/input", "")
		w.write("my sourcé/node_modules/.bin/lint", "")
		w.ReadOnly = true
		for script, key := range map[string]string{
			`cat $ROOT/data/input`:     "`policy.read`",
			`cat $ROOT/state/key`:      "belongs to Docket",
			`touch new`:                "`read_only`",
			`./node_modules/.bin/lint`: "`carry`",
			`: ${DATABASE_URL?}`:       "`policy.env`",
			`echo "curl: (6) Could not resolve host: example.com"; exit 6`: "`network",
			`cat $ROOT/nowhere`:                 "",
			`cat nowhere`:                       "",
			`echo "FAIL: got 1, want 2"; false`: "",
			`echo "no such host"`:               "",
		} {
			argv := []string{"sh", "-c", script}
			exit, output := w.run(argv...)
			if hint := w.box.Explain(argv, exit, []byte(output)); !strings.Contains(hint, key) || key == "" && hint != "" {
				t.Errorf("%s printed %q and got the hint %q, want %q", script, output, hint, key)
			}
		}
	})
}
