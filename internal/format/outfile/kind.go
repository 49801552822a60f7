package outfile

import (
	"io/fs"
	"os"
)

// Kind says how a path takes what is written to it.
type Kind int

const (
	// File is a regular file, or a path at which there is nothing yet.
	File Kind = iota
	// OwnPipe is a pipe other than stdout and stderr, so that nothing printed can cut into it.
	OwnPipe
	// SharedStream is any other stream, such as stdout or a terminal.
	SharedStream
)

// KindOf looks at what a path leads to.
func KindOf(path string) Kind {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return File
	case standardStream(info) != nil:
		return SharedStream
	case info.Mode().IsRegular():
		return File
	case info.Mode()&fs.ModeNamedPipe != 0:
		return OwnPipe
	}
	return SharedStream
}

// IsStream reports whether a write to path can wait for a reader, and cannot be taken back.
func IsStream(path string) bool { return KindOf(path) != File }
