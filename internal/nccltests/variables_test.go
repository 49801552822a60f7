package nccltests

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/plan"
)

// withVariables reads settings such as "SPLIT=MOD 2;DEVICE=1" into a plan for alltoallv.
func withVariables(settings string) (plan.Plan, Variables, error) {
	p := plan.Default()
	p.Collectives = []plan.Collective{plan.AllToAllV}
	v, err := ReadVariables(&p, func(name string) (string, bool) {
		for setting := range strings.SplitSeq(settings, ";") {
			if value, found := strings.CutPrefix(variablePrefix+setting, name+"="); found {
				return value, true
			}
		}
		return "", false
	})
	return p, v, err
}

func TestSplit(t *testing.T) {
	for settings, want := range map[string][]int{ // the groups of processes 1, 6 and 27
		"":                        {0, 0, 0},
		"SPLIT=":                  {0, 0, 0},
		"SPLIT=AND 0x7":           {1, 6, 3},
		"SPLIT=&0b11":             {1, 2, 3},
		"SPLIT=or 1":              {1, 7, 27},
		"SPLIT=Mod010":            {1, 6, 3},
		"SPLIT=/ 4 nodes":         {0, 1, 6},
		"SPLIT_MASK=10":           {0, 0, 16},
		"SPLIT_MASK=0XB":          {1, 2, 11},
		"SPLIT_MASK=;SPLIT=MOD 2": {0, 0, 0},
	} {
		p, v, err := withVariables(settings)
		if err != nil {
			t.Errorf("%s: %v", settings, err)
			continue
		}
		if got := []int{p.Split.Group(1), p.Split.Group(6), p.Split.Group(27)}; !slices.Equal(got, want) {
			t.Errorf("%s: the groups are %v, want %v", settings, got, want)
		}
		if v.Warnings != nil {
			t.Errorf("%s: got the warnings %q, want none", settings, v.Warnings)
		}
	}
}

func TestNumericVariables(t *testing.T) {
	for _, c := range []struct {
		settings  string
		device    int
		spread    float64
		variables Variables
	}{
		{
			settings: "DEVICE=3;MIN_BW=12.5 GB/s;" +
				"ALLTOALLV_SPREAD=-2;ALLTOALLV_MATRIX_SCALE=1e3;ALLTOALLV_PRINT_SUMMARY=1",
			device:    3,
			spread:    0,
			variables: Variables{MinBW: new(12.5), MatrixScale: 1000, PrintSummary: true},
		},
		{
			settings:  "DEVICE=-1;MIN_BW=-1;ALLTOALLV_SPREAD=7",
			device:    plan.ByLocalRank,
			spread:    1,
			variables: Variables{MatrixScale: 1},
		},
	} {
		p, v, err := withVariables(c.settings)
		if err != nil {
			t.Fatalf("%s: %v", c.settings, err)
		}
		if p.Devices.First != c.device {
			t.Errorf("%s: the first device is %d, want %d", c.settings, p.Devices.First, c.device)
		}
		if p.Traffic.Spread != c.spread {
			t.Errorf("%s: the spread is %g, want %g", c.settings, p.Traffic.Spread, c.spread)
		}
		if diff := cmp.Diff(c.variables, v); diff != "" {
			t.Errorf("%s (-want +got):\n%s", c.settings, diff)
		}
	}
}

func TestMeaninglessValuesAreReported(t *testing.T) {
	for _, setting := range []string{
		"SPLIT=XOR 1", "SPLIT=MOD", "SPLIT_MASK=z", "MIN_BW=fast", "DEVICE=gpu1", "ALLTOALLV_SPREAD=0,5",
	} {
		p, v, err := withVariables(setting)
		if err != nil {
			t.Errorf("%s: %v", setting, err)
			continue
		}

		name, _, _ := strings.Cut(setting, "=")
		if len(v.Warnings) != 1 || !strings.Contains(v.Warnings[0], name) {
			t.Errorf("%s: got the warnings %q, want one that names %s", setting, v.Warnings, name)
		}
		if p.Split != (plan.Split{}) {
			t.Errorf("%s: the split is %+v, want none", setting, p.Split)
		}
		if p.Traffic.Spread != 1 {
			t.Errorf("%s: the spread is %g, want the default of 1", setting, p.Traffic.Spread)
		}
	}
}

func TestImpossibleValuesAreRefused(t *testing.T) {
	for setting, want := range map[string]exit.Code{
		"SPLIT=MOD 0":                         exit.Usage,
		"SPLIT=/0":                            exit.Usage,
		"DEVICE=-2":                           exit.Usage,
		"ALLTOALLV_MATRIX_FILE=/no/such/file": exit.Internal,
	} {
		_, _, err := withVariables(setting)
		if got := exit.CodeOf(err); got != want {
			t.Errorf("%s: got exit code %d (%v), want %d", setting, got, err, want)
		}
	}
}
