package sandbox

import (
	"errors"
	"os"

	"example.com/docket/policy/spawn"
)

// initPath is where bubblewrap shows this program.
const initPath = "/dev/.docket"

// bubblewrap renders the view as arguments that version 0.8 knows.
func bubblewrap(plan setup) (*spawn.Cmd, error) {
	program, err := spawn.LookPath("bwrap")
	if err != nil {
		return nil, errors.New("bwrap is not on PATH")
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	args := []string{"--unshare-all", "--as-pid-1", "--cap-drop", "ALL"}
	if plan.Network {
		args = append(args, "--share-net")
	}
	var seal []string
	if plan.View.at("/").Access == hidden {
		seal = append(seal, "--remount-ro", "/")
	}
	if os.Getuid() == 0 {
		// Root owns the host's devices and kernel settings even without
		// capabilities. Process 1 seals the devices, then drops these.
		args = append(args, "--cap-add", "CAP_SYS_ADMIN", "--cap-add", "CAP_SETPCAP")
		seal = append(seal, "--remount-ro", "/proc")
	}
	system := []string{"--proc", "/proc", "--dev", "/dev", "--tmpfs", "/dev/shm", "--ro-bind", self, initPath}
	for _, e := range plan.View {
		if e.Path != "/" {
			args, system = append(args, system...), nil
		}
		switch {
		case e.Access == link:
			args = append(args, "--symlink", e.Source, e.Path)
		case e.Access == readable:
			args = append(args, "--ro-bind", e.Source, e.Path)
		case e.Access == writable:
			args = append(args, "--bind", e.Source, e.Path)
		case e.Folder:
			args = append(args, "--tmpfs", e.Path)
			seal = append(seal, "--remount-ro", e.Path)
		default:
			// Bound without device rights, it cannot be opened at all.
			args = append(args, "--ro-bind", os.DevNull, e.Path)
		}
	}
	args = append(append(args, seal...), "--remount-ro", "/dev", "--", initPath, initArgument)
	return spawn.Session(program, args...), nil
}
