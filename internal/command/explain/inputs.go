package explain

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/ncclrun/ncclrun/internal/format/flightrecorder"
	"github.com/ncclrun/ncclrun/internal/format/recording"
	"github.com/ncclrun/ncclrun/internal/inspect/joblog"
	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/human"
)

const (
	// maxFiles is enough for a dump, a recording and a log from each of 65,536 ranks.
	maxFiles = 200_000
	// maxRanks is the largest job that is believed, since a damaged file can claim any size.
	maxRanks = 1 << 20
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
	notes             []string
}

// file is one input, and what came of reading it.
type file struct {
	path   string
	isPipe bool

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
			return nil
		})
	}
	_ = readers.Wait() // Each file keeps its own error.

	in := new(inputs)
	var damaged []error
	var foreign []*file
	for _, f := range files {
		switch {
		case errors.Is(f.err, errUnknownKind):
			foreign = append(foreign, f)
		case f.err != nil:
			damaged = append(damaged, f.err)
		case f.log != nil:
			in.logs = append(in.logs, f.log)
		case f.record.Source == activity.Recorder:
			in.recordings = append(in.recordings, f.record)
		default:
			in.dumps = append(in.dumps, f.record)
		}
	}

	if len(damaged)+len(foreign) == len(files) {
		return nil, sayNothingIsUsable(paths, damaged, foreign)
	}
	if len(damaged) > 0 {
		in.notes = append(in.notes, fmt.Sprintf("%s could not be read, such as: %v.",
			human.Count(len(damaged), "file"), damaged[0]))
	}
	if len(foreign) > 0 {
		in.notes = append(in.notes, fmt.Sprintf("Left out as empty or of another kind: %s.", nameFiles(foreign)))
	}
	return in, nil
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

// listFiles gives each file once. In a folder it takes only regular files, since PyTorch keeps pipes beside its dumps.
func listFiles(paths []string) ([]*file, error) {
	var files []*file
	listed := map[string]bool{}
	add := func(f *file) error {
		if absolute, _ := filepath.Abs(f.path); !listed[absolute] { // Without a working directory, Stat has failed.
			listed[absolute] = true
			files = append(files, f)
		}
		if len(files) > maxFiles {
			return fmt.Errorf("there are over %d files: give the folder of one job", maxFiles)
		}
		return nil
	}

	for _, root := range paths {
		info, err := os.Stat(root)
		if err != nil {
			return nil, err
		}
		if info.IsDir() {
			err = walk(root, add)
		} else {
			err = add(&file{path: root, isPipe: !info.Mode().IsRegular()})
		}
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

// walk follows a link to a file, and to a folder only if that is the root. What it cannot open fails when it is read.
func walk(root string, add func(*file) error) error {
	return fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		path := filepath.Join(root, name)
		if err == nil && entry.IsDir() {
			return nil
		}
		if info, statErr := os.Stat(path); err != nil || statErr != nil || info.Mode().IsRegular() {
			return add(&file{path: path})
		}
		return nil
	})
}

func (f *file) read() error {
	if f.isPipe { // It can be read only once, and what people pipe is a log.
		return f.readLog()
	}
	head, err := readHead(f.path)
	switch {
	case err != nil:
	case recording.Recognize(head):
		f.record, err = recording.Read(f.path)
	case flightrecorder.Recognize(head):
		f.record, err = flightrecorder.Read(f.path)
	case joblog.Recognize(head) && !isOwnReport(head):
		err = f.readLog()
	default:
		err = fmt.Errorf("%s %w", f.path, errUnknownKind)
	}
	return err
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
