package hang

import (
	"flag"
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
	jobs     = flag.Int("jobs", 50, "how many jobs to simulate for each fault and share of lost files")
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

// draw gives a job whose size is even in its logarithm.
func (s scenario) draw(random *rand.Rand) simjob.Config {
	config := simjob.Config{
		Seed:           random.Uint64(),
		Steps:          6,
		Fault:          s.fault,
		CulpritMissing: s.culpritMissing,
		RunsAhead:      random.IntN(2) == 0,
		Ring:           []int{0, 200}[random.IntN(2)],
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
	// undecidable is a miss in which the records are also those of a job whose culprit the verdict names or suspects.
	undecidable
)

func gradeOf(causes []result.Cause, fault simjob.Fault, truth simjob.Truth) grade {
	causes = slices.DeleteFunc(slices.Clone(causes), func(c result.Cause) bool { return c.Severity != result.Error })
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

// isUndecidable simulates the job again, with the fault in a rank that the verdict points to.
func isUndecidable(causes []result.Cause, config simjob.Config, truth simjob.Truth) bool {
	if len(causes) != 1 || config.Fault == simjob.Healthy {
		return false
	}
	rivals := slices.DeleteFunc(slices.Concat(causes[0].Ranks, causes[0].Suspects), func(rank int) bool {
		return rank == truth.Culprit || !slices.Contains(truth.Missing, rank)
	})
	const mostTried = 2
	mimics := func(rival int) bool { return simjob.Mimics(config, rival) }
	return slices.ContainsFunc(rivals[:min(len(rivals), mostTried)], mimics)
}

// tally counts the verdicts by their grade.
type tally [undecidable + 1]int

// share leaves out the jobs that no judge can decide.
func (t tally) share(g grade) float64 { return float64(t[g]) / float64(t[right]+t[undecided]+t[wrong]) }

// simulate judges the jobs of one scenario, half from recordings and half from dumps.
func (s scenario) simulate(t *testing.T, random *rand.Rand, missing float64) (counts tally) {
	for i := range *jobs {
		config := s.draw(random)
		config.Source = []activity.Source{activity.Recorder, activity.FlightRecorder}[i%2]
		config.Trees = i%4 == 2
		config.Missing = missing
		records, truth := simjob.Run(config)
		causes := Judge(records, Options{Stall: 10 * time.Second}).Causes
		g := gradeOf(causes, s.fault, truth)
		if g != right && isUndecidable(causes, config, truth) {
			g = undecidable
		}
		counts[g]++
		if g != right && *showMiss {
			t.Logf("grade %d of %+v\n\ttruth: %d, missing %v\n\t%s", g, config, truth.Culprit, truth.Missing,
				summaries(causes))
		}
	}
	return counts
}

// Where files are lost, jobs with different culprits can leave the same records. The target is held for all the others.
func TestSimulatedJobsMeetTheTargets(t *testing.T) {
	for column, missing := range []float64{0, 0.01} {
		var all tally
		for row, s := range scenarios {
			counts := s.simulate(t, rand.New(rand.NewPCG(*seed, uint64(2*row+column))), missing)
			t.Logf("%2.0f%% of files lost, %-22q culprit's too: %-5v %v",
				100*missing, s.fault, s.culpritMissing, counts)
			if s.fault == simjob.Healthy {
				if counts.share(wrong) >= 0.01 {
					t.Errorf("%d healthy jobs were accused, want under 1%%", counts[wrong])
				}
				continue
			}
			for g, count := range counts {
				all[g] += count
			}
		}
		t.Logf("%2.0f%% of files lost: right, undecided, wrong and undecidable are %v in all", 100*missing, all)
		if all.share(right) < 0.99 {
			t.Errorf("with %.0f%% of files lost, want 99%% of the hangs that can be decided named", 100*missing)
		}
	}
}

func TestJobsWithDifferentCulpritsCanLeaveTheSameRecords(t *testing.T) {
	for name, c := range map[string]struct {
		config simjob.Config
		want   bool
	}{
		"a hang, and another member's file lost": {simjob.Config{Fault: simjob.Hang, CulpritMissing: true}, true},
		"an operation that never ends":           {simjob.Config{Fault: simjob.NeverFinishes}, true},
		"a hang whose rank keeps its file":       {simjob.Config{Fault: simjob.Hang}, false},
		"another size":                           {simjob.Config{Fault: simjob.WrongSize}, false},
	} {
		c.config.Layout, c.config.Missing = simjob.Layout{Data: 16}, 0.3
		_, truth := simjob.Run(c.config)
		rival := truth.Missing[slices.IndexFunc(truth.Missing, func(rank int) bool { return rank != truth.Culprit })]
		if got := simjob.Mimics(c.config, rival); got != c.want {
			t.Errorf("%s: that a fault of rank %d leaves the same records is %t, want %t", name, rival, got, c.want)
		}
	}
}

func TestARankThatSkipsASendIsNamedThoughItsPeersFileIsLost(t *testing.T) {
	for seed := range uint64(5) {
		layout := simjob.Layout{Data: 4, Pipeline: 3, GPipe: true}
		records, truth := simjob.Run(simjob.Config{Seed: seed, Layout: layout, Fault: simjob.SkipSend})
		records = slices.DeleteFunc(records, func(r *activity.Record) bool {
			return r.Rank != truth.Culprit && slices.Contains(truth.Members, r.Rank)
		})
		causes := Judge(records, Options{Stall: 10 * time.Second}).Causes
		if gradeOf(causes, simjob.SkipSend, truth) != right {
			t.Errorf("seed %d: got %q, want rank %d", seed, summaries(causes), truth.Culprit)
		}
	}
}

func summaries(causes []result.Cause) []string {
	var all []string
	for _, cause := range causes {
		all = append(all, cause.Kind+": "+cause.Summary)
	}
	return all
}
