package gpujudge

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

const h100 = "NVIDIA H100 80GB HBM3"

// fleetOf makes a judge of hosts n0, n1 and so on, whose ranks are numbered host by host.
func fleetOf(hosts, gpus int, model string) *Judge {
	j := &Judge{Parts: map[int]result.Part{}, Tolerance: 0.15}
	for rank := range hosts * gpus {
		device := result.Device{GPUIndex: rank % gpus, GPUName: model, GPUUUID: fmt.Sprint("GPU-", rank)}
		j.Ranks = append(j.Ranks, result.Rank{Rank: rank, Host: fmt.Sprint("n", rank/gpus), Device: device})
		j.Parts[rank] = result.GPUPart(j.Ranks[rank], result.GPUPlace{Serial: fmt.Sprint("S", rank)})
	}
	return j
}

// change alters the reading of a healthy GPU. Tries count from 0.
type change func(rank, try int, r *Reading)

func (j *Judge) readings(ranks []int, try int, alter change) map[int]Reading {
	readings := map[int]Reading{}
	for _, rank := range ranks {
		reading := Reading{Library: "13.0", Rates: []float32{640, 670, 694}, Digest: 1, Bytes: 1 << 30}
		alter(rank, try, &reading)
		readings[rank] = reading
	}
	return readings
}

func (j *Judge) all() (ranks []int) {
	for rank := range j.Ranks {
		ranks = append(ranks, rank)
	}
	return ranks
}

func (j *Judge) multiply(elementType string, alter change) {
	try := -1
	_ = j.Products(elementType, j.all(), func(ranks []int) (map[int]Reading, error) { // It gives no error.
		try++
		return j.readings(ranks, try, alter), nil
	})
}

// verdict gives each finding as its severity, kind and ranks.
func (j *Judge) verdict() (lines []string) {
	for _, f := range j.Findings() {
		lines = append(lines, fmt.Sprint(f.Severity, " ", f.Kind, " ", f.Ranks))
	}
	return lines
}

func on(alter func(*Reading), ranks ...int) change {
	return func(rank, _ int, r *Reading) {
		if ranks == nil || slices.Contains(ranks, rank) {
			alter(r)
		}
	}
}

func at(rate float32) func(*Reading) { return func(r *Reading) { r.Rates = []float32{rate} } }
func wrong(r *Reading)               { r.Wrong = 1 }
func otherDigest(r *Reading)         { r.Digest = 2 }
func healthy(int, int, *Reading)     {}

func TestProducts(t *testing.T) {
	ownDigest := func(rank, _ int, r *Reading) { r.Digest = uint64(rank) }
	for _, c := range []struct {
		name        string
		hosts, gpus int
		model       string
		alter       change
		want        string
	}{
		{"healthy", 3, 8, h100, healthy, ""},
		{"a slow GPU", 3, 8, h100, on(at(520), 9), "error slow_gpu [9]"},
		{"most are slow", 1, 8, "other", on(at(300), 0, 1, 2, 3, 4), "error slow_gpu [0 1 2 3 4]"},
		{"one host is fast", 3, 8, "other", on(at(900), 0, 1, 2, 3, 4, 5, 6, 7), ""},
		{"slow only once", 1, 8, h100, func(rank, try int, r *Reading) {
			if rank == 2 && try == 0 {
				at(100)(r)
			}
		}, ""},
		{"slow with an older library", 1, 4, "other", on(func(r *Reading) {
			r.Library = "11.8"
			at(400)(r)
		}, 1), ""},

		{"a lone GPU under half of its data sheet", 1, 1, h100, on(at(490)), "error slow_gpu [0]"},
		{"a lone GPU under what is published", 1, 1, h100, on(at(535)), "warning below_expected [0]"},
		{"an unknown card", 1, 1, "NVIDIA H100 80GB HBM3 MIG 1g.10gb", on(at(90)), ""},
		{"every GPU of one host", 1, 2, h100, on(at(200)), "error slow_gpu [0 1]"},
		{"every GPU of all hosts", 3, 2, h100, on(at(200)), "error slow_fleet []"},

		{"a wrong product", 1, 1, h100, on(wrong), "error wrong_product [0]"},
		{"wrong everywhere", 1, 8, h100, on(wrong), "error wrong_product []"},
		{"not repeatable", 1, 2, h100, on(func(r *Reading) { r.Unrepeatable = 1 }, 1), "error wrong_product [1]"},
		{"wrong in a retest", 1, 3, "other", func(rank, try int, r *Reading) {
			if rank == 1 && try == 0 {
				at(100)(r)
			} else if try > 0 {
				wrong(r)
			}
		}, "error wrong_product [1]"},
		{"one differs from two", 3, 1, h100, on(otherDigest, 0), "error wrong_product [0]"},
		{"two of one host differ", 1, 2, h100, on(otherDigest, 0), "error wrong_product [0 1]"},
		{"two of two hosts differ", 2, 1, h100, on(otherDigest, 0), "error wrong_product []"},
		{"two sets that each agree", 3, 2, h100, on(otherDigest, 0, 1), "warning products_differ []"},
		{"none agree", 1, 8, h100, ownDigest, "warning products_differ []"},
		{"another algorithm", 1, 8, h100, on(func(r *Reading) {
			r.Variant = "other"
			otherDigest(r)
		}, 3), ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			j := fleetOf(c.hosts, c.gpus, c.model)
			j.multiply("bf16", c.alter)
			if got := strings.Join(j.verdict(), "; "); got != c.want {
				t.Errorf("got %q, want %q:\n%+v", got, c.want, j.Findings())
			}
		})
	}
}

