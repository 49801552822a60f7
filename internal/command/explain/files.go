package explain

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// listFiles gives each file once. In a folder it takes only regular files, since PyTorch keeps pipes beside its dumps.
func listFiles(paths []string) ([]*file, error) {
	var files []*file
	listed := map[string]bool{}
	add := func(f *file) error {
		if absolute, _ := filepath.Abs(f.path); !listed[absolute] { // Without a working directory, Stat has failed.
			listed[absolute] = true
			files = append(files, f)
		}
		if len(files) > maxFiles {
			return fmt.Errorf("there are over %d files: give the folder of one job", maxFiles)
		}
		return nil
	}

	for _, root := range paths {
		info, err := os.Stat(root)
		if err != nil {
			return nil, err
		}
		if info.IsDir() {
			err = walk(root, add)
		} else {
			err = add(&file{path: root, isNamed: true, isPipe: !info.Mode().IsRegular()})
		}
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

// walk follows a link to a file, and to a folder only if that is the root. What it cannot open fails when it is read.
func walk(root string, add func(*file) error) error {
	return fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		path := filepath.Join(root, name)
		if err == nil && entry.IsDir() {
			return nil
		}
		if info, statErr := os.Stat(path); err != nil || statErr != nil || info.Mode().IsRegular() {
			return add(&file{path: path})
		}
		return nil
	})
}
