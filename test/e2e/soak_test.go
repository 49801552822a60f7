package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// soakUntil runs up to three ever longer soaks, and returns the first that comes far enough. How far a soak comes in
// a given time depends on the machine's load.
func soakUntil(t *testing.T, ranks int, line string, seconds int, farEnough func(*outcome) bool) *outcome {
	t.Helper()
	for try := 1; ; try++ {
		o := run(t, ranks, fmt.Sprint(line, " --json r.json --duration ", seconds))
		if farEnough(o) {
			return o
		}
		if try == 3 {
			o.fail("even a soak of %d seconds did not come far enough", seconds)
		}
		seconds *= 3
	}
}

func TestSoak(t *testing.T) {
	t.Parallel()
	o := soakUntil(t, 2, "ncclrun soak all -e 1M -d float,bfloat16 -o sum,avg", 4, func(o *outcome) bool {
		return len(o.exits(0).report().Soak.Timeline) > 0
	})
	soak := o.says(`p99\.9`, "0 wrong", "PASSED").report().Soak
	wantEqual(o, "cases", len(soak.Cases), 22)
	wantAtLeast(o, "operations", soak.Operations, 100)
	wantAtLeast(o, "seconds", soak.Seconds, soak.PlannedSeconds)
	if testenv.OnGPU() {
		wantNonZero(o, "the highest temperature of rank 1's GPU", soak.GPUs[1].MaxTemperatureC)
	}

	run(t, 0, "ncclrun report "+o.path("r.json")).exits(0)
}

func TestSoakStopsAtWrongData(t *testing.T) {
	t.Parallel()
	o := run(t, 3, "NCCLRUN_DRILL=corrupt:1:check:30 ncclrun soak --duration 1h -e 16K --json r.json")
	soak := o.exits(exitBadVerdict).blames(1).report().Soak
	wantEqual(o, "wrong elements", soak.Wrong, 1)
	wantEqual(o, "operations, of three steps each", soak.Operations, 10)
}

func TestFaultSoakRecovers(t *testing.T) {
	t.Parallel()
	type recovery struct {
		onFault string
		fault   string
		code    int
		blamed  int
		goesOn  bool
	}
	each(t, []recovery{
		{onFault: "restart", fault: "fail:1:check:60", code: exitBadVerdict, blamed: 1, goesOn: true},
		{onFault: "restart", fault: "stop:2:check:60", code: exitTimeout, blamed: 2},
		{onFault: "shrink", fault: "stop:2:check:60", code: exitBadVerdict, blamed: 2, goesOn: true},
		{onFault: "shrink", fault: "stop:0:check:59", code: exitBadVerdict, blamed: 0, goesOn: true},
		{onFault: "shrink", fault: "hang:1:check:59", code: exitBadVerdict, blamed: 1, goesOn: true},
		{onFault: "restart --max-recoveries 0", fault: "fail:0:check:60", code: exitBadVerdict, blamed: 0},
	}, func(t *testing.T, r recovery) {
		// An operation has three steps, so this many end before the fault fires.
		const operationsBefore = 19
		deadline := byBackend(6, 16)
		line := fmt.Sprintf("NCCLRUN_DRILL=%s ncclrun soak -e 16K -T %d --on-fault %s", r.fault, deadline, r.onFault)

		o := soakUntil(t, 3, line, deadline+3, func(o *outcome) bool {
			// On a busy machine, a step or the recovery itself may outlast the deadline. Such a soak is run again.
			o.exitsOneOf(0, exitTimeout, r.code)
			if o.code == 0 {
				return false // It ended before the fault fired.
			}
			return !r.goesOn || o.report().Soak.Operations > operationsBefore+1
		})
		soak := o.exits(r.code).blames(r.blamed).leavesNoProcess().report().Soak
		if r.goesOn {
			wantEqual(o, "recoveries", soak.Recoveries, 1)
			wantEqual(o, "wrong elements", soak.Wrong, 0)
		} else {
			wantEqual(o, "operations", soak.Operations, operationsBefore)
		}
	})
}

// Rank 0 pauses, and then finishes an operation that the others have given up on. If the recovery left them a pass
// apart, they would name different roots in the next broadcast.
func TestFaultSoakIsInStepAfterAPause(t *testing.T) {
	hostOnly(t)
	const soakLine = "ncclrun soak broadcast -e 16K --duration 8 --on-fault restart -T 20 --json r.json"
	cmd := command(t, 3, "NCCLRUN_DRILL=stop:0:exchange:20 "+soakLine)
	wrapRanks(cmd, "sh", "-ec", `echo $$ >pid$OMPI_COMM_WORLD_RANK; exec "$@"`, "sh")

	o := finish(t, cmd, func(stdout func() string) {
		await(t, "the start", func() bool { return stdout() != "" })
		pid, err := strconv.Atoi(strings.TrimSpace(read(t, cmd.Dir+"/pid0")))
		if err != nil {
			t.Fatal(err)
		}
		await(t, "rank 0 to stop", func() bool {
			return strings.Contains(read(t, fmt.Sprintf("/proc/%d/stat", pid)), ") T ")
		})

		// The others give up after a quarter of the timeout, and then wait for half of it.
		time.Sleep(7500 * time.Millisecond)
		if err := syscall.Kill(pid, syscall.SIGCONT); err != nil {
			t.Errorf("resuming rank 0: %v", err)
		}
	})

	soak := o.exits(exitBadVerdict).report().Soak
	wantEqual(o, "recoveries", soak.Recoveries, 1)
	wantEqual(o, "wrong elements", soak.Wrong, 0)
	// The first operation on each of the two communicators is verified, but not timed.
	wantEqual(o, "operations that were not timed", soak.Operations-soak.Cases[0].Operations, 2)
}
