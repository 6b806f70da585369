package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// stage is where the new root is built, in the new mount namespace only.
const stage = "/tmp"

// enterNamespaces does for process 1 what bubblewrap otherwise does.
func enterNamespaces(plan setup) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("mount in a user namespace: %w", err)
	}
	if err := buildRoot(plan.View); err != nil {
		return err
	}
	if err := os.Chdir(stage); err != nil {
		return err
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return fmt.Errorf("change root: %w", err)
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return fmt.Errorf("detach the host's root: %w", err)
	}
	if !plan.Network {
		if err := raiseLoopback(); err != nil {
			return fmt.Errorf("raise loopback: %w", err)
		}
	}
	return sealDevices()
}

func buildRoot(v view) error {
	// Take hold of the sources first: the stage covers some of them.
	sources := make([]int, len(v))
	for i, e := range v {
		if e.Access == link || e.Access == hidden && e.Folder {
			continue
		}
		fd, err := cloneSource(e)
		if err != nil {
			return fmt.Errorf("show %s: %w", e.Path, err)
		}
		defer closeAll(fd)
		sources[i] = fd
	}
	if err := mountNew("tmpfs", "/", unix.MS_NODEV, "mode=0755"); err != nil {
		return err
	}
	seal := []string{"/", "/dev"}
	system := slices.IndexFunc(v, func(e entry) bool { return e.Path != "/" })
	for i, e := range v {
		if i == system {
			if err := mountSystem(); err != nil {
				return err
			}
		}
		var err error
		switch target := stage + e.Path; {
		case e.Access == link:
			if err = os.MkdirAll(filepath.Dir(target), 0o755); err == nil {
				err = os.Symlink(e.Source, target)
			}
		case e.Access == hidden && e.Folder:
			err = mountNew("tmpfs", e.Path, unix.MS_NODEV, "mode=0755")
			seal = append(seal, e.Path)
		default:
			if err = ensure(target, e.Folder); err == nil {
				err = unix.MoveMount(sources[i], "", unix.AT_FDCWD, target, unix.MOVE_MOUNT_F_EMPTY_PATH)
			}
		}
		if err != nil {
			return fmt.Errorf("show %s: %w", e.Path, err)
		}
	}
	for _, path := range seal {
		if err := remountReadOnly(stage + path); err != nil {
			return err
		}
	}
	return nil
}

// cloneSource returns a detached mount of an entry's source.
func cloneSource(e entry) (int, error) {
	attributes := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV}
	if e.Access != writable {
		attributes.Attr_set |= unix.MOUNT_ATTR_RDONLY
	}
	if e.Access == hidden {
		e.Source = os.DevNull
	}
	fd, err := unix.OpenTree(unix.AT_FDCWD, e.Source, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
	if err != nil {
		return 0, err
	}
	return fd, unix.MountSetattr(fd, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &attributes)
}

// mountSystem makes /proc and /dev.
func mountSystem() error {
	if err := mountNew("proc", "/proc", unix.MS_RDONLY|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return err
	}
	err := errors.Join(
		mountNew("tmpfs", "/dev", unix.MS_NODEV, "mode=0755"),
		mountNew("tmpfs", "/dev/shm", unix.MS_NODEV, "mode=1777"),
		mountNew("devpts", "/dev/pts", unix.MS_NOEXEC, "newinstance,ptmxmode=0666,mode=620"))
	for _, device := range devices {
		err = errors.Join(err, ensure(stage+device, false), unix.Mount(device, stage+device, "", unix.MS_BIND, ""))
	}
	for name, target := range map[string]string{
		"ptmx": "pts/ptmx", "fd": descriptorFolder,
		"stdin": descriptorFolder + "/0", "stdout": descriptorFolder + "/1", "stderr": descriptorFolder + "/2",
	} {
		err = errors.Join(err, os.Symlink(target, stage+"/dev/"+name))
	}
	return err
}

func mountNew(kind, path string, flags uintptr, options string) error {
	if err := ensure(stage+path, true); err != nil {
		return err
	}
	if err := unix.Mount(kind, stage+path, kind, flags|unix.MS_NOSUID, options); err != nil {
		return fmt.Errorf("mount %s: %w", path, err)
	}
	return nil
}

// ensure makes a mount point.
func ensure(path string, folder bool) error {
	if folder {
		return os.MkdirAll(path, 0o755)
	}
	if exists(path) {
		return nil
	}
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, nil, 0o444))
}

// sealDevices keeps root from changing the mode of the host's own devices.
// They can still be written.
func sealDevices() error {
	for _, device := range devices {
		if err := remountReadOnly(device); err != nil {
			return err
		}
	}
	return nil
}

func remountReadOnly(path string) error {
	var status unix.Statfs_t
	err := unix.Statfs(path, &status)
	if err == nil {
		kept := uintptr(status.Flags) & (unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC)
		err = unix.Mount("", path, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY|kept, "")
	}
	if err != nil {
		return fmt.Errorf("make %s read-only: %w", path, err)
	}
	return nil
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer closeAll(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}
