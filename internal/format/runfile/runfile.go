// Package runfile reads saved runs: ncclrun's JSON, and the text and JSON of nccl-tests.
package runfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/nccltests"
)

// MaxBytes is the size of the largest file that Load reads.
const MaxBytes = 256 << 20

// File is the runs that one file holds, in order.
type File struct {
	Name string
	Runs []*result.Report
}

// Load reads a file or a pipe.
func Load(path string) (File, error) {
	in, err := os.Open(path)
	if err != nil {
		return File{}, exit.Errorf(exit.Internal, "cannot read the results: %w", err)
	}
	defer in.Close()
	var runs []*result.Report
	data, err := readAll(in)
	if err == nil {
		runs, err = parse(data, filepath.Base(path))
	}
	if err != nil {
		return File{}, exit.Errorf(exit.Internal, "cannot use %s: %w", path, err)
	}
	return File{path, runs}, nil
}

func readAll(in *os.File) ([]byte, error) {
	tooLarge := fmt.Errorf("it is larger than %s; drop NCCL's log lines with grep -v 'NCCL INFO', or split it", human.Bytes(MaxBytes))
	if info, err := in.Stat(); err == nil && info.Size() > MaxBytes {
		return nil, tooLarge
	}
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), MaxBytes+1))
	if len(data) > MaxBytes {
		return nil, tooLarge
	}
	return data, err
}

// parse takes the file's name too, since older nccl-tests does not say which collective it ran.
func parse(data []byte, name string) ([]*result.Report, error) {
	var jsonErr error
	if bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) {
		runs, err := parseJSON(data, name)
		if err == nil {
			return runs, nil
		}
		jsonErr = err // unless it is a log that starts with a line of JSON
	}
	runs, err := nccltests.ParseText(string(data), name)
	switch {
	case len(runs) > 0:
		return runs, nil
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

// Rows gives the rows of all the runs.
func (f File) Rows() []result.Row {
	var rows []result.Row
	for _, run := range f.Runs {
		rows = append(rows, run.Results...)
	}
	return rows
}

// RunName tells one run of the file from the others.
func (f File) RunName(i int) string {
	if len(f.Runs) == 1 {
		return f.Name
	}
	return fmt.Sprintf("%s, run %d", f.Name, i+1)
}
