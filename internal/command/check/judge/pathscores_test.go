package judge

import (
	"math/rand/v2"
	"testing"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

func TestOnlyThePathsThroughASlowUplinkAreSlow(t *testing.T) {
	for _, withTopology := range []bool{true, false} {
		d := design{hosts: 64, leafHosts: 16, ratio: 1, layout: nicForEachGPU}
		s := &scenario{model: newModel(rand.New(rand.NewPCG(1, 1)), d), faulty: map[int]bool{}}
		s.slowUplink()
		verdict := s.check(Options{Tolerance: 0.15}, withTopology)
		leaf := verdict.Findings()[0].Parts[0].Name

		slow := 0
		for _, stage := range verdict.Stages {
			for _, path := range stage.Paths {
				takesUplink := (path.From == leaf) != (path.To == leaf)
				if takesUplink != (path.Grade == result.Slow) {
					t.Errorf("the uplink of %s is slow, but there is the path %+v", leaf, path)
				}
				if takesUplink {
					slow++
				}
			}
		}
		if slow == 0 {
			t.Errorf("with a topology: %t; no path takes the uplink of %s", withTopology, leaf)
		}
	}
}
