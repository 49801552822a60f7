package runfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/nccltests"
)

// parseJSON reads one document after another, so that files joined with cat are repeats of a run.
// With an error, it returns the runs that came before it.
func parseJSON(data []byte, name string) ([]*result.Report, error) {
	// ncclrun's own JSON is held to the same limits as the files of nccl-tests.
	if bytes.Count(data, []byte("{")) > nccltests.MaxRecords {
		return nil, nccltests.ErrTooMany
	}

	var runs []*result.Report
	rest := bytes.TrimSpace(data)
	for len(rest) > 0 {
		if len(runs) == nccltests.MaxRuns {
			return runs, nccltests.ErrTooMany
		}

		var document json.RawMessage
		err := json.NewDecoder(bytes.NewReader(rest)).Decode(&document)
		if errors.Is(err, io.ErrUnexpectedEOF) {
			run, err := parseTruncated(rest, name)
			if err != nil {
				return runs, err
			}
			return append(runs, run), nil
		}
		if syntaxErr, isSyntax := errors.AsType[*json.SyntaxError](err); isSyntax {
			offset := bytes.LastIndex(data, rest) + int(syntaxErr.Offset)
			line := 1 + bytes.Count(data[:offset], []byte("\n"))
			return runs, fmt.Errorf("its JSON is broken on line %d: %w", line, err)
		}

		run, err := parseDocument(document, name)
		if err != nil {
			return runs, err
		}
		runs = append(runs, run)
		rest = bytes.TrimSpace(rest[len(document):])
	}
	return runs, nil
}

var errForeignJSON = errors.New("it is JSON, but from neither ncclrun --json nor nccl-tests -J")

// parseDocument tells from a document's keys which program wrote it, and reads it.
func parseDocument(document []byte, name string) (*result.Report, error) {
	var keys struct {
		Schema       any             // ncclrun's
		Config, Args json.RawMessage // nccl-tests'
	}
	if err := json.Unmarshal(document, &keys); err != nil {
		return nil, errForeignJSON
	}

	switch {
	case keys.Schema == float64(result.Schema):
		return parseReport(document)
	case keys.Schema != nil:
		return nil, fmt.Errorf("its schema is not %d, the one that this ncclrun reads; use the ncclrun that wrote it",
			result.Schema)
	case keys.Config != nil && keys.Args != nil:
		return nccltests.ParseJSON(document, name)
	}
	return nil, errForeignJSON
}

// parseTruncated reads the whole rows of a document that ends too soon.
// It accepts only those of nccl-tests, which writes its file as it goes and so leaves one behind when it is killed.
func parseTruncated(partial []byte, name string) (*result.Report, error) {
	run, err := parseDocument(nccltests.CloseJSON(partial), name)
	if err != nil || run.Command != nccltests.Command {
		return nil, errors.New("its JSON is cut short, and no results can be saved from it")
	}
	return run, nil
}

// parseReport reads ncclrun's own JSON.
func parseReport(document []byte) (*result.Report, error) {
	run := &result.Report{}
	if err := json.Unmarshal(document, run); err != nil {
		return nil, fmt.Errorf("it is not as ncclrun wrote it: %w", err)
	}
	if err := validate(run); err != nil {
		return nil, err
	}
	return run, nil
}

// validate checks what the code that compares and draws runs relies on.
func validate(run *result.Report) error {
	if run.Status != result.OK && run.Status != result.Failed && run.Status != result.Interrupted {
		return errors.New("it is not as ncclrun wrote it: its status is not ok, failed or interrupted")
	}
	for i, row := range run.Results {
		if !nccltests.Plausible(row) {
			return fmt.Errorf("result %d has a size, time or bandwidth that is negative or absurd", i+1)
		}
	}
	return nil
}
