package job

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Output is a file that is written however the job ends, whole or not at all.
type Output struct {
	Path  string
	Write func(io.Writer, *result.Report) error
}

// ErrNothingToWrite from an output's Write leaves the file as it was.
var ErrNothingToWrite = errors.New("nothing to write")

// probeOutputs finds out now, not after the run, that a file cannot be written. It drops that one.
func (j *Job) probeOutputs() (first error) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.config.Outputs = slices.DeleteFunc(slices.Clone(j.config.Outputs), func(o Output) bool {
		_, err := Output{o.Path, func(io.Writer, *result.Report) error { return ErrNothingToWrite }}.save(nil)
		first = cmp.Or(first, err)
		return err != nil
	})
	return first
}

func (o Output) save(report *result.Report) (wrote bool, err error) {
	if _, err := os.Lstat(o.Path); err == nil && report != nil && report.ExitCode == int(exit.Usage) {
		return false, nil // a slip on the command line should not cost an earlier run's file
	}
	if err = o.replace(report); err == nil || errors.Is(err, ErrNothingToWrite) {
		return err == nil, nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err // its path is the temporary file's
	}
	return false, exit.Errorf(exit.Internal, "cannot write %s: %w; mend that, or choose another path", o.Path, err)
}

func (o Output) replace(report *result.Report) error {
	info, err := os.Stat(o.Path)
	for _, stream := range []*os.File{os.Stdout, os.Stderr} { // /dev/stdout may lead to a log that holds much else
		if own, _ := stream.Stat(); err == nil && os.SameFile(info, own) {
			return o.fill(stream, report)
		}
	}
	if err == nil && info.Mode()&fs.ModeNamedPipe != 0 && report == nil {
		return nil // opening and closing it would end its reader
	}
	if err == nil && !info.Mode().IsRegular() {
		file, err := os.OpenFile(o.Path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return cmp.Or(o.fill(file, report), file.Close())
	}
	target, _ := filepath.EvalSymlinks(o.Path)
	target = cmp.Or(target, o.Path)
	file, err := os.OpenFile(filepath.Join(filepath.Dir(target), fmt.Sprintf(".ncclrun-%016x", rand.Uint64())), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if info != nil {
		_ = file.Chmod(info.Mode()) // not every file system has modes
	}
	if err := cmp.Or(o.fill(file, report), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), target)
}

func (o Output) fill(file *os.File, report *result.Report) error {
	buffered := bufio.NewWriterSize(file, 1<<16)
	if err := o.Write(buffered, report); err != nil {
		return err
	}
	return buffered.Flush()
}
