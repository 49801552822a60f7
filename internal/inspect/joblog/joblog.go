// Package joblog reads the log of someone else's training job, and tells the error that started a failure from its
// echoes on the other ranks.
package joblog

import (
	"bytes"
	"os"

	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Log is what one file says.
type Log struct{ ofAJob bool }

// Account is what the logs of one job show.
type Account struct {
	WorldSize                     int
	Hosts                         map[int]string
	Causes                        []result.Cause
	Conclusive, Failed, Cancelled bool
	Records                       []*activity.Record
	Notes                         []string
}

// Recognize reports whether the first bytes of a file are text.
func Recognize(head []byte) bool { return len(head) > 0 && bytes.IndexByte(head, 0) < 0 }

// Read reads one file.
func Read(path string) (*Log, error) {
	_, err := os.Stat(path)
	return &Log{}, err
}

// IsOfAJob reports whether some line came from NCCL, PyTorch's distributed package or a launcher.
func (l *Log) IsOfAJob() bool { return l.ofAJob }

// Judge takes the logs of one job.
func Judge(logs []*Log) Account { return Account{} }
