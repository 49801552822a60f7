package pace

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/testutil/simjob"
)

var (
	simulatedRuns  = flag.Int("runs", 60, "the jobs to simulate for each row")
	simulatedRanks = flag.Int("ranks", 64, "the size of the largest simulated job")
	simulationSeed = flag.Uint64("seed", 1, "the seed of the simulation")
	showMisses     = flag.Bool("misses", false, "log each simulated job whose verdict is wrong")
)

const longerSteps = 28

// row is a kind of job, and how often its verdict must be right.
type row struct {
	name   string
	change func(*simjob.Config)
	// target is for the plain cases, or 0 where they are only reported. Under mostWrong of the jobs blame the innocent.
	target, mostWrong float64
}

func straggle(c *simjob.Config) { c.Fault = simjob.Straggler }

func dumpWithTiming(c *simjob.Config) {
	c.Source = activity.FlightRecorder
	c.Timing = true
}

func slowHost(c *simjob.Config) { c.Fault = simjob.SlowTransfer }

func both(first, second func(*simjob.Config)) func(*simjob.Config) {
	return func(c *simjob.Config) {
		first(c)
		second(c)
	}
}

func rows() []row {
	midway := func(c *simjob.Config) {
		c.Midway = true
		c.Steps = 16
	}
	imbalance := func(c *simjob.Config) { c.Imbalance = 0.2 }
	// A watch sends 2,048 operations of each rank, and the recorder keeps four times as many.
	longer := func(c *simjob.Config) {
		c.Steps = longerSteps
		c.Ring = 2048
	}
	trees := func(c *simjob.Config) { c.Trees = true }
	return []row{
		{name: "straggler", change: straggle, target: 0.95, mostWrong: 0.01},
		{name: "straggler in 28 steps", change: both(straggle, longer), target: 0.95, mostWrong: 0.01},
		{name: "straggler from midway", change: both(straggle, midway), mostWrong: 0.02},
		{name: "straggler among trees", change: both(straggle, trees), mostWrong: 0.02},
		{name: "straggler in dumps", change: both(straggle, dumpWithTiming), mostWrong: 0.02},
		{name: "straggler with no file", change: both(straggle, func(c *simjob.Config) { c.CulpritMissing = true }),
			mostWrong: 0.02},
		{name: "slow host", change: slowHost, mostWrong: 0.02},
		{name: "slow host from midway", change: both(slowHost, midway), mostWrong: 0.02},
		{name: "healthy", change: func(*simjob.Config) {}, target: 0.99, mostWrong: 0.01},
		{name: "healthy in 28 steps", change: longer, target: 0.99, mostWrong: 0.01},
		{name: "healthy and imbalanced", change: imbalance, mostWrong: 0.02},
		{name: "healthy among trees", change: trees, target: 0.99, mostWrong: 0.01},
		{name: "healthy in dumps", change: dumpWithTiming, target: 0.99, mostWrong: 0.01},
	}
}

// draw gives a run's job. The sizes of the runs are spread evenly on a log scale.
func (r row) draw(run int) simjob.Config {
	random := rand.New(rand.NewPCG(uint64(run), *simulationSeed))
	config := simjob.Config{
		Seed:      random.Uint64(),
		RunsAhead: random.IntN(3) == 0,
		Pauses:    random.IntN(2) == 0,
		Ending:    simjob.Ending(random.IntN(3)),
		Missing:   []float64{0, 0.01, 0.05}[random.IntN(3)],
		Ring:      []int{0, 256}[random.IntN(2)],
	}
	r.change(&config)
	least := 2.0
	if config.Fault == simjob.SlowTransfer {
		least = 18
	}
	progress := float64(run) / float64(max(1, *simulatedRuns-1))
	config.Layout = simjob.DrawLayout(random, int(math.Round(least*math.Pow(float64(*simulatedRanks)/least, progress))))
	return config
}

// score counts jobs, and those of them whose verdict is right.
type score struct{ cases, right int }

func (s *score) add(isRight bool) {
	s.cases++
	if isRight {
		s.right++
	}
}

func (s score) String() string {
	return fmt.Sprintf("%d of %d (%.1f%%)", s.right, s.cases, 100*float64(s.right)/float64(max(s.cases, 1)))
}

// tally says how the judge did over many jobs.
type tally struct {
	// costly leaves out the faults that lengthen the step by under 2%, as when a pipeline's idle time takes them up.
	// plain also leaves out the stragglers that isObscured picks.
	all, costly, plain score
	wrong, hosts       int
	// stepErrors and lostErrors are those of each straggler that was named, as shares of the true step.
	stepErrors, lostErrors []float64
}

