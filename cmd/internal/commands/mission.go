package commands

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"example.com/docket/missions"
	"example.com/docket/missions/document"
)

const defaultMission = "mission.toml"

// loadMission compiles the named file, or by default the project's, and returns
// its absolute path too.
func loadMission(name string) (*missions.Plan, string, error) {
	if name == "" {
		name = projectFile(defaultMission)
	}
	data, err := readInput(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, "", usageError("name a mission file, or write one with `docket init`", "there is no %s", name)
	}
	if err != nil {
		return nil, "", usageError("name a mission file that you can read", "%v", err)
	}
	plan, err := missions.ParseWith(name, data, readInput)
	if err != nil {
		return nil, "", err
	}
	path, err := filepath.Abs(name)
	return plan, path, err
}

// readInput reads a file that a person wrote, up to the limit that its parser enforces.
func readInput(name string) ([]byte, error) {
	data, err := document.Read(os.DirFS(filepath.Dir(name)), filepath.Base(name))
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		pathErr.Path = name
	}
	return data, err
}

// projectFile returns the path of the nearest file of that name, looking from the
// current folder up to the root of the repository or project. With none, it returns the name.
func projectFile(name string) string {
	cwd, err := os.Getwd()
	if err != nil {
		return name
	}
	found := ""
	for dir, up := cwd, ""; ; dir, up = filepath.Dir(dir), filepath.Join(up, "..") {
		if found == "" && exists(filepath.Join(dir, name)) {
			found = filepath.Join(up, name)
		}
		if found != "" && (exists(filepath.Join(dir, ".git")) || exists(filepath.Join(dir, missions.ArtifactsDir))) {
			return found
		}
		if dir == filepath.Dir(dir) || exists(filepath.Join(dir, ".git")) {
			return name
		}
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
