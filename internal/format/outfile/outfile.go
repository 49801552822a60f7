// Package outfile writes a file whole or not at all. A path may also name a stream, such as /dev/stdout or a pipe.
package outfile

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Write replaces the file at path with what fill writes, and keeps its mode and owner. If fill fails, the file stays as
// it was. A stream is written in place, and so is a file that cannot be replaced, such as one that is mounted.
func Write(path string, fill func(io.Writer) error) error {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return replace(target(path), nil, fill)
	}
	if err != nil {
		return err
	}
	if stream := standardStream(info); stream != nil {
		return buffered(stream, fill)
	}
	if info.Mode().IsRegular() {
		return replace(target(path), info, fill)
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return fillAndClose(file, fill)
}

// Collide reports whether a write to one path would spoil a write to the other. Neither has to exist yet.
// Two names for a terminal, stdout or stderr do not collide, since the second write only adds to the first.
func Collide(a, b string) bool {
	if KindOf(a) == SharedStream {
		return absolute(a) == absolute(b)
	}
	folderA, nameA := filepath.Split(target(a))
	folderB, nameB := filepath.Split(target(b))
	return absolute(a) == absolute(b) || sameFile(a, b) || nameA == nameB && sameFile(folderA+".", folderB+".")
}

func absolute(path string) string {
	if whole, err := filepath.Abs(path); err == nil {
		return whole
	}
	return path
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// Probe finds out whether Write could succeed, and changes nothing.
func Probe(path string) error {
	if KindOf(path) == OwnPipe {
		return unix.Access(path, unix.W_OK) // Opening and closing a pipe would end its reader.
	}
	stop := errors.New("only a probe")
	if err := Write(path, func(io.Writer) error { return stop }); !errors.Is(err, stop) {
		return err
	}
	return nil
}

// target follows path while it is a symbolic link, even to a file that does not exist yet.
// It never cleans a path, since ".." after a link to a folder does not lead where the text suggests.
func target(path string) string {
	const mostLinks = 40 // The kernel follows no more.
	for range mostLinks {
		next, err := os.Readlink(path)
		if err != nil {
			break
		}
		if !filepath.IsAbs(next) {
			folder, _ := filepath.Split(path)
			next = folder + next
		}
		path = next
	}
	return path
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
