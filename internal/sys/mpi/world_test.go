//go:build mpi

package mpi

import (
	"sync"
	"testing"
)

//go:noinline
func atDepth(depth int, values []float64) error {
	if depth == 0 {
		return AllReduce(Sum, values)
	}
	return atDepth(depth-1, values)
}

// Go ends the process if it moves a stack that holds a pointer as small as Open MPI's MPI_IN_PLACE.
func TestAllReduceSurvivesAStackThatMoves(t *testing.T) {
	t.Setenv("OMPI_MCA_ess_singleton_isolated", "1")
	if err := Init(); err != nil {
		t.Fatal(err)
	}
	defer Finalize()
	for depth := range 1000 {
		var done sync.WaitGroup
		done.Go(func() {
			values := []float64{7}
			if err := atDepth(depth, values); err != nil || values[0] != 7 {
				t.Errorf("at depth %d: got %v and error %v, want [7]", depth, values, err)
			}
		})
		done.Wait()
	}
}
