package nccltests

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/ncclrun/ncclrun/internal/inspect/ncclenv"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

type peerDocument struct {
	Args, Env   []string
	NCCLVersion int `json:"nccl_version"`
	Config      struct {
		NThreads, NGPUs, Iterations, Validation, Graph int

		Min       int64 `json:"minimum_bytes"`
		Max       int64 `json:"maximum_bytes"`
		Warmup    int   `json:"warmup_iters"`
		Aggregate int   `json:"aggregated_iterations"`
		Skip      int   `json:"per_iter_skip"`
		Devices   []struct {
			Hostname string
			Name     string `json:"device_info"`
		}
	}
	Results []struct {
		Size, Count       int64
		Type, Redop, Root string

		OutOfPlace        *peerPlacement `json:"out_of_place"`
		InPlace           *peerPlacement `json:"in_place"`
		OutOfPlaceSamples peerSamples    `json:"out_of_place_per_iter"`
		InPlaceSamples    peerSamples    `json:"in_place_per_iter"`
	}
	OutOfBounds *struct{ Count int } `json:"out_of_bounds"`
}

type peerPlacement struct {
	Time   *number // absent with -C
	AlgBW  number  `json:"alg_bw"`
	BusBW  number  `json:"bus_bw"`
	NWrong *number
}

type peerSamples struct {
	Times []float64 `json:"times_us"`
}

// number may be quoted, as "nan" is.
type number float64

func (n *number) UnmarshalJSON(text []byte) error {
	value, err := strconv.ParseFloat(strings.Trim(string(text), `"`), 64)
	*n = number(value)
	return err
}

// Each thread and GPU of a process multiplies the ranks, so their numbers are held to what a machine can have.
const maxPerProcess = 64

func ParseJSON(document []byte, name string) (*result.Report, error) {
	var d peerDocument
	if err := json.Unmarshal(document, &d); err != nil {
		return nil, fmt.Errorf("it is not as nccl-tests wrote it: %w", err)
	}
	run, config := newPeerRun(), d.Config
	run.setNCCL(d.NCCLVersion)
	run.Settings = &result.Settings{
		Sweep: plan.Sweep{Min: config.Min, Max: config.Max},
		Timing: plan.Timing{Iters: config.Iterations, Warmup: config.Warmup, Aggregate: config.Aggregate,
			Checks: config.Validation, GraphLaunches: config.Graph, Skip: config.Skip},
		Devices: plan.Devices{Threads: config.NThreads, PerThread: config.NGPUs},
	}
	if len(d.Args) > 0 {
		run.program = d.Args[0]
	}
	run.Environment = map[string]string{}
	for _, variable := range d.Env {
		if name, value, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "NCCL_") {
			run.Environment[name] = ncclenv.Shown(name, value)
		}
	}
	// The document lists only the first GPU of each process.
	perProcess := min(max(config.NThreads*config.NGPUs, 1), maxPerProcess)
	if len(config.Devices)*perProcess > MaxRecords {
		return nil, ErrTooMany
	}
	for _, device := range config.Devices {
		for range perProcess {
			run.addRank(device.Hostname, device.Name)
		}
	}
	for _, r := range d.Results {
		root, err := strconv.Atoi(strings.TrimSpace(r.Root))
		if err != nil {
			root = result.NoRoot
		}
		row := result.Row{Bytes: r.Size, Count: r.Count, Type: r.Type, Op: r.Redop, Root: root}
		run.addPlacement(row, r.OutOfPlace, r.OutOfPlaceSamples)
		row.InPlace = true
		run.addPlacement(row, r.InPlace, r.InPlaceSamples)
	}
	if d.OutOfBounds != nil {
		run.concluded, run.failedChecks = true, d.OutOfBounds.Count
	}
	return run.finish(name), nil
}

func (run *peerRun) addPlacement(row result.Row, p *peerPlacement, samples peerSamples) {
	if p == nil {
		return
	}
	row.AlgBW, row.BusBW, row.SamplesUS = float64(p.AlgBW), float64(p.BusBW), samples.Times
	if p.NWrong != nil {
		row.Wrong = new(int64(*p.NWrong))
	}
	if p.Time == nil {
		run.addWithoutTime(row, 1e-6)
		return
	}
	row.TimeUS = float64(*p.Time)
	run.add(row)
}
