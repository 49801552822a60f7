// Package recording reads the files that the recorder in plugins/profiler writes, one for each process of a job.
package recording

import (
	"bytes"
	"errors"
	"os"
	"strconv"

	"github.com/ncclrun/ncclrun/internal/model/activity"
)

// FolderVariable names the folder in which the recorder writes.
const FolderVariable = "NCCLRUN_RECORDER_DIR"

const magic = "NCCLRUN RECORD\n\x00"

// DefaultFolder is where this user's recorders write if FolderVariable is not set.
func DefaultFolder() string { return "/tmp/ncclrun-recorder-" + strconv.Itoa(os.Geteuid()) }

// Recognize reports whether a file that begins with head is a recording, of any version.
func Recognize(head []byte) bool { return bytes.HasPrefix(head, []byte(magic)) }

// Read gives what a recording holds now. Its process may still be writing.
func Read(path string) (*activity.Record, error) {
	return nil, errors.New(path + ": recordings cannot be read yet")
}
