package judge

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
)

const simulatedRails = 8

// noisyFleet makes a fleet whose bad hosts run at 0.75 of full speed, on all rails or on one, and names those hosts.
// Every measurement of every stage has 3% noise, and with the probability hiccups it takes twice as long.
func noisyFleet(random *rand.Rand, hosts, bad int, hiccups float64) (f fleet, isBad map[string]bool) {
	isBad = map[string]bool{}
	isSlowRank := make([]bool, hosts*simulatedRails)
	for _, host := range random.Perm(hosts)[:bad] {
		isBad[hostName(host)] = true
		onAllRails := random.IntN(2) == 0
		slowRail := random.IntN(simulatedRails)
		for rail := range simulatedRails {
			isSlowRank[host*simulatedRails+rail] = onAllRails || rail == slowRail
		}
	}

	speed := func(trial Trial) float64 {
		share := 1 + 0.03*random.NormFloat64()
		if trial.Stage == onRail && (isSlowRank[trial.Ranks[0]] || isSlowRank[trial.Ranks[1]]) {
			share *= 0.75
		}
		if random.Float64() < hiccups {
			share /= 2
		}
		return share
	}
	return fleet{hosts: hosts, rails: simulatedRails, speed: speed}, isBad
}

// simulationTotals say how well the judge did over many fleets.
type simulationTotals struct {
	badHosts           int
	badHostsNamed      int
	runsBlamingHealthy int
	mostRounds         int
}

// simulate checks fleets whose sizes are spread evenly on a log scale, from 8 hosts to mostHosts, and holds the judge
// to its targets. A quarter of the fleets are healthy; the rest have from one bad host to 5%.
func simulate(t testing.TB, runs, mostHosts int, hiccups float64) simulationTotals {
	var totals simulationTotals
	for run := range runs {
		random := rand.New(rand.NewPCG(uint64(run), 1))
		progress := float64(run) / float64(runs-1)
		hosts := int(math.Round(8 * math.Pow(float64(mostHosts)/8, progress)))
		bad := 0
		if run%4 != 0 {
			bad = 1 + random.IntN(max(hosts/20, 1))
		}

		f, isBad := noisyFleet(random, hosts, bad, hiccups)
		totals.add(f.check(t, Options{Tolerance: 0.15, GPUs: true}), isBad)
	}

	if totals.badHostsNamed*100 < totals.badHosts*99 {
		t.Errorf("named %d of %d bad hosts, want 99%%", totals.badHostsNamed, totals.badHosts)
	}
	if totals.runsBlamingHealthy*100 >= runs {
		t.Errorf("blamed a healthy host in %d of %d runs, want under 1%%", totals.runsBlamingHealthy, runs)
	}
	if totals.mostRounds > 6 {
		t.Errorf("a rail took %d rounds, want at most 6", totals.mostRounds)
	}
	return totals
}

func (s *simulationTotals) add(verdict *Verdict, isBad map[string]bool) {
	blamed := blamedHosts(verdict)
	rightlyBlamed := 0
	for _, name := range blamed {
		if isBad[name] {
			rightlyBlamed++
		}
	}

	s.badHosts += len(isBad)
	s.badHostsNamed += rightlyBlamed
	s.mostRounds = max(s.mostRounds, mostRounds(verdict))
	if rightlyBlamed < len(blamed) {
		s.runsBlamingHealthy++
	}
}

func TestSimulatedFleetsMeetTheTargets(t *testing.T) {
	t.Logf("small: %+v", simulate(t, 200, 128, 0.02))
	t.Logf("up to 4,096 hosts: %+v", simulate(t, 6, 4096, 0.02))
}

func BenchmarkSimulation(b *testing.B) {
	for _, hiccups := range []float64{0.02, 0.05} {
		b.Run(fmt.Sprintf("hiccups=%g", hiccups), func(b *testing.B) {
			var totals simulationTotals
			for b.Loop() {
				totals = simulate(b, 1000, 4096, hiccups)
			}
			b.ReportMetric(float64(totals.badHosts), "bad-hosts")
			b.ReportMetric(float64(totals.badHostsNamed), "named")
			b.ReportMetric(float64(totals.runsBlamingHealthy), "runs-accusing-healthy")
			b.ReportMetric(float64(totals.mostRounds), "most-rounds")
		})
	}
}

// The time includes making up the measurements.
func BenchmarkPlanAndJudge4096Hosts(b *testing.B) {
	f, _ := noisyFleet(rand.New(rand.NewPCG(1, 1)), 4096, 204, 0.02)
	for b.Loop() {
		blamedHosts(f.check(b, Options{Tolerance: 0.15, GPUs: true}))
	}
}
