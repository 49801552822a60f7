package e2e

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

var stops = flag.Int("stops", 4, "how many times to run the stopped-rank test")

// stallDeadline is how long a job may go without progress. It leaves room for the slowest healthy step on a busy
// machine.
func stallDeadline() time.Duration { return byBackend(4*time.Second, 8*time.Second) }

// stallFlag gives a command the stallDeadline.
func stallFlag() string { return fmt.Sprint(" -T ", stallDeadline().Seconds()) }

// fault is one entry of NCCLRUN_DRILL.
type fault struct {
	action string
	rank   int
	phase  string // It may end in ":N", for the Nth time that the rank enters the phase.
}

func (f fault) String() string { return fmt.Sprintf("%s:%d:%s", f.action, f.rank, f.phase) }

// secondSize is the phase in which runWithFault's job first times its second size. Before it come a warm-up
// of each of the four sizes, the warming of the loop, and two steps in each placement of the first size.
const secondSize = "collective:10"

// runWithFault runs a short sweep on three ranks, and injects the fault.
func runWithFault(t *testing.T, f fault) *outcome {
	t.Helper()
	return run(t, 3, "NCCLRUN_DRILL="+f.String()+" ncclrun -b 1K -e 8K -f 2 -n 2 --json r.json"+stallFlag())
}

func TestFaultARankStandsStill(t *testing.T) {
	t.Parallel()
	faults := []fault{
		{action: "stop", rank: 0, phase: "init"},
		{action: "hang", rank: 1, phase: "init"},
		{action: "stop", rank: 2, phase: "check:4"},
		{action: "hang", rank: 0, phase: secondSize},
		{action: "stop", rank: 1, phase: "teardown"},
	}
	if !testenv.OnGPU() {
		faults = append(faults,
			fault{action: "stop", rank: 1, phase: "exchange:3"},
			fault{action: "hang", rank: 0, phase: "exchange"},
			fault{action: "hang", rank: 2, phase: "devices"},
			fault{action: "stop", rank: 0, phase: "allocation"},
			fault{action: "stop", rank: 0, phase: secondSize},
			fault{action: "hang", rank: 1, phase: "check:5"},
			fault{action: "hang", rank: 0, phase: "teardown"},
		)
	}
	each(t, faults, func(t *testing.T, f fault) {
		o := runWithFault(t, f).exits(exitTimeout).blames(f.rank).leavesNoProcess()
		o.saysOnce(fmt.Sprintf(`no progress for \ds: rank %d on `, f.rank))
		if f.action == "hang" {
			phase, _, _ := strings.Cut(f.phase, ":")
			o.says("fell behind in phase " + phase)
		}
		if f.action == "stop" && f.rank == 0 {
			o.saysOnce(`rank 1 wrote r.json on \S+, in place of rank 0`)
		}
		if testenv.OnGPU() && f.phase == "check:4" {
			o.says(`\(GPU 0, `, "RAS")
		}

		report := o.report()
		wantEqual(o, "the status", report.Status, result.Failed)
		if f.phase == secondSize {
			wantEqual(o, "rows saved from the first size", len(report.Results), 2)
		}
	})
}

func TestFaultTheStoppedRankIsAlwaysNamed(t *testing.T) {
	t.Parallel()
	var faults []fault
	for i := range *stops {
		phase := fmt.Sprint("check:", 2+i%13)
		if i%2 == 0 {
			phase = fmt.Sprint("collective:", 6+i%13) // This is past the warm-up.
		}
		faults = append(faults, fault{action: "stop", rank: i % 3, phase: phase})
	}
	each(t, faults, func(t *testing.T, f fault) {
		runWithFault(t, f).exits(exitTimeout).blames(f.rank).saysOnce("no progress for")
	})
}

func TestFaultSeveralRanksStop(t *testing.T) {
	hostOnly(t)
	o := run(t, 5, "NCCLRUN_DRILL=stop:0:check,stop:1:check,stop:3:check ncclrun -e 1K --json r.json"+stallFlag())
	o.exits(exitTimeout).blames(0, 1, 3).saysOnce("no progress for").says("rank 2 wrote r.json").leavesNoProcess()
}

