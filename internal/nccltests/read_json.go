package nccltests

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/ncclrun/ncclrun/internal/inspect/ncclenv"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

const (
	// jsonResolution is the value of the last digit of a bandwidth in the JSON, in GB/s.
	jsonResolution = 1e-6
	// maxRanksPerProcess is as many GPUs as a machine can have.
	// Without this limit, a small file could claim any number of ranks.
	maxRanksPerProcess = 64
)

// jsonDocument is the part of nccl-tests' JSON that a report can hold.
type jsonDocument struct {
	Args        []string   `json:"args"`
	Env         []string   `json:"env"`
	NCCLVersion int        `json:"nccl_version"`
	Config      jsonConfig `json:"config"`
	Results     []jsonRow  `json:"results"`
	// OutOfBounds is missing if the run did not reach its end.
	OutOfBounds *struct {
		Count int `json:"count"`
	} `json:"out_of_bounds"`
	Average    jsonVerdict `json:"average_bus_bandwidth"`
	OldAverage jsonVerdict `json:"average_bus_bandwidith"` //nolint:misspell // It was spelt so before February 2026.
	Errors     []string    `json:"errors"`
}

type jsonVerdict struct {
	Okay any `json:"okay"`
}

func (v jsonVerdict) failed() bool { return v.Okay == "false" || v.Okay == false }

type jsonConfig struct {
	Threads       int   `json:"nthreads"`
	GPUs          int   `json:"ngpus"`
	MinBytes      int64 `json:"minimum_bytes"`
	MaxBytes      int64 `json:"maximum_bytes"`
	Warmup        int   `json:"warmup_iters"`
	Iters         int   `json:"iterations"`
	Aggregate     int   `json:"aggregated_iterations"`
	Checks        int   `json:"validation"`
	GraphLaunches int   `json:"graph"`
	Skip          int   `json:"per_iter_skip"`
	// Devices has only the first GPU of each process.
	Devices []struct {
		Group int    `json:"group"`
		Host  string `json:"hostname"`
		Name  string `json:"device_info"`
	} `json:"devices"`
}

type jsonRow struct {
	Size  int64  `json:"size"`
	Count int64  `json:"count"`
	Type  string `json:"type"`
	Op    string `json:"redop"`
	Root  string `json:"root"`

	OutOfPlace        *jsonPlacement `json:"out_of_place"`
	InPlace           *jsonPlacement `json:"in_place"`
	OutOfPlaceSamples jsonSamples    `json:"out_of_place_per_iter"`
	InPlaceSamples    jsonSamples    `json:"in_place_per_iter"`
}

type jsonPlacement struct {
	Time  *jsonNumber `json:"time"` // missing with -C
	AlgBW jsonNumber  `json:"alg_bw"`
	BusBW jsonNumber  `json:"bus_bw"`
	Wrong *jsonNumber `json:"nwrong"`
}

type jsonSamples struct {
	TimesUS []float64 `json:"times_us"`
}

// jsonNumber is a number that may be in quotes, as nccl-tests writes "nan".
type jsonNumber float64

// UnmarshalJSON implements json.Unmarshaler.
func (n *jsonNumber) UnmarshalJSON(text []byte) error {
	value, err := strconv.ParseFloat(strings.Trim(string(text), `"`), 64)
	*n = jsonNumber(value)
	return err
}

// ParseJSON reads one JSON document that nccl-tests wrote with -J.
// The file's name can tell which collective ran, where the document does not.
func ParseJSON(data []byte, fileName string) (*result.Report, error) {
	var document jsonDocument
	if err := json.Unmarshal(data, &document); err != nil {
		return nil, fmt.Errorf("it is not as nccl-tests wrote it: %w", err)
	}

	run := newParsedRun()
	run.setNCCLVersion(document.NCCLVersion)
	run.Settings = document.Config.settings()
	run.Environment = ncclVariables(document.Env)
	if len(document.Args) > 0 {
		run.program = document.Args[0]
	}
	if err := run.addJSONRanks(document.Config); err != nil {
		return nil, err
	}

	for _, row := range document.Results {
		run.addJSONRow(row)
	}
	if document.OutOfBounds != nil {
		run.concluded = true
		run.failedChecks = document.OutOfBounds.Count
	}
	run.belowMinimum = document.Average.failed() || document.OldAverage.failed()
	// A run that reached its end lists NCCL's last error first. Any other is a failure.
	failures := document.Errors
	if run.concluded && len(failures) > 0 {
		run.lastError = failures[0]
		failures = failures[1:]
	}
	run.failure = strings.TrimSpace(strings.Join(failures, " "))
	return run.finish(fileName), nil
}