func TestAScoreThatIsHeldToNothingIsUnjudged(t *testing.T) {
	for model, want := range map[string]result.Grade{h100: result.Good, "other": result.Unjudged} {
		j := fleetOf(1, 1, model)
		j.multiply("bf16", healthy)
		if got := j.Stages[0].Scores[0].Grade; got != want {
			t.Errorf("a lone %s is %s, want %s", model, got, want)
		}
	}
}

func TestAGPUThatIsSlowInEveryTypeIsNamedOnceWithItsSerial(t *testing.T) {
	j := fleetOf(1, 4, h100)
	for _, elementType := range []string{"bf16", "fp16", "fp64"} {
		j.multiply(elementType, on(at(200), 2))
	}
	findings := j.Findings()
	if len(findings) != 1 || strings.Contains(findings[0].Message, "fp") || findings[0].Parts[0].Serial != "S2" {
		t.Errorf("got %+v", findings)
	}
	if got := j.Stages[2].Scores[2]; got.Grade != result.Slow || got.Tries != maxTries {
		t.Errorf("its last score is %+v", got)
	}
}

func TestABaselineFindsGPUsThatAllBecameSlow(t *testing.T) {
	for rate, want := range map[float32][]string{600: nil, 500: {"error slow_fleet []"}} {
		j := fleetOf(2, 2, "other")
		j.Baseline = []result.GPUStage{{Name: "product_fp8", Median: 670}}
		j.multiply("fp8", on(at(rate)))
		if diff := cmp.Diff(want, j.verdict()); diff != "" {
			t.Errorf("at %v: %s", rate, diff)
		}
	}
}

func TestTheDataSheetAllowsForPower(t *testing.T) {
	for _, c := range []struct {
		model         string
		rate          float32
		lowPowerLimit bool
		want          result.Grade
	}{
		{model: "NVIDIA GB200", rate: 0.92 * 1301, want: result.Good}, // a published rate, at the low end of its swing
		{model: "NVIDIA GB200", rate: 617, want: result.Slow},
		{model: "NVIDIA GB200", rate: 617, lowPowerLimit: true, want: result.Unjudged},
		{model: h100, rate: 480, want: result.Slow},
	} {
		j := fleetOf(1, 1, c.model)
		reading := Reading{Rates: []float32{c.rate}, LowPowerLimit: c.lowPowerLimit}
		j.multiply("fp16", on(func(r *Reading) { *r = reading }))
		if got := j.Stages[0].Scores[0].Grade; got != c.want || (j.verdict() != nil) != got.IsFault() {
			t.Errorf("%+v is %s, with the findings %q", c, got, j.verdict())
		}
	}
}