// No roll call is possible while MPI starts or finishes, so each rank that still runs reports for itself.
func TestFaultInsideMPIEachRankSpeaksAlone(t *testing.T) {
	t.Parallel()
	each(t, []string{"mpi-start", "mpi-finish"}, func(t *testing.T, phase string) {
		o := runWithFault(t, fault{action: "stop", rank: 1, phase: phase}).exits(exitTimeout)
		o.says(`rank 0 on \S+ made no progress for \ds in phase `+phase, `rank 2 on `, "If all print one, look for")
		wantNoText(o, "standard error", o.stderr, "rank 1 on")
		wantEqual(o, "the status", o.report().Status, result.Failed)
	})
}

func TestFaultARankIsKilled(t *testing.T) {
	t.Parallel()
	faults := []fault{
		{action: "kill", rank: 2, phase: secondSize},
		{action: "kill", rank: 0, phase: "check:4"},
	}
	if !testenv.OnGPU() {
		faults = append(faults,
			fault{action: "kill", rank: 1, phase: "exchange:3"},
			fault{action: "kill", rank: 0, phase: "init"},
			fault{action: "kill", rank: 2, phase: "teardown"},
		)
	}
	each(t, faults, func(t *testing.T, f fault) {
		o := runWithFault(t, f)
		if testenv.OnGPU() {
			o.exitsNonZero() // NCCL may fail on another rank before the launcher sees the death.
		} else {
			o.exits(exitKilled)
		}
		o.says(fmt.Sprintf(`rank %d\b`, f.rank))
		wantNoText(o, "standard output", o.stdout, "PASSED")

		// The launcher gives the other ranks so little time that, on a busy machine, they may save no report.
		if !fileExists(o.path("r.json")) {
			return
		}
		o.leavesNoProcess()
		if status := o.report().Status; status == result.OK {
			o.fail("the status: got %q, want any other", status)
		}
	})
}

// Only the launcher can know which rank died before MPI had started, and Open MPI's at times ends without saying.
func TestFaultARankIsKilledWhileMPIStarts(t *testing.T) {
	hostOnly(t)
	o := runWithFault(t, fault{action: "kill", rank: 1, phase: "mpi-start"}).exits(exitKilled)
	wantNoText(o, "standard output", o.stdout, "PASSED")
	if !fileExists(o.path("r.json")) { // The signal can come before rank 0 is ready for it.
		return
	}
	o.leavesNoProcess()
	wantEqual(o, "the status", o.report().Status, result.Interrupted)
}

func TestFaultAnErrorOnOneRankEndsTheJob(t *testing.T) {
	t.Parallel()
	each(t, []int{0, 2}, func(t *testing.T, rank int) {
		o := run(t, 3, fmt.Sprintf("NCCLRUN_DRILL=fail:%d:collective:6 ncclrun -e 1K -T 0 --json r.json", rank))
		o.exits(exitError).blames(rank).leavesNoProcess()
		o.saysOnce(`in phase collective \(all_reduce float sum, 1 KiB in place\): a drill`)
	})
}

// The fast group waits for the slow group's single long loop. The test lengthens that loop until it outlasts the
// deadline, and every run must pass.
func TestASlowJobIsNotAHungOne(t *testing.T) {
	t.Parallel()
	size := byBackend("4M", "256M")
	line := "NCCL_TESTS_SPLIT=MOD2 ncclrun --json r.json -e " + size + " -b " + size + stallFlag()
	deadlineUS := float64(stallDeadline().Microseconds())

	iterations := 10
	for {
		row := run(t, 3, fmt.Sprint(line, " -n ", iterations)).verified(4).Results[0]
		if row.SlowestUS*float64(iterations) > deadlineUS {
			return
		}
		iterations = max(iterations*3/2, int(1.4*deadlineUS/row.SlowestUS))
	}
}

func TestFaultACrashInTeardownLosesNoRow(t *testing.T) {
	hostOnly(t)
	o := run(t, 1, "NCCLRUN_DRILL=kill:0:teardown ncclrun -b 1K -e 2K -f 2 --json r.json").exitsNonZero()
	wantEqual(o, "the rows saved", len(o.report().Results), 4)
	wantEqual(o, "the status", o.report().Status, result.Interrupted)
}
