package measure

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/ncclrun/ncclrun/internal/backend/pattern"
	"github.com/ncclrun/ncclrun/internal/model/element"
	"github.com/ncclrun/ncclrun/internal/model/plan"
)

// memory is a rank's two buffers.
type memory [plan.Recv + 1][]byte

func (m memory) of(p piece) []byte {
	width := int64(p.spec.Type.Size())
	return m[p.span.Buffer][p.span.Offset*width:][:p.span.Count*width]
}

func (m memory) fill(pieces []piece) {
	for _, p := range pieces {
		pattern.Fill(m.of(p), p.spec)
	}
}

func (m memory) countWrong(pieces []piece) (count int64) {
	for _, p := range pieces {
		count += pattern.Check(m.of(p), p.spec).Count
	}
	return count
}

// drawCase draws a case that moves data and can be checked.
func drawCase(t *rapid.T, bytes int64) plan.Case {
	ranks := 2 << rapid.IntRange(0, 2).Draw(t, "ranks")
	c := plan.Series{
		Collective: rapid.SampledFrom(plan.Collectives()[:plan.SignalBarrier]).Draw(t, "collective"),
		Type:       rapid.SampledFrom(element.Types()).Draw(t, "type"),
		Root:       rapid.IntRange(0, ranks-1).Draw(t, "root"),
		Ranks:      ranks,
		Traffic:    plan.Traffic{Spread: 1},
	}.At(bytes)
	c.InPlace = rapid.SampledFrom(c.Collective.Placements()).Draw(t, "in place")
	if !Checkable(c) {
		c.InPlace = false
	}
	return c
}

func TestACheckRoundCoversTheWholeOutputAndWhatFollows(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const shift = 3
		bytes := rapid.Int64Range(2048, 5000).Draw(t, "bytes")
		c := drawCase(t, bytes)
		rank := rapid.IntRange(0, c.Ranks-1).Draw(t, "rank")
		l := layOut(c, rank, rapid.Uint64().Draw(t, "round"), shift)
		size := bytes + shift*8 + guardBytes
		m := memory{make([]byte, size), make([]byte, size)}

		m.fill(l.before)
		isRoot := rank == c.Root
		hasOutput := isRoot || c.Collective != plan.Reduce && c.Collective != plan.Gather
		hasItAlready := c.InPlace && isRoot && (c.Collective == plan.Broadcast || c.Collective == plan.Scatter)
		if got, want := m.countWrong(l.after) > 0, hasOutput && !hasItAlready; got != want {
			t.Fatalf("with no operation run, finding wrong data is %v, want %v", got, want)
		}

		m.fill(l.after)
		if got := m.countWrong(l.after); got != 0 {
			t.Fatalf("the expectations contradict each other in %d elements", got)
		}

		width := int64(c.Type.Size())
		end := (l.output.Offset + l.output.Count) * width
		if !c.InPlace {
			end += guardBytes
		}
		flipped := rapid.Int64Range(l.output.Offset*width, end-1).Draw(t, "byte")
		m[plan.Recv][flipped] ^= 0x10
		if got := m.countWrong(l.after); got != 1 {
			t.Fatalf("a flipped bit made %d elements wrong, want 1", got)
		}
	})
}
