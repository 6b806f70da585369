package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func init() {
	// sendto ADDRESS sends a datagram without connecting, in both ways.
	helpers["sendto"] = func(args []string) error {
		conn, err := net.ListenUDP("udp4", nil)
		if err != nil {
			return err
		}
		to, _ := net.ResolveUDPAddr("udp4", args[0])
		_, err = conn.WriteToUDP([]byte("hello"), to)
		_, _, messageErr := conn.WriteMsgUDP([]byte("hello"), nil, to)
		return errors.Join(err, messageErr)
	}
	// restricted SYSTEM ARGUMENTS... runs this program under that system's limits.
	helpers["restricted"] = func(args []string) error {
		runtime.LockOSThread()
		noMounts := []rule{refuse(unix.SYS_MOUNT, unix.EPERM), refuse(unix.SYS_OPEN_TREE, unix.EPERM), refuse(unix.SYS_FSOPEN, unix.EPERM)}
		rules := map[string][]rule{
			"ubuntu": noMounts,
			"docker": append(noMounts, refuse(unix.SYS_CLONE, unix.EPERM, hasAny(0, unix.CLONE_NEWUSER|unix.CLONE_NEWNS)),
				refuse(unix.SYS_CLONE3, unix.ENOSYS), refuse(unix.SYS_UNSHARE, unix.EPERM), refuse(unix.SYS_PIDFD_GETFD, unix.EPERM)),
			"ancient": append(noMounts, refuse(unix.SYS_LANDLOCK_CREATE_RULESET, unix.ENOSYS)),
		}[args[0]]
		if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
			return err
		}
		if _, err := installFilter(rules, 0); err != nil {
			return err
		}
		return unix.Exec(os.Args[0], append([]string{os.Args[0]}, args[1:]...), os.Environ())
	}
	helpers["choose"] = func([]string) error {
		m, err := Choose("")
		fmt.Printf("chose %q %s\n%+v\n", m.Name, hintOf(err), Survey())
		return nil
	}
}

// lingering holds a lock in a process that has left its parent and session,
// and in one that has not.
const lingering = `flock -s lock sh -c '(setsid sleep 60 &); sleep 60 &'; touch started`

func unlocked(tree string) bool {
	return exec.Command("flock", "-n", tree+"/lock", "true").Run() == nil
}

func TestContractHostSockets(t *testing.T) {
	confining(t, func(t *testing.T, w *world) {
		for _, c := range []struct{ network, address, command string }{
			{"tcp", "127.0.0.1:0", "dial tcp"},
			{"udp", "127.0.0.1:0", "dial udp"},
			{"udp", "127.0.0.1:0", "sendto"},
			{"unix", w.root + "/stream", "dial unix"},
			{"unixgram", w.root + "/datagram", "dial unixgram"},
			{"unix", "@" + filepath.Base(w.root), "dial unix"},
		} {
			host, err := listen(c.network, c.address)
			check(t, err)
			defer host.Close()
			for _, w.Network = range []bool{false, true} {
				want := w.Network && !strings.HasPrefix(c.network, "unix")
				if w.Network && c.address[0] == '@' && w.Mechanism.Mounts() && w.Mechanism.abi < abiScopes {
					want = true // a stated gap
				}
				w.box = nil
				_, output := w.run("sh", "-c", "$SELF helper "+c.command+" "+host.address)
				if got := host.heard(20 * time.Millisecond); got != want {
					t.Errorf("%s %s with network %v: reached is %v\n%s", c.command, host.address, w.Network, got, output)
				}
			}
		}
	})
}

