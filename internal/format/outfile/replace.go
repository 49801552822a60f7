package outfile

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// replace writes a temporary file beside path, and renames it. old is nil if there is no file yet.
// Whatever rules out the renaming is found before fill is called, so that Probe finds it too.
func replace(path string, old fs.FileInfo, fill func(io.Writer) error) error {
	folder, _ := filepath.Split(path)
	if old != nil && isPinned(path, folder) {
		return overwrite(path, fill)
	}

	temporary, err := newDraft(folder)
	if old != nil && (errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.EROFS)) {
		return overwrite(path, fill)
	}
	if err != nil {
		return err
	}
	defer temporary.discard()

	if old != nil && !inherit(temporary.File, old) && !mayTakeOver(path, folder, old) {
		return overwrite(path, fill)
	}
	if err := buffered(temporary.File, fill); err != nil {
		return err
	}
	err = temporary.renameTo(path)
	if errors.Is(err, unix.EBUSY) { // Before Linux 5.8, nothing else shows a mount from the same file system.
		return overwrite(path, fill)
	}
	return err
}

// isPinned reports whether a file is mounted, immutable or append-only, so that no other can be renamed over it.
func isPinned(path, folder string) bool {
	const pinned = unix.STATX_ATTR_MOUNT_ROOT | unix.STATX_ATTR_IMMUTABLE | unix.STATX_ATTR_APPEND
	var status unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, 0, 0, &status) == nil && status.Attributes&pinned != 0 {
		return true
	}
	return errors.Is(unix.Access(path, unix.W_OK), unix.EROFS) && unix.Access(folder+".", unix.W_OK) == nil
}

// inherit gives a new file the mode, group and owner of an old one, and reports whether it has both of the latter.
func inherit(file *os.File, old fs.FileInfo) bool {
	// Not every file system has modes and owners, so it is the outcome that counts.
	want := old.Sys().(*syscall.Stat_t)
	_ = file.Chmod(old.Mode())
	_ = file.Chown(-1, int(want.Gid))
	_ = file.Chown(int(want.Uid), -1)

	info, err := file.Stat()
	if err != nil {
		return false
	}
	got := info.Sys().(*syscall.Stat_t)
	return got.Uid == want.Uid && got.Gid == want.Gid
}

// mayTakeOver reports whether to replace a file although that changes its owner or group. That is the last resort, for
// a file that cannot be written to and that its owner could still read.
func mayTakeOver(path, folder string, old fs.FileInfo) bool {
	if unix.Access(path, unix.W_OK) == nil {
		return false
	}
	if isOwn(old) {
		return true
	}
	const readableByAll = 0o004
	info, err := os.Stat(folder + ".")
	return err == nil && old.Mode()&readableByAll != 0 && (info.Mode()&fs.ModeSticky == 0 || isOwn(info))
}

func isOwn(info fs.FileInfo) bool { return int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() }

// overwrite writes a file in place. It first composes the text and reserves its room, so that a failure of either
// leaves the file as it was.
func overwrite(path string, fill func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()

	var text bytes.Buffer
	if err := fill(&text); err != nil {
		return err
	}
	size := int64(text.Len())
	err = unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, size)
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) { // Not every file system can reserve room.
		return err
	}
	if _, err := text.WriteTo(file); err != nil {
		return err
	}
	if err := file.Truncate(size); err != nil {
		return err
	}
	return file.Close()
}