func TestALoneGPUIsHeldToOurOwnFiguresOnlyWhereTheMethodIsTheSame(t *testing.T) {
	for _, c := range []struct {
		elementType, library string
		rate                 float32
		lowPowerLimit        bool
		want                 result.Grade
	}{
		{elementType: "fp8", library: "13.1.0", rate: 1160, want: result.Good}, // the low end of a healthy swing
		{elementType: "fp8", library: "13.1.0", rate: 800, want: result.Slow},
		{elementType: "fp8", library: "12.8.4", rate: 800, want: result.Unjudged},
		{elementType: "fp8", library: "13.1.0", rate: 800, lowPowerLimit: true, want: result.Unjudged},
		{elementType: "fp32", library: "13.1.0", rate: 36, want: result.Unjudged}, // at a clock of 1,410 MHz
	} {
		j := fleetOf(1, 1, h100)
		reading := Reading{Library: c.library, Rates: []float32{c.rate}, LowPowerLimit: c.lowPowerLimit}
		j.multiply(c.elementType, on(func(r *Reading) { *r = reading }))
		got := j.Stages[0].Scores[0].Grade
		if got != c.want || strings.Contains(fmt.Sprint(j.Findings()), "a healthy one reaches") != got.IsFault() {
			t.Errorf("%+v is %s, with the findings %+v", c, got, j.Findings())
		}
	}
}

func TestWhatIsUncheckedGetsANoteAndNoScore(t *testing.T) {
	j := fleetOf(2, 2, h100)
	j.multiply("bf16", on(func(r *Reading) { *r = Reading{Unchecked: "no cuBLAS", NoLibrary: true} }, 2, 3))
	if len(j.Stages[0].Scores) != 2 || j.verdict() != nil || !strings.Contains(j.Notes[0], "2 GPUs of n1") {
		t.Errorf("got %+v, %q and %q", j.Stages, j.verdict(), j.Notes)
	}
}

func TestMemory(t *testing.T) {
	j := fleetOf(1, 4, h100)
	j.Memory(j.readings(j.all(), 0, on(wrong, 3)))
	if got := j.verdict(); !slices.Equal(got, []string{"error bad_memory [3]"}) {
		t.Errorf("got %q", got)
	}
}

func TestLoad(t *testing.T) {
	loaded := func(rate float32, reason string) func(*Reading) {
		return func(r *Reading) {
			at(rate)(r)
			r.Conditions = &result.Conditions{Throttling: []string{reason}}
		}
	}
	for _, c := range []struct {
		alter func(*Reading)
		want  string
	}{
		{loaded(540, "power cap"), ""},
		{loaded(660, "heat"), "warning throttled [1]"},
		{loaded(540, "heat"), "error slow_gpu [1]"},
		{loaded(450, "power cap"), "error slow_gpu [1]"},
		{wrong, "error wrong_product [1]"},
		{func(r *Reading) { r.Rates = nil }, ""},
	} {
		j := fleetOf(1, 4, h100)
		j.Load(j.readings(j.all(), 0, on(c.alter, 1)))
		if got := strings.Join(j.verdict(), "; "); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

// Each sample of a card is within 4% of its own rate, and healthy cards are within 3% of their model's.
func TestOnlyTheFaultyGPUsOfANoisyFleetAreBlamed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		j := fleetOf(rapid.IntRange(1, 12).Draw(t, "hosts"), 8, h100)
		faulty := rapid.SliceOfNDistinct(rapid.SampledFrom(j.all()), 0, 3, rapid.ID).Draw(t, "faulty")
		own := rapid.SliceOfN(rapid.Float32Range(650, 690), len(j.Ranks), len(j.Ranks)).Draw(t, "rates")
		j.multiply("bf16", func(rank, _ int, r *Reading) {
			rate := own[rank] * rapid.Float32Range(0.96, 1.04).Draw(t, "swing")
			switch at := slices.Index(faulty, rank); {
			case at == 0:
				r.Digest = 7
			case at > 0:
				rate *= 0.7
			}
			r.Rates = []float32{rate}
		})

		var blamed []int
		for _, f := range j.Findings() {
			blamed = append(blamed, f.Ranks...)
		}
		slices.Sort(blamed)
		slices.Sort(faulty)
		if !slices.Equal(blamed, faulty) {
			t.Fatalf("blamed %v, want %v: %+v", blamed, faulty, j.Findings())
		}
	})
}
