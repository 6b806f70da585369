package sandbox

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// cargoStores are the parts of cargo's home that hold downloads.
var cargoStores = []string{"registry/cache", "registry/index", "git/db"}

// seedCargo offers the user's downloaded crates to a Rust project. Cargo has
// one home and must write to it, so the repository's own gets links to the
// archives and copies of the small files that cargo rewrites.
func seedCargo(spec Spec, cargoHome string) error {
	if !exists(filepath.Join(cargoHome, "registry")) && !exists(filepath.Join(cargoHome, "git")) || !usesCargo(spec.Tree) {
		return nil
	}
	cache, err := os.OpenRoot(spec.Cache)
	if err != nil {
		return err
	}
	defer cache.Close()
	for _, store := range cargoStores {
		// What cannot be shared, cargo will fetch or report by name.
		_ = fs.WalkDir(os.DirFS(cargoHome), store, func(name string, d fs.DirEntry, err error) error {
			if err == nil && d.IsDir() {
				_ = cache.MkdirAll(filepath.Join("cargo", name), 0o755)
			} else if err == nil && d.Type().IsRegular() {
				_ = seedFile(cache, filepath.Join("cargo", name), filepath.Join(cargoHome, name))
			}
			return nil
		})
	}
	return nil
}

func usesCargo(tree string) bool {
	return slices.ContainsFunc([]string{"Cargo.toml", "*/Cargo.toml", "*/*/Cargo.toml"}, func(pattern string) bool {
		found, _ := fs.Glob(os.DirFS(tree), pattern)
		return len(found) > 0
	})
}

func seedFile(cache *os.Root, name, source string) error {
	if slices.Contains([]string{".crate", ".pack", ".idx"}, filepath.Ext(name)) {
		return cache.Symlink(source, name)
	}
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	if have, err := cache.Lstat(name); err == nil {
		if !have.ModTime().Before(info.ModTime()) {
			return nil
		}
		if err := cache.Remove(name); err != nil {
			return err
		}
	}
	from, err := os.Open(source)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := cache.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close())
}
