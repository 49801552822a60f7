package nccl

import (
	"testing"

	"pgregory.net/rapid"
)

const gib = 1 << 30

func TestRoomFitsAndWastesLittle(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		free := rapid.Int64Range(0, 300*gib).Draw(t, "free")
		sharers := rapid.IntRange(1, 16).Draw(t, "sharers")

		share := free / int64(sharers)
		spare := share - 2*room(free, sharers)
		if least := min(gib, share/2); spare < least {
			t.Fatalf("each rank leaves %d bytes, want at least %d", spare, least)
		}
		if most := int64(4*gib + 4<<20); spare > most {
			t.Fatalf("each rank leaves %d bytes, want at most %d", spare, most)
		}
	})
}

// nccl-tests keeps back 5 GiB of a large card, and needs a third buffer to check.
func TestRoomBeatsThreeBuffers(t *testing.T) {
	for _, total := range []int64{80 * gib, 140 * gib} {
		ours := room(total-2*gib, 1)
		nccltests := (total - 5*gib) / 3
		if float64(ours) < 1.4*float64(nccltests) {
			t.Errorf("%d GiB: room for %d bytes, want 1.4 times nccl-tests' %d", total/gib, ours, nccltests)
		}
	}
}
