package pattern_test

import (
	"bytes"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/ncclrun/ncclrun/internal/backend/pattern"
	"github.com/ncclrun/ncclrun/internal/model/element"
)

// forEachOutput tries a property on the result of each type and operator. One try in four takes moved data instead.
func forEachOutput(t *testing.T, property func(*rapid.T, pattern.Spec)) {
	forEachReduction(t, largestJob, func(t *rapid.T, s pattern.Spec) {
		if rapid.IntRange(0, 3).Draw(t, "moved") == 3 {
			s.Kind = pattern.Moved
			s.Rank = rapid.IntRange(0, s.Ranks-1).Draw(t, "rank")
			s.Chunk = int64(rapid.IntRange(0, 4).Draw(t, "vectors in a chunk") * 16 / s.Type.Size())
		}
		property(t, s)
	})
}

func TestAFlippedBitIsFoundAndDescribed(t *testing.T) {
	forEachOutput(t, func(t *rapid.T, s pattern.Spec) {
		count := rapid.IntRange(1, 100).Draw(t, "count")
		data := filled(s, count)
		index := rapid.IntRange(0, count-1).Draw(t, "index")
		bit := rapid.IntRange(0, 8*s.Type.Size()-1).Draw(t, "bit")
		right := elementAt(s.Type, data, index)
		setElement(s.Type, data, index, right^1<<bit)

		want := pattern.Mismatch{Count: 1, Index: int64(index), Want: right, Got: right ^ 1<<bit}
		if 1<<bit <= tolerance(s) {
			want = pattern.Mismatch{}
		}
		if got := pattern.Check(data, s); got != want {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	})
}

// Check takes a vector at a time, so errors in neighbouring elements must not cancel.
func TestEveryElementIsJudgedOnItsOwn(t *testing.T) {
	forEachOutput(t, func(t *rapid.T, s pattern.Spec) {
		errs := rapid.SliceOfN(rapid.Int64Range(-3, 3), 1, 40).Draw(t, "errors in ulps")
		data := filled(s, len(errs))
		var wrong []int64
		for i, e := range errs {
			setElement(s.Type, data, i, elementAt(s.Type, data, i)+uint64(e))
			if uint64(max(e, -e)) > tolerance(s) {
				wrong = append(wrong, int64(i))
			}
		}

		m := pattern.Check(data, s)
		if m.Count != int64(len(wrong)) {
			t.Fatalf("%d elements are counted as wrong, want those at %v", m.Count, wrong)
		}
		if wrong != nil && m.Index != wrong[0] {
			t.Fatalf("the first wrong element is given as %d, want %d", m.Index, wrong[0])
		}
	})
}

func TestEveryUnwrittenElementIsWrong(t *testing.T) {
	forEachOutput(t, func(t *rapid.T, s pattern.Spec) {
		count := rapid.IntRange(1, 2000).Draw(t, "count")
		unwritten := s
		unwritten.Inverted = true
		if m := pattern.Check(filled(unwritten, count), s); m.Count != int64(count) {
			t.Fatalf("%d elements are wrong, want all %d", m.Count, count)
		}
	})
}

// A few narrow elements can be right by chance, so these faults are 256 bytes long.
func TestStaleAndMisplacedDataIsCaught(t *testing.T) {
	forEachOutput(t, func(t *rapid.T, s pattern.Spec) {
		count := 256 / s.Type.Size()
		stale, misplaced := s, s
		stale.Round -= rapid.Uint64Range(1, 1000).Draw(t, "rounds ago")
		misplaced.First += rapid.Int64Range(1, 3).Draw(t, "steps") << rapid.IntRange(0, 40).Draw(t, "log2 of a step")
		both := filled(s, 2*count)
		for fault, data := range map[string][]byte{
			"stale":     filled(stale, count),
			"misplaced": filled(misplaced, count),
			"swapped":   slices.Concat(both[256:], both[:256]),
			"zeroed":    make([]byte, 256),
		} {
			if pattern.Check(data, s).Count == 0 {
				t.Errorf("%s data passed", fault)
			}
		}
	})
}

func TestNoTwoRanksSendTheSameChunk(t *testing.T) {
	senders := map[[4]byte]bool{}
	for chunk := range slices.Chunk(filled(pattern.Spec{Type: element.Uint8, Chunk: 16}, 16*largestJob), 16) {
		senders[[4]byte(chunk)] = true
	}
	if len(senders) != largestJob {
		t.Errorf("%d ranks start in only %d ways", largestJob, len(senders))
	}
}

func TestAPartOfARunIsThatPartOfTheWholeAndNoMore(t *testing.T) {
	forEachReduction(t, largestJob, func(t *rapid.T, s pattern.Spec) {
		s.Kind = rapid.SampledFrom([]pattern.Kind{pattern.Moved, pattern.Input, pattern.Reduced}).Draw(t, "kind")
		s.Rank = rapid.IntRange(0, s.Ranks-1).Draw(t, "rank")
		const count = 80
		from := rapid.IntRange(0, count).Draw(t, "from")
		to := rapid.IntRange(from, count).Draw(t, "to")
		size := s.Type.Size()

		got, want := make([]byte, count*size), make([]byte, count*size)
		copy(want[from*size:to*size], filled(s, count)[from*size:])
		s.First += int64(from)
		pattern.Fill(got[from*size:to*size], s)
		if !bytes.Equal(got, want) {
			t.Fatalf("got  %x\nwant %x", got, want)
		}
	})
}
