// Package runfile loads saved runs. It recognises a file's layout, reads ncclrun's own JSON, and leaves the text and
// JSON of nccl-tests to package nccltests.
package runfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/nccltests"
)

// MaxBytes is the size of the largest file that Load reads.
const MaxBytes = 256 << 20

// File holds the runs of one file, in order.
type File struct {
	Name string
	Runs []*result.Report
}

// Load reads a file or a pipe. Its errors name the path, the cause and, where there is one, the fix.
func Load(path string) (File, error) {
	in, err := os.Open(path)
	if err != nil {
		return File{}, exit.Errorf(exit.Internal, "cannot read the results: %w", err)
	}
	defer in.Close()

	runs, err := readRuns(in)
	if err != nil {
		return File{}, exit.Errorf(exit.Internal, "cannot use %s: %w", path, err)
	}
	file := File{Name: path, Runs: runs}
	nccltests.KeepApart(runs, file.RunName)
	return file, nil
}

var errTooLarge = fmt.Errorf("it is larger than %s; drop NCCL's log lines with grep -v 'NCCL INFO', or split it",
	human.Bytes(MaxBytes))

func readRuns(in *os.File) ([]*result.Report, error) {
	if info, err := in.Stat(); err == nil && info.Size() > MaxBytes {
		return nil, errTooLarge
	}

	// A pipe has no size, so the limit is applied while reading too.
	decoded := transform.NewReader(in, unicode.BOMOverride(transform.Nop))
	data, err := io.ReadAll(io.LimitReader(decoded, MaxBytes+1))
	if len(data) > MaxBytes {
		return nil, errTooLarge
	}
	if err != nil {
		return nil, err
	}
	return parse(data, filepath.Base(in.Name()))
}

// rcclRecords matches the start of what rccl-tests writes to a file: a CSV heading, or a JSON object for each
// row, alone or in a list.
var rcclRecords = regexp.MustCompile(`^[\s"]*numCycle[\s"]*[,;\t][\s"]*collective\b|^[\s\[]*\{[^{}]*"numCycle"\s*:`)

// errRCCLRecords refuses such a file, since a gate passes only a run that is known to have reached its end.
var errRCCLRecords = errors.New("it is rccl-tests' own CSV or JSON, which does not show whether the run finished; " +
	"give the text that rccl-tests printed, as saved by all_reduce_perf ... | tee run.log")

// parse recognises the layout of a file's content, and reads it.
// It takes the file's name too, since older releases of nccl-tests do not say which collective they ran.
func parse(data []byte, name string) ([]*result.Report, error) {
	var jsonErr error
	if bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) {
		runs, err := parseJSON(data, name)
		if err == nil {
			return runs, nil
		}
		if len(runs) > 0 {
			return nil, err // Reading the rest as a log would drop those runs.
		}
		jsonErr = err // It may yet be a log whose first line is JSON.
	}

	runs, err := nccltests.ParseText(string(data), name)
	switch {
	case len(runs) > 0:
		return runs, nil
	case rcclRecords.Match(data[:min(len(data), 4096)]):
		return nil, errRCCLRecords
	case jsonErr != nil:
		return nil, jsonErr
	case err != nil:
		return nil, err
	case len(bytes.TrimSpace(data)) == 0:
		return nil, errors.New("it is empty")
	case bytes.IndexByte(data, 0) >= 0:
		return nil, errors.New("it is not text; if it is compressed, unpack it")
	}
	return nil, errors.New("it is neither ncclrun's JSON nor the output of nccl-tests; save a run with --json FILE")
}

// Rows returns the rows of all the runs.
func (f File) Rows() []result.Row {
	var rows []result.Row
	for _, run := range f.Runs {
		rows = append(rows, run.Results...)
	}
	return rows
}

// RunName names the run at index i. It is the file's name, with the run's number if the file has several.
func (f File) RunName(i int) string {
	if len(f.Runs) == 1 {
		return f.Name
	}
	return fmt.Sprintf("%s, run %d", f.Name, i+1)
}
