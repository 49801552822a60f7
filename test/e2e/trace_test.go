package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// traceEvent is an event in Chrome's trace format. Times are in microseconds.
type traceEvent struct {
	Name     string  `json:"name"`
	Category string  `json:"cat"`
	Rank     int     `json:"pid"`
	Start    float64 `json:"ts"`
	Duration float64 `json:"dur"`
}

func (e traceEvent) end() float64 { return e.Start + e.Duration }

// rankTrace holds one rank's events, by kind.
type rankTrace struct {
	phases   []traceEvent
	onDevice []traceEvent
	calls    map[string][]traceEvent // by the function's name
}

// trace reads one rank's events from t.json, which the command's line must ask for with --trace.
func (o *outcome) trace(rank int) rankTrace {
	o.t.Helper()
	var file struct{ TraceEvents []traceEvent }
	if err := json.Unmarshal([]byte(o.file("t.json")), &file); err != nil {
		o.fail("t.json: %v", err)
	}

	trace := rankTrace{calls: map[string][]traceEvent{}}
	for _, e := range file.TraceEvents {
		if e.Rank != rank {
			continue
		}
		switch e.Category {
		case "phase":
			trace.phases = append(trace.phases, e)
		case "device":
			trace.onDevice = append(trace.onDevice, e)
		default:
			trace.calls[e.Name] = append(trace.calls[e.Name], e)
		}
	}
	return trace
}

// callsDuring counts the calls of a function that start within a phase whose name contains the given text.
func (r rankTrace) callsDuring(function, phaseText string) int {
	count := 0
	for _, phase := range r.phases {
		if !strings.Contains(phase.Name, phaseText) {
			continue
		}
		for _, call := range r.calls[function] {
			if phase.Start <= call.Start && call.Start < phase.end() {
				count++
			}
		}
	}
	return count
}

func TestATraceHasEveryCallOfEveryRankOnOneClock(t *testing.T) {
	t.Parallel()
	const (
		ranks, iterations, placements = 2, 7, 2

		warmUpAndRehearsal = 2
		warmingOfTheLoop   = 1 + 5*iterations
		inEachPlacement    = 1 + 1 + iterations // a check, an untimed operation and the loop
		calls              = warmUpAndRehearsal + warmingOfTheLoop + placements*inEachPlacement
	)
	allReduce := byBackend("MPI_Iallreduce", "ncclAllReduce")

	o := run(t, ranks, "ncclrun -e 1K -n 7 --trace t.json --trace-summary").exits(0)
	o.says(fmt.Sprintf(` %d .* %s\n`, ranks*calls, allReduce), "cannot be seen")
	if testenv.OnGPU() {
		o.says("cuCtxSetCurrent", "cuLaunchKernel", "ncclCommInitRank")
	}

	var barriers [ranks][]traceEvent
	for rank := range ranks {
		trace := o.trace(rank)
		inPhases := trace.callsDuring(allReduce, "all_reduce float sum")
		wantEqual(o, fmt.Sprintf("rank %d's calls within their phases", rank), inPhases, calls)
		wantEqual(o, fmt.Sprintf("rank %d's events on its device", rank), len(trace.onDevice), placements*iterations)
		barriers[rank] = trace.calls["MPI_Barrier"]
	}

	// If the ranks' clocks agree, their stays in each barrier overlap.
	wantAtLeast(o, "rank 0's barriers", len(barriers[0]), 2)
	wantAtLeast(o, "rank 1's barriers", len(barriers[1]), len(barriers[0]))
	const slackUS = 5000 // A busy machine can add this much to a round trip.
	for i, a := range barriers[0] {
		b := barriers[1][i]
		if gap := max(a.Start-b.end(), b.Start-a.end()); gap > slackUS {
			t.Errorf("one rank left barrier %d %.0f us before the other came: %+v, %+v", i, gap, a, b)
		}
	}
}

func TestTheLoopIsWarmedWhereEachGroupFirstMovesData(t *testing.T) {
	hostOnly(t)
	// Each run of the loop starts with a barrier.
	barriers := func(warmup string) int {
		o := run(t, 3, "NCCL_TESTS_SPLIT=MOD2 ncclrun all_gather -b 8 -e 64 -f 2 -n 2 --trace t.json -w "+warmup)
		return len(o.exits(0).trace(0).calls["MPI_Barrier"])
	}

	// Five loops run at 16 B for the group of one, and five at 32 B for the group of two.
	const want = 2 * 5
	with := barriers("1")
	without := barriers("0")
	if got := with - without; got != want {
		t.Errorf("loops run to warm up: got %d, want %d", got, want)
	}
}

func TestPhasesAreNVTXRanges(t *testing.T) {
	hostOnly(t)
	const script = `
		headers=$(find "$nvtx/" -type d -name nvtx3 | sort | tail -1)
		cc -shared -fPIC -I"${headers%/*}" -o profiler.so "$root/test/e2e/testdata/profiler.c"
		NVTX_INJECTION64_PATH=$PWD/profiler.so "$ncclrun" -e 1K`
	o := shell(t, script, "nvtx="+testenv.Tool(t, "nvtx"), "ncclrun="+program(t, "ncclrun")).exits(0)
	o.says("range 1 is mpi-start\nrange 1 ends\n", `is collective: all_reduce float sum, 1 KiB in place`)
}
