package runfile

import (
	"bytes"
	"os"
	"regexp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/nccltests"
)

// startOfCheck matches the first keys of a check's file, as ncclrun writes them.
var startOfCheck = regexp.MustCompile(`^\{\s*"schema":[^{}]{0,200}"command":\s*"check"`)

var withoutSamples = json.JoinOptions(
	jsontext.AllowDuplicateNames(true), // Looking for them takes time, and encoding/json allows them too.
	json.WithUnmarshalers(json.UnmarshalFromFunc(func(in *jsontext.Decoder, _ *[]float32) error {
		return in.SkipValue()
	})),
)

// loadQuickly reads a check in one pass, where Load takes several. It leaves any other file to Load, and any error.
func loadQuickly(path string, size int64) (File, error) {
	if size == 0 || size > MaxBytes {
		return Load(path)
	}
	data, err := os.ReadFile(path)
	if err != nil || !startOfCheck.Match(data) || bytes.Count(data, []byte("{")) > nccltests.MaxRecords {
		return Load(path)
	}

	run := &result.Report{}
	if json.Unmarshal(data, run, withoutSamples) != nil || run.Schema != result.Schema || validate(run) != nil {
		return Load(path)
	}
	return File{Name: path, Runs: []*result.Report{run}}, nil
}