func (c jsonConfig) settings() *result.Settings {
	return &result.Settings{
		Sweep:   plan.Sweep{Min: c.MinBytes, Max: c.MaxBytes},
		Devices: plan.Devices{Threads: c.Threads, PerThread: c.GPUs},
		Timing: plan.Timing{
			Iters:         c.Iters,
			Warmup:        c.Warmup,
			Aggregate:     c.Aggregate,
			Checks:        c.Checks,
			GraphLaunches: c.GraphLaunches,
			Skip:          c.Skip,
		},
	}
}

// ncclVariables picks NCCL's variables from NAME=value pairs. nccl-tests saves the whole environment, secrets included.
func ncclVariables(env []string) map[string]string {
	variables := map[string]string{}
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		if strings.HasPrefix(name, "NCCL_") {
			variables[name] = ncclenv.Shown(name, value)
		}
	}
	return variables
}

func (run *parsedRun) addJSONRanks(config jsonConfig) error {
	perProcess := min(max(config.Threads*config.GPUs, 1), maxRanksPerProcess)
	if len(config.Devices)*perProcess > MaxRecords {
		return ErrTooMany
	}
	for _, device := range config.Devices {
		for range perProcess {
			run.addRank(len(run.Ranks), device.Group, device.Host, device.Name)
		}
	}
	return nil
}

func (run *parsedRun) addJSONRow(r jsonRow) {
	root, err := strconv.Atoi(strings.TrimSpace(r.Root))
	if err != nil {
		root = result.NoRoot
	}

	row := result.Row{Bytes: r.Size, Count: r.Count, Type: r.Type, Op: r.Op, Root: root}
	run.addJSONPlacement(row, r.OutOfPlace, r.OutOfPlaceSamples)
	row.InPlace = true
	run.addJSONPlacement(row, r.InPlace, r.InPlaceSamples)
}

func (run *parsedRun) addJSONPlacement(row result.Row, placement *jsonPlacement, samples jsonSamples) {
	if placement == nil {
		return
	}
	row.AlgBW = float64(placement.AlgBW)
	row.BusBW = float64(placement.BusBW)
	row.SamplesUS = samples.TimesUS
	if placement.Wrong != nil {
		row.Wrong = new(int64(*placement.Wrong))
	}

	if placement.Time == nil {
		run.addRowWithoutTime(row, jsonResolution)
		return
	}
	row.TimeUS = float64(*placement.Time)
	run.addRow(row)
}

// CloseJSON completes the JSON that nccl-tests had written when it was killed, by ending it after its last whole row.
// If there is no whole row, the result is not valid JSON.
func CloseJSON(partial []byte) []byte {
	// The document's own keys are at depth 1, and the rows of "results" at depth 2.
	var depth int
	var inResults bool
	var lastRowEnd int64

	decoder := json.NewDecoder(bytes.NewReader(partial))
	for {
		token, err := decoder.Token()
		if err != nil {
			return append(bytes.Clone(partial[:lastRowEnd]), "]}"...)
		}

		switch token {
		case json.Delim('{'), json.Delim('['):
			depth++
		case json.Delim('}'), json.Delim(']'):
			depth--
			if depth == 2 && inResults {
				lastRowEnd = decoder.InputOffset()
			}
		default:
			if depth == 1 {
				inResults = token == "results"
			}
		}
	}
}
