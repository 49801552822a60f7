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

// tally counts the verdicts by their grade.
type tally [3]int

func (t tally) share(g grade) float64 { return float64(t[g]) / float64(t[right]+t[undecided]+t[wrong]) }

// simulate judges the jobs of one scenario, half from recordings and half from dumps.
func (s scenario) simulate(t *testing.T, random *rand.Rand, missing float64) (counts tally) {
	for i := range *jobs {
		config := s.draw(random)
		config.Source = []activity.Source{activity.Recorder, activity.FlightRecorder}[i%2]
		config.Missing = missing
		records, truth := simjob.Run(config)
		causes := Judge(records, Options{Stall: 10 * time.Second}).Causes
		g := gradeOf(causes, s.fault, truth)
		counts[g]++
		if g != right && *showMiss {
			t.Logf("grade %d of %+v\n\ttruth: %d, missing %v\n\t%s", g, config, truth.Culprit, truth.Missing,
				summaries(causes))
		}
	}
	return counts
}

// When the culprit leaves no file and others are lost too, the records often cannot tell them apart. So where files are
// lost, the target is held only for the faults whose culprit keeps its file.
func TestSimulatedJobsMeetTheTargets(t *testing.T) {
	for column, missing := range []float64{0, 0.01} {
		var all, held tally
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
				if missing == 0 || s.keepsItsEvidence() {
					held[g] += count
				}
			}
		}
		t.Logf("%2.0f%% of files lost: right, undecided and wrong are %v in all", 100*missing, all)
		if held.share(right) < 0.99 {
			t.Errorf("with %.0f%% of files lost, %v hangs were named, undecided and wrong; want 99%% named",
				100*missing, held)
		}
	}
}

// keepsItsEvidence is false where a lost file looks the same as the fault. A killed rank leaves no dump.
func (s scenario) keepsItsEvidence() bool {
	return !s.culpritMissing &&
		!slices.Contains([]simjob.Fault{simjob.Kill, simjob.KillInOperation, simjob.NeverFinishes}, s.fault)
}

func summaries(causes []result.Cause) []string {
	var all []string
	for _, cause := range causes {
		all = append(all, cause.Kind+": "+cause.Summary)
	}
	return all
}
