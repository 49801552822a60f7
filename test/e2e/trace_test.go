package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

type traceEvent struct {
	Ph, Name, Cat string
	PID, TID      int
	TS, Dur       float64
}

func traceEvents(o *outcome) []traceEvent {
	var trace struct{ TraceEvents []traceEvent }
	if err := json.Unmarshal([]byte(read(o.t, o.path("t.json"))), &trace); err != nil {
		o.fail("%v", err)
	}
	return trace.TraceEvents
}

func TestATraceHasEveryCallOfEveryRankOnOneClock(t *testing.T) {
	t.Parallel()
	call := map[bool]string{false: "MPI_Iallreduce", true: "ncclAllReduce"}[testenv.OnGPU()]
	// The warm-up and the rehearsal; the warming of the loop; a check, an untimed operation and the loop in each placement.
	const calls = 2 + (1 + 5*7) + 2*(1+1+7)
	o := run(t, 2, "ncclrun -e 1K -n 7 --trace t.json --trace-summary").exits(0).says(` 112 .* `+call+`\n`, "cannot be seen")
	events := traceEvents(o)
	var counts, onDevice [2]int
	var barriers [2][]traceEvent
	for _, e := range events {
		switch {
		case e.Cat == "device":
			onDevice[e.PID]++
		case e.Name == "MPI_Barrier":
			barriers[e.PID] = append(barriers[e.PID], e)
		case e.Name == call:
			for _, phase := range events {
				if phase.Cat == "phase" && phase.PID == e.PID && phase.TS <= e.TS && e.TS < phase.TS+phase.Dur && strings.Contains(phase.Name, "all_reduce float sum") {
					counts[e.PID]++
				}
			}
		}
	}
	if counts != [2]int{calls, calls} || onDevice != [2]int{14, 14} || len(barriers[0]) < 2 {
		o.fail("%v calls in their phases, %v on devices", counts, onDevice)
	}
	const slackUS = 5000 // what a busy machine does to a round trip
	for i, a := range barriers[0] {
		if b := barriers[1][i]; a.TS > b.TS+b.Dur+slackUS || b.TS > a.TS+a.Dur+slackUS {
			t.Errorf("one rank left a barrier before the other came: %+v, %+v", a, b)
		}
	}
	if testenv.OnGPU() {
		o.says("cuCtxSetCurrent", "cuLaunchKernel", "ncclCommInitRank")
	}
}

func TestTheLoopIsWarmedWhereEachGroupFirstMovesData(t *testing.T) {
	hostOnly(t)
	barriers := func(warmup string) (count int) {
		line := "NCCL_TESTS_SPLIT=MOD2 ncclrun all_gather -b 8 -e 64 -f 2 -n 2 --trace t.json -w " + warmup
		for _, e := range traceEvents(run(t, 3, line).exits(0)) {
			if e.Name == "MPI_Barrier" && e.PID == 0 {
				count++
			}
		}
		return count
	}
	if more := barriers("1") - barriers("0"); more != 2*5 { // at 16 B for the group of one, and 32 B for that of two
		t.Errorf("%d loops were run to warm up", more)
	}
}

func TestPhasesAreNVTXRanges(t *testing.T) {
	hostOnly(t)
	shell(t, `cc -shared -fPIC -I"$(dirname "$(find "$nvtx/" -type d -name nvtx3 | sort | tail -1)")" -o profiler.so "$root/test/e2e/testdata/profiler.c"
		NVTX_INJECTION64_PATH=$PWD/profiler.so "$ncclrun" -e 1K`, "nvtx="+testenv.Tool(t, "nvtx"), "ncclrun="+program(t, "ncclrun")).
		exits(0).says("range 1 is mpi-start\nrange 1 ends\n", `is collective: all_reduce float sum, 1 KiB in place`)
}