func TestContractNothingIsLeftBehind(t *testing.T) {
	everywhere(t, func(t *testing.T, w *world) {
		if exit, output := w.run("sh", "-ec", lingering); exit != (Exit{Strays: 2}) || !unlocked(w.Tree) {
			t.Errorf("after an exit: %+v\n%s", exit, output)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		exit, err := w.box.Run(ctx, Command{Argv: []string{"sh", "-c", lingering + "; sleep 60"}})
		if err != nil || !exit.Stopped || !unlocked(w.Tree) {
			t.Errorf("after a timeout: %+v, %v", exit, err)
		}
	})
}

func TestContractRunnerKilled(t *testing.T) {
	everywhere(t, func(t *testing.T, w *world) {
		runner := exec.Command(w.self, "helper", "runner", w.Mechanism.Name, w.root+"/state", lingering+"; sleep 60")
		runner.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		check(t, runner.Start())
		eventually(t, "it starts", func() bool { return exists(w.Tree + "/started") })
		// A terminal signals the runner's group, so that must hold nothing else.
		for _, p := range descendants() {
			if p.group == runner.Process.Pid && p.pid != runner.Process.Pid {
				t.Errorf("process %d shares the runner's group", p.pid)
			}
		}
		if unlocked(w.Tree) {
			t.Error("the command holds no lock")
		}
		check(t, runner.Process.Kill())
		_ = runner.Wait()
		eventually(t, "the command dies", func() bool { return unlocked(w.Tree) })
	})
}

func TestContractProcessesAreOutOfReach(t *testing.T) {
	confining(t, func(t *testing.T, w *world) {
		bystander := exec.Command("sleep", "60")
		check(t, bystander.Start())
		defer func() { _, _ = bystander.Process.Kill(), bystander.Wait() }()
		w.cannot(fmt.Sprint("kill ", bystander.Process.Pid), fmt.Sprintf("prlimit --pid %d --core=0", bystander.Process.Pid),
			fmt.Sprintf("cat /proc/%d/environ", os.Getpid()), `readlink /proc/$PPID/fd/3`, `: </proc/$PPID/mem`, `echo >/dev/tty`)
		w.run("sh", "-c", `kill -TERM $PPID; kill -SEGV $PPID; kill -STOP $PPID; kill -KILL $PPID`)
		w.prints(`ls /proc/self/fd | xargs`, "0 1 2 3") // the last is the listing's own
		w.prints(`grep -E '^Cap(Prm|Eff|Amb)' /proc/self/status | cut -f2 | uniq`, "0000000000000000")
		w.can(`sleep 60 & kill $!; timeout 0.01 sleep 60 || test $? = 124`)
	})
}

func TestContractAsAnotherUser(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("the other tests already run without privileges")
	}
	w := newWorld(t, Mechanism{})
	program, err := os.ReadFile(w.self)
	check(t, err)
	check(t, os.Chmod(w.root, 0o755))
	suite := exec.Command(w.write("sandbox.test", string(program)), "-test.run=^TestContract")
	suite.Dir, suite.Env = w.root, []string{"PATH=/usr/local/bin:/usr/bin:/bin", "HOME=/nonexistent", "CI=" + os.Getenv("CI")}
	suite.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	if output, err := suite.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestAutomaticChoice(t *testing.T) {
	choose(t, Bubblewrap)
	w := newWorld(t, choose(t, Landlock))
	for _, c := range []struct {
		name, path string
		args, want []string
	}{
		{"everything", os.Getenv("PATH"), nil, []string{`chose "bubblewrap"`}},
		{"no bubblewrap", w.root, nil, []string{`chose "landlock"`, "install bubblewrap"}},
		{"Docker", os.Getenv("PATH"), []string{"helper", "restricted", "docker"}, []string{`chose "landlock-seccomp"`, "allow user namespaces"}},
		{"Ubuntu", os.Getenv("PATH"), []string{"helper", "restricted", "ubuntu"}, []string{`chose "landlock-seccomp"`, "allow user namespaces"}},
		{"nothing", os.Getenv("PATH"), []string{"helper", "restricted", "ancient"}, []string{`chose ""`, "--sandbox none", "Linux 5.13"}},
	} {
		cmd := exec.Command(w.self, append(c.args, "helper", "choose")...)
		cmd.Env = []string{"PATH=" + c.path}
		output, err := cmd.CombinedOutput()
		for _, want := range c.want {
			if err != nil || !strings.Contains(string(output), want) {
				t.Errorf("%s: want %s, got %v\n%s", c.name, want, err, output)
			}
		}
	}
	if _, err := Choose("chroot"); !errors.Is(err, ErrUnknown) || !strings.Contains(hintOf(err), Bubblewrap) {
		t.Errorf("an unknown name gave %v", err)
	}
	appArmor := func(name string) string {
		return map[string]string{"kernel/apparmor_restrict_unprivileged_userns": "1"}[name]
	}
	if remedy := namespaceRemedy(appArmor, false); !strings.Contains(remedy, "AppArmor profile") {
		t.Errorf("Ubuntu's remedy is %q", remedy)
	}
}

func TestFallbackUnderDockersLimits(t *testing.T) {
	w := newWorld(t, choose(t, LandlockSeccomp))
	output, err := exec.Command(w.self, "helper", "restricted", "docker", "-test.v", "-test.run=^TestContract/^landlock-seccomp-v4$", "-test.skip=AnotherUser").CombinedOutput()
	if err != nil || !strings.Contains(string(output), "PASS: TestContractOwnSockets/landlock-seccomp-v4") {
		t.Errorf("%v\n%s", err, output)
	}
}
