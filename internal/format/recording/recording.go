// Package recording reads the files that the recorder in plugins/profiler writes, one for each process of a job.
package recording

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/ncclrun/ncclrun/internal/model/activity"
)

// FolderVariable names the folder in which the recorder writes.
const FolderVariable = "NCCLRUN_RECORDER_DIR"

// DefaultFolder is where this user's recorders write if FolderVariable is not set. They refuse it if it is a link, or
// if another user could write to it.
func DefaultFolder() string { return "/dev/shm/ncclrun-recorder-" + strconv.Itoa(os.Geteuid()) }

// Recognize reports whether a file that begins with head is a recording, of any version.
func Recognize(head []byte) bool { return bytes.HasPrefix(head, []byte(magic)) }

// Read gives what a recording holds now. Its process may still be writing, and several goroutines may read at once.
//
// An operation that is Completed with no time in Finished is only taken to be so, since NCCL did not report its end, or
// cannot be believed. An unfinished operation may be much older than all the rest, since the ring keeps it.
func Read(path string) (*activity.Record, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0) // A named pipe would block otherwise.
	if err != nil {
		return nil, err
	}
	defer file.Close()

	record, err := readFile(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	record.Path = path
	return record, nil
}

func readFile(file *os.File) (*activity.Record, error) {
	status, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !status.Mode().IsRegular() {
		return nil, errors.New("a recording must be a plain file")
	}

	// The lock is tested first, so that a process which exits meanwhile is not taken for one that died.
	locked := isLocked(file)
	snapshot, err := takeSnapshot(file, status.Size())
	if err != nil {
		return nil, err
	}
	return snapshot.record(locked), nil
}

// isLocked reports whether the recorder's process exists. A file system with no locks can hold only copies, since the
// recorder refuses to write there.
func isLocked(file *os.File) bool {
	lock := unix.Flock_t{Type: unix.F_RDLCK}
	err := unix.FcntlFlock(file.Fd(), unix.F_GETLK, &lock)
	return err == nil && lock.Type != unix.F_UNLCK
}
