package judge

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

const simulatedRails = 8

// noisyFleet has bad hosts at 0.75 of full speed, on all rails or one. Every measurement of every stage has 3% noise,
// and with probability hiccups takes twice as long.
func noisyFleet(random *rand.Rand, hosts, bad int, hiccups float64) (fleet, map[string]bool) {
	names, slow := map[string]bool{}, make([]bool, hosts*simulatedRails)
	for _, host := range random.Perm(hosts)[:bad] {
		names[hostName(host)] = true
		allRails, one := random.IntN(2) == 0, random.IntN(simulatedRails)
		for rail := range simulatedRails {
			slow[host*simulatedRails+rail] = allRails || rail == one
		}
	}
	return fleet{hosts, simulatedRails, func(trial Trial) float64 {
		speed := 1 + 0.03*random.NormFloat64()
		if trial.Stage == result.StageRail && (slow[trial.Ranks[0]] || slow[trial.Ranks[1]]) {
			speed *= 0.75
		}
		if random.Float64() < hiccups {
			speed /= 2
		}
		return speed
	}}, names
}

type tally struct{ runs, bad, named, falseRuns, rounds int }

// simulate draws sizes evenly on a log scale. A quarter of the fleets are healthy; the rest have from one bad host to 5%.
func simulate(t testing.TB, runs, mostHosts int, hiccups float64) tally {
	sum := tally{runs: runs}
	for run := range runs {
		random := rand.New(rand.NewPCG(uint64(run), 1))
		hosts, bad := int(math.Round(8*math.Pow(float64(mostHosts)/8, float64(run)/float64(runs-1)))), 0
		if run%4 != 0 {
			bad = 1 + random.IntN(max(hosts/20, 1))
		}
		f, isBad := noisyFleet(random, hosts, bad, hiccups)
		verdict := f.check(t, Options{Tolerance: 0.15, GPUs: true})
		names, named := accused(verdict), 0
		for _, name := range names {
			if isBad[name] {
				named++
			}
		}
		if named < len(names) {
			sum.falseRuns++
		}
		sum.bad, sum.named, sum.rounds = sum.bad+bad, sum.named+named, max(sum.rounds, mostRounds(verdict))
	}
	if sum.named*100 < sum.bad*99 || sum.falseRuns*100 >= sum.runs || sum.rounds > 6 {
		t.Errorf("want 99%% of bad hosts named, a healthy one accused in under 1%% of runs, and at most 6 rounds; got %+v", sum)
	}
	return sum
}

func TestSimulatedFleetsMeetTheTargets(t *testing.T) {
	t.Logf("small: %+v", simulate(t, 200, 128, 0.02))
	t.Logf("up to 4,096 hosts: %+v", simulate(t, 6, 4096, 0.02))
}

func BenchmarkSimulation(b *testing.B) {
	for _, hiccups := range []float64{0.02, 0.05} {
		b.Run(fmt.Sprintf("hiccups=%g", hiccups), func(b *testing.B) {
			var sum tally
			for b.Loop() {
				sum = simulate(b, 1000, 4096, hiccups)
			}
			b.ReportMetric(float64(sum.bad), "bad-hosts")
			b.ReportMetric(float64(sum.named), "named")
			b.ReportMetric(float64(sum.falseRuns), "runs-accusing-healthy")
			b.ReportMetric(float64(sum.rounds), "most-rounds")
		})
	}
}

// The time includes making up the measurements.
func BenchmarkPlanAndJudge4096Hosts(b *testing.B) {
	f, _ := noisyFleet(rand.New(rand.NewPCG(1, 1)), 4096, 204, 0.02)
	for b.Loop() {
		accused(f.check(b, Options{Tolerance: 0.15, GPUs: true}))
	}
}
