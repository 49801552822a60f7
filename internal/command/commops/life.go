package commops

import "slices"

// life is what is done with one communicator. It is always made and connected, so that it is known to work, and so
// that its end has connections to take down.
type life struct {
	// ranks is its size. It has the job's first ranks.
	ranks int
	// first marks the first communicator of the processes.
	first bool
	// timed are the operations whose times are kept. Split, Shrink and Abort run only if they are among them.
	timed []Operation
}

func (l life) times(operation Operation) bool { return slices.Contains(l.timed, operation) }

// schedule lists the lives that time each operation so many times at each size.
//
// It begins with one over the whole job, so that every process has paid what NCCL does only once before the sweep.
func schedule(operations []Operation, sizes []int, repeats, jobRanks int) []life {
	isLater := func(o Operation) bool { return o != Init && o != Connect }
	lives := []life{{ranks: jobRanks, first: true, timed: slices.DeleteFunc(slices.Clone(operations), isLater)}}
	for _, size := range sizes {
		lives = append(lives, slices.Repeat(oneRepeat(operations, size), repeats)...)
	}
	return lives
}

// oneRepeat lists the lives that time each operation once. A communicator ends once, so two ways to end need two.
func oneRepeat(operations []Operation, size int) []life {
	if size == 1 {
		operations = without(operations, Shrink)
	}
	whole := life{ranks: size, timed: operations}
	switch {
	case len(operations) == 0:
		return nil
	case whole.times(Destroy) && whole.times(Abort):
		return []life{{ranks: size, timed: without(operations, Abort)}, {ranks: size, timed: []Operation{Abort}}}
	}
	return []life{whole}
}

func without(operations []Operation, unwanted Operation) []Operation {
	return slices.DeleteFunc(slices.Clone(operations), func(o Operation) bool { return o == unwanted })
}

// span is the ranks of the job from one number up to, but not including, another.
type span struct{ from, to int }

func (s span) has(rank int) bool { return s.from <= rank && rank < s.to }

func (s span) members() []int {
	members := make([]int, s.to-s.from)
	for i := range members {
		members[i] = s.from + i
	}
	return members
}

// halfOf gives the half of a communicator into which a split puts a rank. The lower has the odd one out.
// A rank outside the communicator gets the upper half, and is not in that either.
func halfOf(rank, size int) span {
	middle := (size + 1) / 2
	if rank < middle {
		return span{to: middle}
	}
	return span{from: middle, to: size}
}
