package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/testenv"
)

func TestSoak(t *testing.T) {
	t.Parallel()
	o := run(t, 2, "ncclrun soak all --duration 4 -e 1M -d float,bfloat16 -o sum,avg --json r.json").exits(0).says(`p99\.9`, "0 wrong", "PASSED")
	soak := o.report().Soak
	if len(soak.Cases) != 22 || soak.Operations < 100 || soak.Seconds < 4 || len(soak.Timeline) == 0 || testenv.OnGPU() && soak.GPUs[1].MaxTemperatureC == 0 {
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
	}
	each(t, []recovery{
		{"restart", "fail:1:check:60", 7, []int{1}},
		{"restart", "stop:2:check:60", 4, []int{2}},
		{"shrink", "stop:2:check:60", 7, []int{2}},
		{"shrink", "stop:0:check:59", 7, []int{0}},
		{"shrink", "hang:1:check:59", 7, []int{1}},
		{"restart --max-recoveries 0 --duration 1h", "fail:0:check:60", 7, []int{0}},
	}, func(t *testing.T, r recovery) {
		limit := map[bool]int{false: 6, true: 16}[testenv.OnGPU()]
		o := run(t, 3, fmt.Sprintf("NCCLRUN_DRILL=%s ncclrun soak -e 16K -T %d --duration %d --json r.json --on-fault %s", r.drill, limit, limit+3, r.onFault))
		soak := o.exits(r.code).blames(r.blamed...).leavesNoProcess().report().Soak
		if goesOn := r.code == 7 && len(r.onFault) < 8; goesOn && (soak.Recoveries != 1 || soak.Operations <= 20 || soak.Wrong != 0) || !goesOn && soak.Operations > 20 {
			o.fail("%+v", soak)
		}
	})
}

func TestFaultSoakIsInStepAfterAPause(t *testing.T) {
	hostOnly(t)
	cmd := command(t, 3, "NCCLRUN_DRILL=stop:0:exchange:20 ncclrun soak broadcast -e 16K --duration 8 --on-fault restart -T 12 --json r.json")
	cmd.Args = slices.Insert(cmd.Args, len(mpirun)+2, "sh", "-c", `echo $$ >pid$OMPI_COMM_WORLD_RANK; exec "$@"`, "sh")
	o := finish(t, cmd, func(stdout func() string) {
		await(t, "the start", func() bool { return stdout() != "" })
		pid, _ := strconv.Atoi(strings.TrimSpace(read(t, cmd.Dir+"/pid0")))
		await(t, "the stop", func() bool { return strings.Contains(read(t, fmt.Sprintf("/proc/%d/stat", pid)), ") T ") })
		time.Sleep(4500 * time.Millisecond) // past the others' patience, a quarter of the timeout
		_ = syscall.Kill(pid, syscall.SIGCONT)
	})
	if soak := o.exits(7).report().Soak; soak.Recoveries != 1 || soak.Wrong != 0 || soak.Operations < 30 {
		o.fail("%+v", soak)
	}
}
