package soak

import (
	"sync"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// pauseTick is how often a process shows itself that it is running. It is well below the shortest stall.
const pauseTick = 10 * time.Millisecond

// pauseWatch tells a process that stood still from one that waited for it. In a collective both take as long, but
// only the one that waits goes on ticking.
type pauseWatch struct {
	mu sync.Mutex
	// since is the start of the span that take will report on, and longest its longest gap between ticks.
	since, lastTick time.Time
	longest         time.Duration
}

// run ticks until stop is closed.
func (w *pauseWatch) run(stop <-chan struct{}) {
	ticker := time.NewTicker(pauseTick)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			w.tick(time.Now())
		case <-stop:
			return
		}
	}
}

func newPauseWatch(now time.Time) *pauseWatch { return &pauseWatch{since: now, lastTick: now} }

func (w *pauseWatch) tick(now time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if now.After(w.lastTick) {
		w.longest = max(w.longest, now.Sub(w.lastTick))
		w.lastTick = now
	}
}

// take gives the pause that has filled most of the time since the last call, or 0 if none has. A shorter one does not
// explain a stall.
func (w *pauseWatch) take(now time.Time) time.Duration {
	w.tick(now) // After a pause, the caller may wake before the ticker does.
	w.mu.Lock()
	defer w.mu.Unlock()
	pause, span := w.longest, now.Sub(w.since)
	w.since = now
	w.longest = 0
	if pause < 3*pauseTick || pause < span/2 {
		return 0
	}
	return pause
}

// pause says who stood still during an operation. Its zero value is that no one did.
type pause struct {
	us float64
	// ranks is empty if several hosts stood still. If several ranks of one host did, it has all of that host's.
	ranks []int
}

// pauseFigures is a rank's account of a pause, in a form whose maximum over the team tells who stood still: the
// length, the highest rank and host, and the lowest of each, counted from the end. All are 0 if it did not stand still.
type pauseFigures [5]float64

// placement has the host of each rank, as the number of that host's first rank.
type placement []int

func (p placement) figures(rank int, length time.Duration) pauseFigures {
	if length == 0 {
		return pauseFigures{}
	}
	return pauseFigures{
		float64(length.Microseconds()),
		float64(rank), float64(len(p) - rank),
		float64(p[rank]), float64(len(p) - p[rank]),
	}
}

// pauseOf reads the maximum of all ranks' figures.
func (p placement) pauseOf(worst pauseFigures) pause {
	found := pause{us: worst[0]}
	lastRank, firstRank := int(worst[1]), len(p)-int(worst[2])
	lastHost, firstHost := int(worst[3]), len(p)-int(worst[4])
	switch {
	case found.us == 0 || firstHost != lastHost:
	case firstRank == lastRank:
		found.ranks = []int{firstRank}
	default:
		for rank, host := range p {
			if host == firstHost {
				found.ranks = append(found.ranks, rank)
			}
		}
	}
	return found
}

func placementOf(ranks []result.Rank) placement {
	firstOn := map[string]int{}
	hosts := make(placement, len(ranks))
	for i, rank := range ranks {
		if _, known := firstOn[rank.Host]; !known {
			firstOn[rank.Host] = i
		}
		hosts[i] = firstOn[rank.Host]
	}
	return hosts
}
