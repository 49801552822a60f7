package nccltests

import (
	"slices"
	"strings"
	"testing"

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
		if got := []int{p.Split.Group(1), p.Split.Group(6), p.Split.Group(27)}; !slices.Equal(got, want) || v.Overlooked != nil || err != nil {
			t.Errorf("%s: got %v, %q, %v; want %v", settings, got, v.Overlooked, err, want)
		}
	}
}

func TestNumericVariables(t *testing.T) {
	p, v, err := withVariables("DEVICE=3;MIN_BW=12.5 GB/s;ALLTOALLV_SPREAD=-2;ALLTOALLV_MATRIX_SCALE=1e3;ALLTOALLV_PRINT_SUMMARY=1")
	if err != nil || p.Devices.First != 3 || *v.MinBW != 12.5 || p.Traffic.Spread != 0 || v.MatrixScale != 1000 || !v.PrintSummary {
		t.Errorf("got %+v, %+v, %v", p, v, err)
	}
	p, v, err = withVariables("DEVICE=-1;MIN_BW=-1;ALLTOALLV_SPREAD=7")
	if err != nil || p.Devices.First != plan.ByLocalRank || v.MinBW != nil || p.Traffic.Spread != 1 {
		t.Errorf("got %+v, %+v, %v", p, v, err)
	}
}

func TestMeaninglessValuesAreReported(t *testing.T) {
	for _, setting := range []string{"SPLIT=XOR 1", "SPLIT=MOD", "SPLIT_MASK=z", "MIN_BW=fast", "DEVICE=gpu1", "ALLTOALLV_SPREAD=0,5"} {
		name, _, _ := strings.Cut(setting, "=")
		p, v, err := withVariables(setting)
		if err != nil || len(v.Overlooked) != 1 || !strings.Contains(v.Overlooked[0], name) || p.Split != (plan.Split{}) || p.Traffic.Spread != 1 {
			t.Errorf("%s: got %q, %v", setting, v.Overlooked, err)
		}
	}
}

func TestImpossibleValuesAreRefused(t *testing.T) {
	for setting, want := range map[string]exit.Code{
		"SPLIT=MOD 0": exit.Usage, "SPLIT=/0": exit.Usage, "DEVICE=-2": exit.Usage, "ALLTOALLV_MATRIX_FILE=/no/such/file": exit.Internal,
	} {
		if _, _, err := withVariables(setting); exit.CodeOf(err) != want {
			t.Errorf("%s: got %v, want exit %d", setting, err, want)
		}
	}
}
