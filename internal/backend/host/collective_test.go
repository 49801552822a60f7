package host

import (
	"context"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/ncclrun/ncclrun/internal/model/element"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
	"github.com/ncclrun/ncclrun/internal/transport"
)

func allRanks() []int { return []int{0, 1, 2, 3, 4, 5, 6, 7, 8} }

// checkCases verifies cases of any collective, type and operator, on teams of 1 to 9 ranks in any order.
func checkCases(t *testing.T, c *cluster, casesPerTeam int, drawBytes func(t *rapid.T, ranks int) int) {
	rapid.Check(t, func(t *rapid.T) {
		ranks := rapid.IntRange(1, len(allRanks())).Draw(t, "ranks")
		comms, err := c.connect(rapid.Permutation(allRanks()).Draw(t, "members")[:ranks]...)
		if err != nil {
			t.Fatal(err)
		}
		fit := slices.DeleteFunc(plan.Standard(), func(c plan.Collective) bool { return c.Unfit(ranks) != "" })

		for range casesPerTeam {
			next := plan.Series{
				Collective: rapid.SampledFrom(fit).Draw(t, "collective"),
				Type:       rapid.SampledFrom(element.Types()).Draw(t, "type"),
				Op:         rapid.SampledFrom(element.Ops()).Draw(t, "operator"),
				Root:       rapid.IntRange(0, ranks-1).Draw(t, "root"),
				Ranks:      ranks,
				Traffic:    plan.Traffic{Spread: rapid.SampledFrom([]float64{0, 0.5, 1}).Draw(t, "spread")},
			}.At(int64(drawBytes(t, ranks)))
			next.InPlace = rapid.Bool().Draw(t, "in place")
			if err := c.verify(comms, next, rapid.Int64Range(0, 3).Draw(t, "shift")); err != nil {
				t.Fatal(err)
			}
		}
		if err := closeAll(comms); err != nil {
			t.Fatal(err)
		}
	})
}

func TestSmallCasesGiveTheExpectedValues(t *testing.T) {
	checkCases(t, newCluster(t, 9, 2*9*minRingChunk, nil), 20, func(t *rapid.T, ranks int) int {
		return ranks*minRingChunk + rapid.IntRange(-ranks*minRingChunk, ranks*minRingChunk).Draw(t, "bytes more")
	})
}

func TestCasesAroundThePieceSizeGiveTheExpectedValues(t *testing.T) {
	checkCases(t, newCluster(t, 9, 10*pieceBytes, nil), 1, func(t *rapid.T, ranks int) int {
		pieces := rapid.SampledFrom([]int{1, 2, ranks}).Draw(t, "pieces")
		return pieces*pieceBytes + 8*rapid.IntRange(-4*ranks, 4*ranks).Draw(t, "words more")
	})
}

func TestEveryCollectiveMovesMoreThanAWindowOnALink(t *testing.T) {
	const bytes = 4 * (windowBytes + pieceBytes + 48)
	c := newCluster(t, 4, bytes, nil)
	comms := c.mustConnect(t, 2, 0, 3, 1)
	for _, collective := range plan.Standard() {
		next := floats(collective, 4, bytes)
		next.Root = 2
		testenv.Must(t, c.verify(comms, next, 0))
	}
	testenv.Must(t, closeAll(comms))
}

func TestAllToAllVFollowsALopsidedMatrix(t *testing.T) {
	const large = windowBytes + 2*pieceBytes
	c := newCluster(t, 3, 2*large, nil)
	series := plan.Series{Collective: plan.AllToAllV, Type: element.Int32, Ranks: 3}
	series.Traffic.Matrix = [][]int64{{16, large, 0}, {0, 0, 0}, {large, large, 32}}
	testenv.Must(t, c.verify(c.mustConnect(t, 0, 1, 2), series.At(0), 0))
}

// misaligning delivers data at an odd address, as a transport may that leaves it behind a header.
type misaligning struct{ transport.Transport }

func (m misaligning) Receive(ctx context.Context, from int, tag transport.Tag) (transport.Message, error) {
	message, err := m.Transport.Receive(ctx, from, tag)
	message.Data = append(make([]byte, 1, 1+len(message.Data)), message.Data...)[1:]
	return message, err
}

func TestEveryReductionWorksOnMisalignedMessages(t *testing.T) {
	const bytes = 3*minRingChunk + 8
	c := newCluster(t, 3, bytes, func(over transport.Transport) transport.Transport { return misaligning{over} })
	comms := c.mustConnect(t, 0, 1, 2)
	everything := plan.Plan{Types: element.Types(), Ops: element.Ops()}
	for _, collective := range []plan.Collective{plan.AllReduce, plan.ReduceScatter, plan.Reduce} {
		for _, series := range everything.Series(collective, 3, 1) {
			testenv.Must(t, c.verify(comms, series.At(bytes), 0))
		}
	}
}

// The bus bandwidth stands for a link's speed only if the busiest link carries what the bus factor says.
func TestTheBusiestRankSendsWhatTheBusFactorSays(t *testing.T) {
	const ranks, bytes = 4, 4 * pieceBytes
	c := newCluster(t, ranks, bytes, nil)
	comms := c.mustConnect(t, 0, 1, 2, 3)
	for _, collective := range []plan.Collective{
		plan.AllReduce, plan.ReduceScatter, plan.AllGather, plan.AllToAll, plan.Broadcast, plan.Reduce, plan.Scatter,
	} {
		var sent [ranks]int
		for rank := range sent {
			sent[rank] = -c.network.Sent(rank).Bytes
		}
		testenv.Must(t, c.verify(comms, floats(collective, ranks, bytes), 0))
		for rank := range sent {
			sent[rank] += c.network.Sent(rank).Bytes
		}
		if want := int(bytes * collective.BusFactor(ranks)); slices.Max(sent[:]) != want {
			t.Errorf("%s: the ranks sent %v bytes; want %d from the busiest", collective, sent, want)
		}
	}
}
