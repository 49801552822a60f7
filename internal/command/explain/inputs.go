package explain

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ncclrun/ncclrun/internal/format/flightrecorder"
	"github.com/ncclrun/ncclrun/internal/format/recording"
	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/inspect/joblog"
	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/human"
)

const (
	// maxFiles is enough for a dump, a recording and a log from each of 65,536 ranks.
	maxFiles = 200_000
	// maxRanks is the largest job that is believed, since a damaged file can claim any size.
	maxRanks = activity.MaxRanks
	// maxOperations bounds the memory that all the records take, down to leastKept for each.
	maxOperations = 1 << 22
	// logSpread is how much older than the latest log another may be. A dead host's ends at the failure, and the
	// others' after a timeout.
	logSpread = 6 * time.Hour
	// maxReaders bounds the memory that is in use for files that are being decoded.
	maxReaders = 8
	// headSize is how much of a file tells its kind.
	headSize = 4096
)

var errUnknownKind = errors.New("is no dump of PyTorch's flight recorder, no recording, and no log of a job")

// inputs is what the files hold.
type inputs struct {
	dumps, recordings []*activity.Record
	logs              []*joblog.Log
	// logged is when the latest log was last written. It is zero if there is none, or only a pipe.
	logged time.Time
	// unusable counts the files that are damaged, or that the user named and that are of no known kind.
	unusable int
	notes    []string
}

// file is one input, and what came of reading it.
type file struct {
	path string
	// isNamed says that the user gave the file itself, and not its folder.
	isNamed, isPipe bool
	written         time.Time

	record *activity.Record
	log    *joblog.Log
	err    error
}

// readInputs reads the files, and all under the folders. It goes on past a file that it cannot use, with a note,
// since a failed job leaves such files. It fails if none is left.
func readInputs(paths []string) (*inputs, error) {
	files, err := listFiles(paths)
	if err != nil {
		return nil, err
	}
	var readers errgroup.Group
	readers.SetLimit(min(runtime.GOMAXPROCS(0), maxReaders))
	for _, f := range files {
		readers.Go(func() error {
			f.err = f.read()
			if f.err == nil && f.record != nil {
				trim(f.record, max(leastKept, maxOperations/len(files)))
			}
			return nil
		})
	}
	_ = readers.Wait() // Each file keeps its own error.

	in := new(inputs)
	var damaged []error
	var foreign, logs []*file
	for _, f := range files {
		switch {
		case errors.Is(f.err, errUnknownKind):
			foreign = append(foreign, f)
		case f.err != nil:
			damaged = append(damaged, f.err)
		case f.log != nil:
			logs = append(logs, f)
		case f.record.Source == activity.Recorder:
			in.recordings = append(in.recordings, f.record)
		default:
			in.dumps = append(in.dumps, f.record)
		}
	}

	if len(damaged)+len(foreign) == len(files) {
		return nil, sayNothingIsUsable(paths, damaged, foreign)
	}
	in.addLogs(logs)
	in.unusable = len(damaged) + len(slices.DeleteFunc(slices.Clone(foreign), func(f *file) bool { return !f.isNamed }))
	if len(damaged) > 0 {
		in.notes = append(in.notes, fmt.Sprintf("%s could not be read, such as: %v.",
			human.Count(len(damaged), "file"), damaged[0]))
	}
	if len(foreign) > 0 {
		in.notes = append(in.notes, fmt.Sprintf("Left out as empty or of another kind: %s.", nameFiles(foreign)))
	}
	return in, nil
}

// addLogs leaves out the logs of earlier jobs, whose errors would be laid on the hosts that have those ranks now.
func (in *inputs) addLogs(files []*file) {
	for _, f := range files {
		if f.written.After(in.logged) {
			in.logged = f.written
		}
	}
	var old []*file
	for _, f := range files {
		if !f.written.IsZero() && in.logged.Sub(f.written) > logSpread {
			old = append(old, f)
		} else {
			in.logs = append(in.logs, f.log)
		}
	}
	if len(old) > 0 {
		in.notes = append(in.notes, fmt.Sprintf("Left out as over %.0f hours older than the latest log: %s.",
			logSpread.Hours(), nameFiles(old)))
	}
}

func sayNothingIsUsable(paths []string, damaged []error, foreign []*file) error {
	switch {
	case len(damaged) > 0:
		return damaged[0]
	case len(foreign) == 1:
		return foreign[0].err
	}
	return fmt.Errorf("found no dump of PyTorch's flight recorder, no recording, and no log of a job in %s",
		human.List(paths))
}

func nameFiles(files []*file) string {
	var names []string
	for _, f := range files {
		names = append(names, filepath.Base(f.path))
	}
	return human.List(names)
}

func (f *file) read() error {
	if f.isPipe { // It can be read only once, and what people pipe is a log.
		return f.readLog()
	}
	head, err := readHead(f.path)
	switch {
	case err != nil:
	case recording.Recognize(head):
		f.record, err = readRecording(f.path)
	case flightrecorder.Recognize(head):
		f.record, err = flightrecorder.Read(f.path)
	case joblog.Recognize(head) && !isOwnReport(head):
		err = f.readLog()
	default:
		err = fmt.Errorf("%s %w", f.path, errUnknownKind)
	}
	return err
}

func readRecording(path string) (*activity.Record, error) {
	now := time.Now()
	record, err := recording.Read(path)
	if err == nil && isRunning(record) {
		record.Silence = max(0, now.Sub(time.Unix(0, record.Seen)))
	}
	return record, err
}

func (f *file) readLog() error {
	log, err := joblog.Read(f.path)
	if err != nil {
		return err
	}
	if !log.IsOfAJob() {
		return fmt.Errorf("%s %w", f.path, errUnknownKind)
	}
	f.log = log
	f.written = runfile.Written(f.path)
	return nil
}

// isOwnReport recognises what --json wrote earlier. It quotes the job's errors, and would be taken for another log.
func isOwnReport(head []byte) bool { return bytes.Contains(head, []byte(`"command": "explain"`)) }

func readHead(path string) ([]byte, error) {
	in, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	return io.ReadAll(io.LimitReader(in, headSize))
}
