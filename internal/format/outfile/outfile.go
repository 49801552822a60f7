// Package outfile writes a file whole or not at all. A path may also name a stream, such as /dev/stdout or a pipe.
package outfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
)

// Write replaces the file at path with what fill writes, and keeps its mode. If fill fails, the file stays as it was.
// A stream is written in place.
func Write(path string, fill func(io.Writer) error) error {
	info, err := os.Stat(path)
	if err != nil {
		return replace(path, nil, fill)
	}
	if stream := standardStream(info); stream != nil {
		return buffered(stream, fill)
	}
	if info.Mode().IsRegular() {
		return replace(path, info, fill)
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return fillAndClose(file, fill)
}

// IsStream reports whether path is written in place. Such a write can wait for a reader, and cannot be taken back.
func IsStream(path string) bool {
	info, err := os.Stat(path)
	return err == nil && (!info.Mode().IsRegular() || standardStream(info) != nil)
}

// Probe finds out whether Write could start, and changes nothing.
func Probe(path string) error {
	if info, err := os.Stat(path); err == nil && info.Mode()&fs.ModeNamedPipe != 0 {
		return nil // Opening and closing a pipe would end its reader.
	}
	stop := errors.New("only a probe")
	if err := Write(path, func(io.Writer) error { return stop }); !errors.Is(err, stop) {
		return err
	}
	return nil
}

// standardStream gives stdout or stderr, if that is the same file. It may be a log that holds much else, so it must be
// added to and not replaced.
func standardStream(info fs.FileInfo) *os.File {
	for _, stream := range []*os.File{os.Stdout, os.Stderr} {
		if own, err := stream.Stat(); err == nil && os.SameFile(info, own) {
			return stream
		}
	}
	return nil
}

// replace writes a temporary file beside the target, and renames it. old is nil if there is no file yet.
func replace(path string, old fs.FileInfo, fill func(io.Writer) error) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	// os.CreateTemp would ignore the umask.
	temporary := filepath.Join(filepath.Dir(path), fmt.Sprintf(".ncclrun-%016x", rand.Uint64()))
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer os.Remove(temporary)
	if old != nil {
		_ = file.Chmod(old.Mode()) // Not every file system has modes.
	}
	if err := fillAndClose(file, fill); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}

func fillAndClose(file *os.File, fill func(io.Writer) error) error {
	if err := buffered(file, fill); err != nil {
		file.Close()
		return err
	}
	return file.Close()
}

func buffered(file *os.File, fill func(io.Writer) error) error {
	out := bufio.NewWriterSize(file, 1<<16)
	if err := fill(out); err != nil {
		return err
	}
	return out.Flush()
}
