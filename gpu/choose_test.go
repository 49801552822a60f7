package gpu_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/ncclrun/ncclrun/gpu"
)

// member is one goroutine's view of a World of goroutines.
type member struct {
	rank  int
	links [][]chan []byte // There is a channel from each rank to each rank.
}

func (m member) Rank() int { return m.rank }

func (m member) AllGather(_ context.Context, mine []byte) (all [][]byte, _ error) {
	for _, link := range m.links[m.rank] {
		link <- mine
	}
	for _, from := range m.links {
		all = append(all, <-from[m.rank])
	}
	return all, nil
}

// chooseTogether calls ChooseN on a rank for each choice, and returns the devices by rank.
// It fails the test unless every rank gets the same error.
func chooseTogether(t *testing.T, choices ...gpu.Choice) ([][]*gpu.Device, error) {
	links := make([][]chan []byte, len(choices))
	for from := range links {
		for range links {
			links[from] = append(links[from], make(chan []byte, 1))
		}
	}

	devices := make([][]*gpu.Device, len(choices))
	errs := make([]error, len(choices))
	var running sync.WaitGroup
	for rank, choice := range choices {
		world := member{rank: rank, links: links}
		running.Go(func() { devices[rank], errs[rank] = gpu.ChooseN(t.Context(), world, choice) })
	}
	running.Wait()

	for rank, err := range errs {
		if fmt.Sprint(err) != fmt.Sprint(errs[0]) {
			t.Errorf("rank %d got %v, and rank 0 %v", rank, err, errs[0])
		}
		for _, dev := range devices[rank] {
			t.Cleanup(func() { ok(t, dev.Close()) })
		}
	}
	return devices, errs[0]
}

func TestChoosingOnRealGPUs(t *testing.T) {
	newFixture(t)
	count, err := gpu.Count()
	ok(t, err)

	_, err = chooseTogether(t, gpu.Choice{Count: count}, gpu.Choice{Count: count})
	refused(t, err, fmt.Sprintf("= %d needed, %d visible", 2*count, count))
	_, err = chooseTogether(t, gpu.Choice{}, gpu.Choice{Count: -1})
	refused(t, err, "rank 1 on ")

	once := gpu.Choice{Count: count, Share: true}
	twice := gpu.Choice{Count: 2 * count, Share: true}
	devices, err := chooseTogether(t, once, twice)
	ok(t, err)
	if got := len(devices[1]); got != 2*count {
		t.Errorf("rank 1 has %d devices, want %d", got, 2*count)
	}
	if got := devices[0][0].Sharers(); got != 3 {
		t.Errorf("GPU 0 has %d ranks, want 3", got)
	}
}
