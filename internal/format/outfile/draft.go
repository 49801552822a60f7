package outfile

import (
	"fmt"
	"math/rand/v2"
	"os"

	"golang.org/x/sys/unix"
)

// draft is a temporary file. Where the file system allows, it has no name until it is whole, so that a process that is
// killed while it writes leaves nothing behind.
type draft struct {
	*os.File
	path string
	// handle is a path to the open file while it has no name, and otherwise empty.
	handle string
}

// newDraft takes a folder that is empty or ends in a slash. Unlike os.CreateTemp, it obeys the umask.
func newDraft(folder string) (*draft, error) {
	path := fmt.Sprintf("%s.ncclrun-%016x", folder, rand.Uint64())
	if file, err := os.OpenFile(folder+".", os.O_WRONLY|unix.O_TMPFILE, 0o666); err == nil {
		handle := fmt.Sprint("/proc/self/fd/", file.Fd())
		if _, err := os.Stat(handle); err == nil {
			return &draft{File: file, path: path, handle: handle}, nil
		}
		file.Close()
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	return &draft{File: file, path: path}, err
}

// renameTo closes the draft, and puts it in the place of path.
func (d *draft) renameTo(path string) error {
	if d.handle != "" {
		if err := unix.Linkat(unix.AT_FDCWD, d.handle, unix.AT_FDCWD, d.path, unix.AT_SYMLINK_FOLLOW); err != nil {
			return err
		}
	}
	if err := d.Close(); err != nil {
		return err
	}
	return os.Rename(d.path, path)
}

// discard removes whatever is left of the draft.
func (d *draft) discard() {
	d.Close()
	os.Remove(d.path)
}
