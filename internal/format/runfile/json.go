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

// parseJSON reads one document after another, so that joined files are repeats of a run.
func parseJSON(data []byte, name string) ([]*result.Report, error) {
	if bytes.Count(data, []byte("{")) > nccltests.MaxRecords {
		return nil, nccltests.ErrTooMany
	}
	var runs []*result.Report
	for rest := bytes.TrimSpace(data); len(rest) > 0; {
		if len(runs) == nccltests.MaxRuns {
			return nil, nccltests.ErrTooMany
		}
		var document json.RawMessage
		err := json.NewDecoder(bytes.NewReader(rest)).Decode(&document)
		if errors.Is(err, io.ErrUnexpectedEOF) {
			run, err := salvage(rest, name)
			return append(runs, run), err
		}
		if syntax, is := errors.AsType[*json.SyntaxError](err); is {
			at := bytes.LastIndex(data, rest) + int(syntax.Offset)
			return nil, fmt.Errorf("its JSON is broken on line %d: %w", 1+bytes.Count(data[:at], []byte("\n")), err)
		}
		run, err := parseDocument(document, name)
		if err != nil {
			return nil, err
		}
		runs, rest = append(runs, run), bytes.TrimSpace(rest[len(document):])
	}
	return runs, nil
}

func parseDocument(document []byte, name string) (*result.Report, error) {
	var marks struct {
		Schema any
		Config json.RawMessage
		Args   json.RawMessage
	}
	err := json.Unmarshal(document, &marks)
	switch {
	case err == nil && marks.Schema == float64(result.Schema):
		run := &result.Report{}
		if err := json.Unmarshal(document, run); err != nil {
			return nil, fmt.Errorf("it is not as ncclrun wrote it: %w", err)
		}
		return run, validate(run)
	case err == nil && marks.Schema != nil:
		return nil, fmt.Errorf("its schema is not %d, the one that this ncclrun reads; use the ncclrun that wrote it", result.Schema)
	case err == nil && marks.Config != nil && marks.Args != nil:
		return nccltests.ParseJSON(document, name)
	}
	return nil, errors.New("it is JSON, but from neither ncclrun --json nor nccl-tests -J")
}

// salvage reads what nccl-tests had written when it was killed: it closes the document after the last whole row.
func salvage(partial []byte, name string) (*result.Report, error) {
	decoder := json.NewDecoder(bytes.NewReader(partial))
	depth, lastRowEnd, inResults := 0, int64(0), false
	for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
		switch token {
		case json.Delim('{'), json.Delim('['):
			depth++
		case json.Delim('}'), json.Delim(']'):
			if depth--; depth == 2 && inResults {
				lastRowEnd = decoder.InputOffset()
			}
		default:
			if depth == 1 {
				inResults = token == "results"
			}
		}
	}
	run, err := parseDocument(append(bytes.Clone(partial[:lastRowEnd]), "]}"...), name)
	if err != nil || run.Command != nccltests.Command {
		return nil, errors.New("its JSON is cut short, and no results can be saved from it")
	}
	return run, nil
}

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
