package job_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/command/soak"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/transport/memory"
)

// onBegin is a printer that only calls itself, when the set-up is over.
type onBegin func()

func (f onBegin) Begin(*result.Report, int64) { f() }
func (onBegin) Print(result.Measurement)      {}

// shortSoak finishes one small broadcast, shares its sensors, and ends.
func shortSoak(j *job.Job, startCounting func()) error {
	p := plan.Default()
	p.Collectives = []plan.Collective{plan.Broadcast}
	p.Sweep.Min = 4
	p.Sweep.Max = 4
	p.Devices.Backend = plan.Host
	return soak.Run(j, p, soak.Options{OnFault: soak.Shrink, MaxRecoveries: 1}, onBegin(startCounting))
}

func TestTrafficOfASoaksRecovery(t *testing.T) {
	for _, test := range []struct {
		name, action, recovery string
		isFaulty               func(rank, size int) bool
	}{
		{"one rank stops", "hang", soak.Shrink, func(rank, size int) bool { return rank == size/2 }},
		{"the lowest quarter stops", "hang", soak.Shrink, func(rank, size int) bool { return rank < size/4 }},
		{"every rank fails", "fail", soak.Restart, func(int, int) bool { return true }},
	} {
		t.Run(test.name, func(t *testing.T) {
			job.WantNLogN(t, func(size int) memory.Traffic {
				var faulty []int
				var faults []string
				for rank := range size {
					if test.isFaulty(rank, size) {
						faulty = append(faulty, rank)
						faults = append(faults, fmt.Sprintf("%s:%d:check", test.action, rank))
					}
				}
				run := job.FaultyRun{Size: size, Injected: strings.Join(faults, ","), Command: shortSoak}
				if test.recovery == soak.Shrink {
					run.Stopped = faulty
				}

				traffic, report := run.Run(t)
				if report.Soak == nil || report.Soak.Recoveries != 1 || len(report.Findings) != 1 {
					t.Fatalf("want one recovery and one finding, got %+v and %+v", report.Soak, report.Findings)
				}
				if got := report.Findings[0]; got.Kind != test.recovery || !slices.Equal(got.Ranks, faulty) {
					t.Errorf("the finding is %+v, want a %s that blames %v", got, test.recovery, faulty)
				}
				return traffic
			})
		})
	}
}

// Much of this traffic is the sharing of the sensors, which a recovery's would hide.
func TestTrafficOfASoakWithNoFault(t *testing.T) {
	job.WantNLogN(t, func(size int) memory.Traffic {
		traffic, report := job.FaultyRun{Size: size, Command: shortSoak}.Run(t)
		if report.Status != result.OK {
			t.Errorf("the soak did not pass: %+v", report.Findings)
		}
		return traffic
	})
}
