package hang

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/testutil/simjob"
)

var (
	jobs     = flag.Int("jobs", 25, "how many jobs to simulate for each fault and source")
	largest  = flag.Int("ranks", 128, "the most ranks of a simulated job")
	seed     = flag.Uint64("seed", 1, "the seed of the simulated jobs")
	showMiss = flag.Bool("misses", false, "show each wrong verdict")
)

// scenario is a row of the table in docs/explain.md.
type scenario struct {
	fault          simjob.Fault
	culpritMissing bool
}

var scenarios = []scenario{
	{fault: simjob.Healthy},
	{fault: simjob.Hang},
	{fault: simjob.Hang, culpritMissing: true},
	{fault: simjob.Kill},
	{fault: simjob.KillInOperation},
	{fault: simjob.WrongSize},
	{fault: simjob.WrongType},
	{fault: simjob.WrongCollective},
	{fault: simjob.SkipSend},
	{fault: simjob.SkipReceive},
	{fault: simjob.Cycle},
	{fault: simjob.NeverFinishes},
}

// draw gives a job whose size is even in its logarithm. Half of the jobs lose 1% of their files.
func (s scenario) draw(random *rand.Rand, source activity.Source) simjob.Config {
	config := simjob.Config{
		Seed:           random.Uint64(),
		Steps:          6,
		Fault:          s.fault,
		CulpritMissing: s.culpritMissing,
		Source:         source,
		RunsAhead:      random.IntN(2) == 0,
		Ring:           []int{0, 200}[random.IntN(2)],
		Missing:        []float64{0, 0.01}[random.IntN(2)],
	}
	if s.fault == simjob.Healthy {
		config.Ending = simjob.Ending(random.IntN(3))
	}
	for {
		ranks := 4 * math.Pow(float64(*largest)/4, random.Float64())
		if config.Layout = simjob.DrawLayout(random, int(math.Round(ranks))); config.Layout.Allows(s.fault) {
			return config
		}
	}
}

// grade is how a verdict compares with the truth.
type grade int

const (
	// right names the culprit and no other rank. For an operation that never ends, it names that and blames no one.
	right grade = iota
	// undecided names the culprit among others, or as one of the suspects.
	undecided
	wrong
)

func gradeOf(causes []result.Cause, fault simjob.Fault, truth simjob.Truth) grade {
	if fault == simjob.Healthy && len(causes) == 0 {
		return right
	}
	var named, suspects []int
	for _, cause := range causes {
		named = append(named, cause.Ranks...)
		suspects = append(suspects, cause.Suspects...)
	}
	switch {
	case fault == simjob.NeverFinishes && len(named) == 0 && slices.Contains(suspects, truth.Culprit):
		return right
	case fault != simjob.NeverFinishes && slices.Equal(named, []int{truth.Culprit}):
		return right
	case slices.Contains(named, truth.Culprit), len(named) == 0 && slices.Contains(suspects, truth.Culprit):
		return undecided
	}
	return wrong
}

func TestSimulatedJobsMeetTheTargets(t *testing.T) {
	var hangs, healthy [3]int
	for row, s := range scenarios {
		text := fmt.Sprintf("%-22s culprit's file lost: %-5v", s.fault, s.culpritMissing)
		for column, source := range []activity.Source{activity.Recorder, activity.FlightRecorder} {
			random := rand.New(rand.NewPCG(*seed, uint64(2*row+column)))
			var counts [3]int
			for range *jobs {
				config := s.draw(random, source)
				records, truth := simjob.Run(config)
				causes := Judge(records, Options{Stall: 10 * time.Second}).Causes
				g := gradeOf(causes, s.fault, truth)
				counts[g]++
				if s.fault == simjob.Healthy {
					healthy[g]++
				} else {
					hangs[g]++
				}
				if g != right && *showMiss {
					t.Logf("grade %d of %+v\n\ttruth: %d, missing %v\n\t%s", g, config, truth.Culprit, truth.Missing,
						summaries(causes))
				}
			}
			text += fmt.Sprintf("  %s: %v", source, counts)
		}
		t.Log(text)
	}

	share := func(counts [3]int) float64 {
		return float64(counts[right]) / float64(counts[right]+counts[undecided]+counts[wrong])
	}
	t.Logf("right, undecided and wrong: hangs %v, healthy jobs %v", hangs, healthy)
	if share(hangs) < 0.99 {
		t.Errorf("%.1f%% of the hangs were named, want 99%%", 100*share(hangs))
	}
	if share(healthy) <= 0.99 {
		t.Errorf("%.1f%% of the healthy jobs were accused, want under 1%%", 100-100*share(healthy))
	}
}

func summaries(causes []result.Cause) []string {
	var all []string
	for _, cause := range causes {
		all = append(all, cause.Kind+": "+cause.Summary)
	}
	return all
}
