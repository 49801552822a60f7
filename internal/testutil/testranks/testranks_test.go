package testranks

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

func TestExchanges(t *testing.T) {
	Run(t, 3, time.Minute, func(world *World) {
		var team exchange.Team = world
		rank := float64(team.Rank())

		sums := []float64{rank, 1}
		if err := team.Sum(t.Context(), sums); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff([]float64{3, 3}, sums); diff != "" {
			t.Errorf("Sum (-want +got):\n%s", diff)
		}

		largest := []float64{rank, -1 - rank}
		if err := team.Max(t.Context(), largest); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff([]float64{2, -1}, largest); diff != "" {
			t.Errorf("Max (-want +got):\n%s", diff)
		}

		gathered, err := team.Gather(t.Context(), []byte{byte(team.Rank())})
		if err != nil {
			t.Fatal(err)
		}
		var want [][]byte
		if team.Rank() == 0 {
			want = [][]byte{{0}, {1}, {2}}
		}
		if diff := cmp.Diff(want, gathered); diff != "" {
			t.Errorf("Gather (-want +got):\n%s", diff)
		}
	})
}

// The test runs itself once for each case, to see how the parent of the ranks ends.
func TestTheParentEndsAsItsRanksDo(t *testing.T) {
	const caseVariable = "NCCLRUN_TEST_CASE"
	skipOnRank1 := func(t *testing.T, world *World) {
		if world.Rank() == 1 {
			t.Skip("the reason")
		}
		if err := world.Barrier(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	cases := map[string]struct {
		body func(t *testing.T, world *World)
		want string // the parent's verdict
		skip string // the test that it skips with the ranks' reason, if any
	}{
		"all pass": {body: func(*testing.T, *World) {}, want: "PASS"},
		"all skip": {body: func(t *testing.T, _ *World) { t.Skip("the reason") }, want: "SKIP", skip: t.Name()},
		"one skips while the others wait for it": {
			body: skipOnRank1,
			want: "SKIP",
			skip: t.Name(),
		},
		"one skips and another fails": {
			body: func(t *testing.T, world *World) {
				if world.Rank() == 0 {
					t.Error("a real failure")
				}
				skipOnRank1(t, world)
			},
			want: "FAIL",
		},
		"a subtest skips": {
			body: func(t *testing.T, _ *World) { t.Run("part", func(t *testing.T) { t.Skip("the reason") }) },
			want: "PASS",
			skip: t.Name() + "/part",
		},
	}
	if name := os.Getenv(caseVariable); name != "" {
		Run(t, 3, time.Minute, func(world *World) { cases[name].body(t, world) })
		return
	}

	for name, c := range cases {
		cmd := exec.Command(os.Args[0], rankArguments(t.Name(), time.Minute)...)
		cmd.Env = append(os.Environ(), caseVariable+"="+name)
		out, _ := cmd.CombinedOutput() // The verdict is in the output.
		output := string(out)

		if !strings.Contains(output, "\n--- "+c.want+": "+t.Name()+" ") {
			t.Errorf("%s: want the verdict %s, got:\n%s", name, c.want, quote(output))
		}
		var want []skip
		if c.skip != "" {
			want = []skip{{test: c.skip, reason: "the reason"}}
		}
		if diff := cmp.Diff(want, findSkips(output), cmp.AllowUnexported(skip{})); diff != "" {
			t.Errorf("%s: skips (-want +got):\n%s", name, diff)
		}
	}
}
