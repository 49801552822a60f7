package history_test

import (
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ncclrun/ncclrun/internal/format/history"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/testutil/nightly"
)

var (
	fleets  = flag.Int("fleets", 0, "how many fleets of 128 hosts TestSimulated makes; with 0, one small one")
	reports = flag.Int("reports", 5, "how many reports TestHealthyFleets draws for each kind of noise")
	hosts   = flag.Int("hosts", 16, "the hosts of TestHealthyFleets")
	only    = flag.String("noise", "", "the one kind of noise that TestHealthyFleets draws")
	seed    = flag.Uint64("seed", 1, "the seed of the simulations")
)

var failingStages = []string{
	result.StageRail, result.StageMemory, result.StageHostCopy, result.StageHost, result.StageGPUPairs,
	result.StageProducts + "bf16", result.StageLoad,
}

// TestSimulated measures the target. Every score has 3% noise. After 30 steady nights, some parts lose 8% evenly over
// 30 more, each in only one stage, and the last night is judged. A part counts only if a finding names it and its host.
func TestSimulated(t *testing.T) {
	size, count := 128, *fleets
	if count == 0 {
		size, count = 32, 1
	}

	named, failing, accusing := map[string]int{}, map[string]int{}, 0
	for run := range count {
		fleet := nightly.Fleet{Hosts: size, GPUs: 8, Noise: 0.03, Seed: *seed<<32 + uint64(run), Brief: true}
		random := rand.New(rand.NewPCG(fleet.Seed, 0))
		var sites []nightly.Site
		for i, host := range random.Perm(size)[:len(failingStages)] {
			site := nightly.Site{Stage: failingStages[i], Host: host}
			if site.Stage != result.StageHost {
				site.Index = random.IntN(fleet.GPUs)
			}
			sites = append(sites, site)
		}
		fleet.Effects = []nightly.Effect{
			nightly.Decline(30, 30, 0.08, func(at nightly.Site) bool { return slices.Contains(sites, at) }),
		}

		h := build(nights(fleet, 60)...)
		judged := history.Judge(h, 59, history.Options{})
		culprits := culpritsOf(judged)
		for _, site := range sites {
			failing[site.Stage]++
			if i := slices.Index(culprits, nameOf(site)); i >= 0 {
				named[site.Stage]++
				culprits = slices.Delete(culprits, i, i+1)
			}
		}
		if len(culprits) > 0 {
			accusing++
			t.Logf("fleet %d: wrongly named %v", run, culprits)
		}
	}

	allNamed, all := 0, 0
	for _, stage := range failingStages {
		t.Logf("%s: named %d of %d", stage, named[stage], failing[stage])
		allNamed += named[stage]
		all += failing[stage]
	}
	t.Logf("named %d of %d parts; %d of %d reports named a healthy one", allNamed, all, accusing, count)
	if float64(allNamed) < 0.95*float64(all) {
		t.Errorf("under 95%% of the failing parts were named")
	}
	if accusing > 0 && 100*accusing >= count {
		t.Errorf("1%% of the reports or more named a healthy part")
	}
}

// noises give, for one series, a function that draws each night's error.
var noises = []struct {
	name string
	of   func(*rand.Rand) func() float64
}{
	{"normal", func(r *rand.Rand) func() float64 {
		return func() float64 { return 0.03 * r.NormFloat64() }
	}},
	{"uneven", func(r *rand.Rand) func() float64 {
		deviation := 0.02 + 0.02*r.Float64()
		return func() float64 { return deviation * r.NormFloat64() }
	}},
	{"outliers", func(r *rand.Rand) func() float64 {
		return func() float64 {
			if r.IntN(200) == 0 {
				return -0.06 - 0.08*r.Float64()
			}
			return 0.01 * r.NormFloat64()
		}
	}},
	{"wandering", func(r *rand.Rand) func() float64 {
		last := 0.02 * r.NormFloat64()
		return func() float64 {
			last = 0.5*last + 0.02*math.Sqrt(0.75)*r.NormFloat64()
			return last
		}
	}},
}

// TestHealthyFleets counts the reports with any error. Whole reports are too slow to make by the thousand, so it draws
// the figures of one history again and again.
func TestHealthyFleets(t *testing.T) {
	fleet := nightly.Fleet{Hosts: *hosts, GPUs: 8, Brief: true}
	h := build(nights(fleet, 60)...)
	for i, noise := range noises {
		if *only != "" && *only != noise.name {
			continue
		}
		random := rand.New(rand.NewPCG(*seed, uint64(i)))
		failed := 0
		for range *reports {
			for _, series := range h.Series {
				next := noise.of(random)
				for night := range series.Points {
					series.Points[night].Value = float32(100 * (1 + next()))
				}
			}
			if found := errorsOf(history.Judge(h, 59, history.Options{})); len(found) > 0 {
				failed++
				t.Logf("%s: %s", noise.name, found[0].Message)
			}
		}
		t.Logf("%s noise: %d of %d reports had an error", noise.name, failed, *reports)
		if failed > 0 && 100*failed >= *reports {
			t.Errorf("%s noise: 1%% of the reports or more had an error", noise.name)
		}
	}
}
