package ras

import "github.com/ncclrun/ncclrun/internal/model/result"

const (
	// maxQueued bounds how many collectives a rank is taken to have launched and not finished. A thread blocks once
	// CUDA's queue is full, at about a thousand launches.
	maxQueued = 2048
	// lastingPasses is over how many intervals in a row a lag must outlast movement before it is taken to be permanent.
	lastingPasses = 3
)

// lagKey names one kind of collective in one communicator.
type lagKey struct{ communicator, collective string }

// lag is a difference between ranks' counts, with what earlier looks showed of it.
//
// Counts can differ for good. NCCL 2.24 and 2.25 count a graph's collectives differently from rank to rank, and later
// releases count them only on the ranks whose profiler asks for kernel events.
type lag struct {
	*launchCounts
	// passes is over how many intervals the last rank overtook where the first had been, and yet was behind again.
	passes int
	// smallest is the least that it was behind at the start of one of those intervals.
	smallest uint64
}

// addLag records that a communicator's ranks have launched different numbers of one collective.
func (l *Look) addLag(communicator string, counts *launchCounts) {
	l.lags[lagKey{communicator: communicator, collective: counts.collective}] = &lag{launchCounts: counts}
}

func (l *Look) lagOf(problem result.RASProblem) *lag {
	return l.lags[lagKey{communicator: problem.Communicator, collective: problem.Collective}]
}

// followLags carries the history of each lag over from the previous look. A lag that closes loses its history.
func followLags(previous, current *Look) {
	for key, later := range current.lags {
		earlier, found := previous.lags[key]
		if !found {
			continue
		}

		later.passes = earlier.passes
		later.smallest = earlier.smallest
		if later.least > earlier.most {
			if later.passes == 0 || earlier.size() < later.smallest {
				later.smallest = earlier.size()
			}
			later.passes++
		}
	}
}

func (l *lag) size() uint64 { return l.most - l.least }

// mayBeWait reports whether the lag can stand for collectives that were launched and have not finished.
func (l *lag) mayBeWait() bool {
	isPermanent := l.passes >= lastingPasses && l.size() <= l.smallest
	return l.size() <= maxQueued && !isPermanent
}
