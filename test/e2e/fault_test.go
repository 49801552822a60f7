package e2e

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// Tests named TestFault stop and kill ranks, so on a GPU they must not run under MPS.

var stops = flag.Int("stops", 4, "how many times to run the stopped-rank test")

// timeout leaves room for the slowest honest step on a busy machine.
func timeout() string {
	if testenv.OnGPU() {
		return " -T 8"
	}
	return " -T 4"
}

// secondSize is where drill's job first times its second size: after the warm-up, a rehearsal of each of its four
// sizes, the warming of the loop, and two steps in each placement of the first.
const secondSize = "collective:11"

func drill(t *testing.T, drill string) *outcome {
	t.Helper()
	return run(t, 3, "NCCLRUN_DRILL="+drill+" ncclrun -b 1K -e 8K -f 2 -n 2 --json r.json"+timeout())
}

func (o *outcome) leavesNoProcess() *outcome {
	o.t.Helper()
	for _, rank := range o.report().Ranks {
		await(o.t, fmt.Sprint("the end of rank ", rank.Rank), func() bool {
			stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", rank.PID))
			return err != nil || strings.Contains(string(stat), ") Z ")
		})
	}
	return o
}

type struck struct {
	action string
	rank   int
	phase  string
}

func TestFaultARankStandsStill(t *testing.T) {
	t.Parallel()
	cases := []struck{{"stop", 0, "init"}, {"hang", 1, "init"}, {"stop", 2, "check:4"}, {"hang", 0, secondSize}, {"stop", 1, "teardown"}}
	if !testenv.OnGPU() {
		cases = append(cases, []struck{
			{"stop", 1, "exchange:3"}, {"hang", 0, "exchange"}, {"hang", 2, "devices"}, {"stop", 0, "allocation"},
			{"stop", 0, secondSize}, {"hang", 1, "check:5"}, {"hang", 0, "teardown"},
		}...)
	}
	each(t, cases, func(t *testing.T, s struck) {
		o := drill(t, fmt.Sprintf("%s:%d:%s", s.action, s.rank, s.phase)).exits(4).blames(s.rank).leavesNoProcess()
		o.saysOnce(fmt.Sprintf(`no progress for \ds: rank %d on `, s.rank))
		if phase, _, _ := strings.Cut(s.phase, ":"); s.action == "hang" {
			o.says("fell behind in phase " + phase)
		} else if s.rank == 0 {
			o.saysOnce(`rank 1 wrote r.json on \S+, in place of rank 0`)
		}
		if report := o.report(); report.Status != result.Failed || s.phase == secondSize && len(report.Results) != 2 {
			o.fail("status %s with %d rows", report.Status, len(report.Results))
		}
		if testenv.OnGPU() && s.phase == "check:4" {
			o.says(`\(GPU 0, `, "RAS")
		}
	})
}

func TestFaultTheStoppedRankIsAlwaysNamed(t *testing.T) {
	t.Parallel()
	var cases []struck
	for i := range *stops {
		phase := fmt.Sprint("check:", 2+i%13)
		if i%2 == 0 {
			phase = fmt.Sprint("collective:", 7+i%13) // past the warm-up and the rehearsals
		}
		cases = append(cases, struck{"stop", i % 3, phase})
	}
	each(t, cases, func(t *testing.T, s struck) {
		drill(t, fmt.Sprintf("stop:%d:%s", s.rank, s.phase)).exits(4).blames(s.rank).saysOnce("no progress for")
	})
}

func TestFaultSeveralRanksStop(t *testing.T) {
	hostOnly(t)
	run(t, 5, "NCCLRUN_DRILL=stop:0:check,stop:1:check,stop:3:check ncclrun -e 1K --json r.json"+timeout()).
		exits(4).blames(0, 1, 3).saysOnce("no progress for").says("rank 2 wrote r.json").leavesNoProcess()
}

func TestFaultInsideMPIEachRankSpeaksAlone(t *testing.T) {
	t.Parallel()
	each(t, []string{"mpi-start", "mpi-finish"}, func(t *testing.T, phase string) {
		o := drill(t, "stop:1:"+phase).exits(4).says(`rank 0 on \S+ made no progress for \ds in phase `+phase, `rank 2 on `)
		if o.report().Status != result.Failed || strings.Contains(o.stderr, "rank 1 on") {
			o.fail("it passed, or the stopped rank spoke")
		}
	})
}

