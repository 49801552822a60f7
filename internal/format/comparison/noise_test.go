package comparison

import (
	"math"
	"math/rand/v2"
	"testing"

	"pgregory.net/rapid"

	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// repeats returns a file that measured one case once for each time.
func repeats(name string, times ...float64) runfile.File {
	var rows []result.Row
	for _, us := range times {
		rows = append(rows, row(1, us))
	}
	return file(name, rows...)
}

func TestOneCase(t *testing.T) {
	type times = []float64
	for name, c := range map[string]struct {
		before, after times
		tolerance     float64
		want          Verdict
	}{
		"single, within": {
			before: times{100}, after: times{110}, want: Same,
		},
		"single, past": {
			before: times{100}, after: times{112}, want: Slower,
		},
		"single, faster": {
			before: times{112}, after: times{100}, want: Faster,
		},
		"a wider tolerance": {
			before: times{100}, after: times{140}, tolerance: 0.3, want: Same,
		},
		"a narrower one": {
			before: times{100}, after: times{103}, tolerance: 0.02, want: Slower,
		},
		"two each": {
			before: times{100, 104}, after: times{200, 230}, want: Slower,
		},
		"within the baseline's": {
			before: times{100, 100, 101, 99, 150}, after: times{130}, want: Noisy,
		},
		"small and sure": {
			before: times{100, 101, 99, 100.5, 100}, after: times{107, 108, 106, 107.5, 107}, want: Slower,
		},
		"sure but trifling": {
			before: times{100, 100.1, 99.9, 100}, after: times{102, 102.1, 101.9, 102}, want: Same,
		},
		"large and unsure": {
			before: times{60, 100, 140, 180, 90}, after: times{70, 130, 150, 200, 95}, want: Noisy,
		},
		"with an outlier": {
			before: times{100, 101, 99, 102, 98}, after: times{130, 131, 129, 132, 9000}, want: Slower,
		},
		"only an outlier": {
			before: times{100, 101, 99, 102, 98}, after: times{100, 101, 99, 102, 9000}, want: Same,
		},
		"no noise at all": {
			before: times{100, 100, 100, 100}, after: times{200, 200, 200, 200}, want: Slower,
		},
	} {
		got := mustCompare(t, repeats("a", c.before...), repeats("b", c.after...), c.tolerance)
		if line := got.Lines[0]; line.Verdict != c.want {
			t.Errorf("%s: the verdict is %s, want %s: %+v", name, line.Verdict, c.want, line)
		}
		findings := kinds(got.Findings)
		if regressed := findings == "error regression"; regressed != (c.want == Slower) {
			t.Errorf("%s: the findings are %q, want a regression only if the case is slower", name, findings)
		}
	}
}

func TestIterationsShowTheNoiseOfASingleRun(t *testing.T) {
	sampled := func(us float64, samples ...float64) runfile.File {
		r := row(1, us)
		r.SamplesUS = samples
		return file("x", r)
	}

	before := sampled(100, 100, 101, 99, 100, 102, 98)
	for want, after := range map[Verdict]runfile.File{
		Slower: sampled(107, 107, 108, 106, 107, 109, 105),
		Noisy:  sampled(150, 100, 101, 99, 100, 102, 398),
	} {
		line := mustCompare(t, before, after, 0).Lines[0]
		if line.Verdict != want {
			t.Errorf("the verdict is %s, want %s", line.Verdict, want)
		}
		if !line.Tested {
			t.Errorf("the case that should be %s was not tested against its noise", want)
		}
	}
}

// Without the correction for the number of cases, nearly every such pair of runs would have one that seems slower.
func TestManyNoisyCasesSeldomFailAndASlowOneIsFound(t *testing.T) {
	const trials, sizes, cycles = 200, 60, 5
	random := rand.New(rand.NewPCG(1, 1))
	// noisy returns a sweep whose first size takes longer by the factor slowdown.
	noisy := func(noise, slowdown float64) runfile.File {
		var rows []result.Row
		for range cycles {
			for size := range sizes {
				us := 100 * math.Exp(noise*random.NormFloat64())
				if size == 0 {
					us *= slowdown
				}
				rows = append(rows, row(size+1, us))
			}
		}
		return file("x", rows...)
	}

	var falseAlarms, found int
	for range trials {
		unchanged := mustCompare(t, noisy(0.1, 1), noisy(0.1, 1), 0)
		if len(unchanged.With(Slower)) > 0 {
			falseAlarms++
		}
		slowed := mustCompare(t, noisy(0.03, 1), noisy(0.03, 1.25), 0)
		if slowed.Lines[0].Verdict == Slower {
			found++
		}
	}

	if falseAlarms > trials*5/100 {
		t.Errorf("%d of %d trials raised a false alarm, want at most 5%%", falseAlarms, trials)
	}
	if found < trials*95/100 {
		t.Errorf("%d of %d trials found the slow case, want at least 95%%", found, trials)
	}
}

func TestSwappingTheFilesSwapsTheVerdict(t *testing.T) {
	opposite := map[Verdict]Verdict{Same: Same, Noisy: Noisy, Slower: Faster, Faster: Slower}
	verdict := func(before, after runfile.File) Verdict { return mustCompare(t, before, after, 0).Lines[0].Verdict }
	times := rapid.SliceOfN(rapid.Float64Range(1, 1000), 1, 8)

	rapid.Check(t, func(t *rapid.T) {
		a := repeats("a", times.Draw(t, "a")...)
		b := repeats("b", times.Draw(t, "b")...)
		if there, back := verdict(a, b), verdict(b, a); back != opposite[there] {
			t.Errorf("the verdict is %s one way and %s the other, want %s", there, back, opposite[there])
		}
		if got := verdict(a, a); got != Same {
			t.Errorf("a file is %s beside itself, want %s", got, Same)
		}
	})
}