// isObscured reports whether a straggler has no replica, as in a bare pipeline, or is late too seldom for the record.
// One that pauses while its host runs ahead is late in only one step of four.
func isObscured(c simjob.Config) bool {
	isSeldomLate := c.Pauses && c.RunsAhead && c.Steps < longerSteps
	return c.Fault == simjob.Straggler && (c.Layout.Ranks() == c.Layout.Pipeline || isSeldomLate)
}

// blamesInnocent reports whether a cause names a rank or a host, or in a healthy job anything, that is not at fault.
func blamesInnocent(cause result.Cause, config simjob.Config, truth simjob.Truth) bool {
	if cause.Kind == Straggler {
		isCulprit := config.Fault == simjob.Straggler && slices.Equal(cause.Ranks, []int{truth.Culprit})
		return !isCulprit || cause.Parts != nil
	}
	if cause.Parts != nil {
		return config.Fault != simjob.SlowTransfer || cause.Parts[0].Name != truth.Host
	}
	// A slow transfer that blames no one is a fair account of a straggler that left no record.
	return config.Fault != simjob.SlowTransfer && !config.CulpritMissing
}

func (t *tally) add(config simjob.Config, truth simjob.Truth, causes []result.Cause) (isMiss bool) {
	isWrong := slices.ContainsFunc(causes, func(c result.Cause) bool { return blamesInnocent(c, config, truth) })
	wanted := map[simjob.Fault]string{simjob.Straggler: Straggler, simjob.SlowTransfer: SlowTransfer}[config.Fault]
	isRight := !isWrong && (wanted == "" || len(causes) == 1 && causes[0].Kind == wanted)
	isCostly := wanted == "" || truth.Lost >= truth.Step/50
	t.all.add(isRight)
	if isCostly {
		t.costly.add(isRight)
	}
	if isCostly && !isObscured(config) {
		t.plain.add(isRight)
	}

	switch {
	case isWrong:
		t.wrong++
	case isRight && wanted == SlowTransfer && causes[0].Parts != nil:
		t.hosts++
	case isRight && wanted == Straggler:
		step := (truth.Step + truth.Lost).Seconds()
		t.stepErrors = append(t.stepErrors, math.Abs(causes[0].StepSeconds-step)/step)
		t.lostErrors = append(t.lostErrors, math.Abs(causes[0].LostSeconds-truth.Lost.Seconds())/step)
	}
	return isWrong || isCostly && !isRight
}

func (t *tally) String() string {
	text := fmt.Sprintf("all %v, costly %v, plain %v; %d blame the innocent", t.all, t.costly, t.plain, t.wrong)
	if t.hosts > 0 {
		text += fmt.Sprintf("; %d name the host", t.hosts)
	}
	if t.stepErrors != nil {
		text += fmt.Sprintf("; median and 95th percentile of the error: step %.1f%% and %.1f%%, loss %.1f%% and %.1f%%",
			100*quantile(t.stepErrors, 0.5), 100*quantile(t.stepErrors, 0.95),
			100*quantile(t.lostErrors, 0.5), 100*quantile(t.lostErrors, 0.95))
	}
	return text
}

func TestSimulatedJobs(t *testing.T) {
	for _, r := range rows() {
		t.Run(r.name, func(t *testing.T) {
			var all tally
			for run := range *simulatedRuns {
				config := r.draw(run)
				records, truth := simjob.Run(config)
				causes, notes := causesAndNotes(records)
				if isMiss := all.add(config, truth, causes); isMiss && *showMisses {
					t.Logf("run %d: %+v\nrank %d on %s costs %v of %v\n%v %q",
						run, config, truth.Culprit, truth.Host, truth.Lost, truth.Step, summaries(causes), notes)
				}
			}
			t.Log(&all)
			if float64(all.plain.right) < r.target*float64(all.plain.cases) {
				t.Errorf("under %.0f%% of the plain cases are right", 100*r.target)
			}
			if float64(all.wrong) >= r.mostWrong*float64(*simulatedRuns) {
				t.Errorf("%.0f%% or more blame the innocent", 100*r.mostWrong)
			}
		})
	}
}

func summaries(causes []result.Cause) (lines []string) {
	for _, cause := range causes {
		lines = append(lines, cause.Summary)
	}
	return lines
}
