package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// soakUntil runs ever longer soaks until one has come far enough, since how far that is depends on the machine's load.
func soakUntil(t *testing.T, ranks int, line string, seconds int, farEnough func(*outcome) bool) *outcome {
	t.Helper()
	for tries := 1; ; tries, seconds = tries+1, 3*seconds {
		o := run(t, ranks, fmt.Sprint(line, " --json r.json --duration ", seconds))
		if farEnough(o) {
			return o
		} else if tries == 3 {
			o.fail("it ended too soon")
		}
	}
}

func TestSoak(t *testing.T) {
	t.Parallel()
	o := soakUntil(t, 2, "ncclrun soak all -e 1M -d float,bfloat16 -o sum,avg", 4, func(o *outcome) bool { return len(o.exits(0).report().Soak.Timeline) > 0 })
	soak := o.exits(0).says(`p99\.9`, "0 wrong", "PASSED").report().Soak
	if len(soak.Cases) != 22 || soak.Operations < 100 || soak.Seconds < soak.PlannedSeconds || testenv.OnGPU() && soak.GPUs[1].MaxTemperatureC == 0 {
		o.fail("%+v", soak)
	}
	run(t, 0, "ncclrun report "+o.path("r.json")).exits(0)
}

func TestSoakStopsAtWrongData(t *testing.T) {
	t.Parallel()
	o := run(t, 3, "NCCLRUN_DRILL=corrupt:1:check:30 ncclrun soak --duration 1h -e 16K --json r.json").exits(7).blames(1)
	if soak := o.report().Soak; soak.Wrong != 1 || soak.Operations != 10 {
		o.fail("%+v", soak)
	}
}

func TestFaultSoakRecovers(t *testing.T) {
	t.Parallel()
	type recovery struct {
		onFault, drill string
		code           int
		blamed         []int
		goesOn         bool
	}
	each(t, []recovery{
		{"restart", "fail:1:check:60", 7, []int{1}, true},
		{"restart", "stop:2:check:60", 4, []int{2}, false},
		{"shrink", "stop:2:check:60", 7, []int{2}, true},
		{"shrink", "stop:0:check:59", 7, []int{0}, true},
		{"shrink", "hang:1:check:59", 7, []int{1}, true},
		{"restart --max-recoveries 0", "fail:0:check:60", 7, []int{0}, false},
	}, func(t *testing.T, r recovery) {
		limit := map[bool]int{false: 6, true: 16}[testenv.OnGPU()]
		const before = 19 // operations, of three steps each, that end before the drill strikes
		line := fmt.Sprintf("NCCLRUN_DRILL=%s ncclrun soak -e 16K -T %d --on-fault %s", r.drill, limit, r.onFault)
		o := soakUntil(t, 3, line, limit+3, func(o *outcome) bool {
			return o.code != 0 && (!r.goesOn || o.report().Soak.Operations > before+1)
		})
		soak := o.exits(r.code).blames(r.blamed...).leavesNoProcess().report().Soak
		if r.goesOn && (soak.Recoveries != 1 || soak.Wrong != 0) || !r.goesOn && soak.Operations != before {
			o.fail("%+v", soak)
		}
	})
}

func TestFaultSoakIsInStepAfterAPause(t *testing.T) {
	hostOnly(t)
	cmd := command(t, 3, "NCCLRUN_DRILL=stop:0:exchange:20 ncclrun soak broadcast -e 16K --duration 8 --on-fault restart -T 20 --json r.json")
	cmd.Args = slices.Insert(cmd.Args, len(mpirun)+2, "sh", "-c", `echo $$ >pid$OMPI_COMM_WORLD_RANK; exec "$@"`, "sh")
	o := finish(t, cmd, func(stdout func() string) {
		await(t, "the start", func() bool { return stdout() != "" })
		pid, _ := strconv.Atoi(strings.TrimSpace(read(t, cmd.Dir+"/pid0")))
		await(t, "the stop", func() bool { return strings.Contains(read(t, fmt.Sprintf("/proc/%d/stat", pid)), ") T ") })
		time.Sleep(7500 * time.Millisecond) // the others give up after a quarter of the timeout, and wait for half of it
		_ = syscall.Kill(pid, syscall.SIGCONT)
	})
	// Rank 0 finished an operation that the others gave up on. Were they left a pass apart, they would name different roots
	// in the next one. That is the first on its communicator, and so the second that is verified but not timed.
	if soak := o.exits(7).report().Soak; soak.Recoveries != 1 || soak.Wrong != 0 || soak.Operations-soak.Cases[0].Operations != 2 {
		o.fail("%+v", soak)
	}
}
