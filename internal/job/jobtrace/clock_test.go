package jobtrace

import (
	"math/bits"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ncclrun/ncclrun/bootstrap"
	"github.com/ncclrun/ncclrun/hosthash"
	"github.com/ncclrun/ncclrun/internal/transport/memory"
)

// alignSkewedClocks checks each rank's offset, and gives the most messages that any one sent.
// Messages take no simulated time, so the offsets are exact.
func alignSkewedClocks(t *testing.T, size int) (mostSent int) {
	network := memory.NewNetwork(size)
	sent := make([]int, size)
	synctest.Test(t, func(t *testing.T) {
		var ranks sync.WaitGroup
		for rank := range size {
			ranks.Go(func() {
				world, err := bootstrap.Over(t.Context(), network.Transport(rank), hosthash.Host{})
				if err != nil {
					t.Error(err)
					return
				}
				before := network.Sent(rank).Messages
				behind := time.Duration(rank*rank) * time.Second
				started := time.Now()
				now := func() time.Duration { return time.Since(started) + time.Hour - behind }
				if offset, err := alignClock(t.Context(), world, now); err != nil || offset != behind {
					t.Errorf("rank %d of %d has the offset %s (%v), want %s", rank, size, offset, err, behind)
				}
				sent[rank] = network.Sent(rank).Messages - before
			})
		}
		ranks.Wait()
	})
	for _, messages := range sent {
		mostSent = max(mostSent, messages)
	}
	return mostSent
}

func TestClocksAreAlignedInFewMeetings(t *testing.T) {
	perMeeting := alignSkewedClocks(t, 2)
	for _, size := range []int{1, 3, 13, 64} {
		meetings := bits.Len(uint(size - 1))
		if got, most := alignSkewedClocks(t, size), meetings*perMeeting; got > most {
			t.Errorf("one of %d ranks sent %d messages, want at most %d", size, got, most)
		}
	}
}
