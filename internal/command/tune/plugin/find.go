// Package plugin writes tables for the tuner plugin in plugins/tuner/, and steers the copy of it that NCCL loads into
// this process. Only the steering, in control.go, needs cgo; the rest builds without it.
package plugin

import (
	"os"
	"path/filepath"

	"github.com/ncclrun/ncclrun/internal/model/exit"
)

// FileName is the name of the plugin's library, as built and installed.
const FileName = "libnccl-tuner-ncclrun.so"

// Find looks for the plugin beside the program, as in a build, and in ../lib, as in an installation.
func Find() (string, error) {
	program, err := os.Executable()
	if err != nil {
		return "", err
	}

	beside := filepath.Dir(program)
	lib := filepath.Join(beside, "..", "lib")
	for _, dir := range []string{beside, lib} {
		path := filepath.Join(dir, FileName)
		if _, err := os.Stat(path); err == nil {
			return path, nil
		}
	}
	return "", exit.Errorf(exit.Internal,
		"the tuner plugin %s is in neither %s nor %s: build it with `make tuner`, and name it with --plugin",
		FileName, beside, lib)
}