func TestFaultARankIsKilled(t *testing.T) {
	t.Parallel()
	cases := []struck{{"kill", 2, secondSize}, {"kill", 0, "check:4"}}
	if !testenv.OnGPU() {
		cases = append(cases, []struck{{"kill", 1, "mpi-start"}, {"kill", 1, "exchange:3"}, {"kill", 0, "init"}, {"kill", 2, "teardown"}}...)
	}
	each(t, cases, func(t *testing.T, s struck) {
		o := drill(t, fmt.Sprintf("kill:%d:%s", s.rank, s.phase))
		if o.says(fmt.Sprintf(`rank %d\b`, s.rank)); o.code == 0 || strings.Contains(o.stdout, "PASSED") {
			o.fail("it passed")
		}
		// The launcher allows the others too little time for a busy machine to promise a file.
		if _, err := os.Stat(o.path("r.json")); err == nil && o.leavesNoProcess().report().Status == result.OK {
			o.fail("the report says ok")
		}
	})
}

func TestFaultAnErrorOnOneRankEndsTheJob(t *testing.T) {
	t.Parallel()
	each(t, []int{0, 2}, func(t *testing.T, rank int) {
		run(t, 3, fmt.Sprintf("NCCLRUN_DRILL=fail:%d:collective:6 ncclrun -e 1K -T 0 --json r.json", rank)).
			exits(1).blames(rank).saysOnce(`in phase collective \(all_reduce float sum, 1 KiB in place\): a drill`).leavesNoProcess()
	})
}

func TestFaultInterruptionSavesTheRows(t *testing.T) {
	t.Parallel()
	each(t, []struct {
		ranks  int
		signal syscall.Signal
	}{{0, syscall.SIGINT}, {0, syscall.SIGTERM}, {2, syscall.SIGTERM}}, func(t *testing.T, c struct {
		ranks  int
		signal syscall.Signal
	}) {
		cmd := command(t, c.ranks, "ncclrun -e 4M -N 0 --json r.json")
		o := finish(t, cmd, func(stdout func() string) {
			await(t, "a row", func() bool { return strings.Contains(stdout(), "4 MiB |") })
			_ = cmd.Process.Signal(c.signal)
		})
		if report := o.leavesNoProcess().report(); report.Status != result.Interrupted || len(report.Results) < 2 || c.ranks == 0 && o.code != 128+int(c.signal) {
			o.fail("status %s, %d rows, exit %d", report.Status, len(report.Results), o.code)
		}
	})
}

// A launcher signals the ranks that are left as soon as one has exited with a failure.
func TestFaultALateSignalLeavesAFailureAsItWas(t *testing.T) {
	hostOnly(t)
	cmd := command(t, 0, "NCCLRUN_DRILL=hang:0:mpi-finish ncclrun -e 1K --min-busbw 1e6 -T 0 --json r.json")
	o := finish(t, cmd, func(stdout func() string) {
		await(t, "the verdict", func() bool { return strings.Contains(stdout(), "FAILED") })
		_ = cmd.Process.Signal(syscall.SIGTERM)
	})
	if report := o.exits(7).report(); report.Status != result.Failed || report.ExitCode != 7 || o.stderr != "" {
		o.fail("status %s and code %d, or more was said", report.Status, report.ExitCode)
	}
}

func TestFaultAFullDisk(t *testing.T) {
	t.Parallel()
	run(t, 2, "ncclrun -e 1K -n 2 --csv /dev/full --json r.json").exits(1).saysOnce("cannot write /dev/full: no space left").says("FAILED after")
	cmd := command(t, 0, "ncclrun -e 1K --json r.json")
	full, _ := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	defer full.Close()
	cmd.Stdout = full
	if o := finish(t, cmd, nil).exits(1).saysOnce("printing the results.*no space left"); len(o.report().Results) != 2 {
		o.fail("the rows were lost")
	}
}

func TestASlowJobIsNotAHungOne(t *testing.T) {
	t.Parallel()
	size := "4M"
	if testenv.OnGPU() {
		size = "256M"
	}
	// The fast group waits out the slow one's single long loop.
	line := "NCCL_TESTS_SPLIT=MOD2 ncclrun --json r.json -e " + size + " -b " + size + timeout()
	limit := map[bool]time.Duration{false: 4 * time.Second, true: 8 * time.Second}[testenv.OnGPU()]
	for iters := 10; ; {
		row := run(t, 3, fmt.Sprint(line, " -n ", iters)).verified(4).Results[0]
		if time.Duration(row.SlowestUS*float64(iters))*time.Microsecond > limit {
			return
		}
		iters = max(iters*3/2, int(1.4*float64(limit.Microseconds())/row.SlowestUS))
	}
}
