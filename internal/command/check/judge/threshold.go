package judge

import (
	"fmt"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// criteria are what a score must meet: it must be within the tolerance of a reference, and reach the floor.
type criteria struct {
	tolerance float64
	floor     float64
}

// threshold is the least bandwidth that passes beside a reference. A floor that the reference itself misses is
// ignored, because it singles no one out; finishStage reports that once for the whole stage.
func (c criteria) threshold(reference float64) float64 {
	threshold := reference * (1 - c.tolerance)
	if c.floor <= reference {
		return max(threshold, c.floor)
	}
	return threshold
}

// The sources of a floor, as messages name them.
const (
	fromBaseline = "the baseline"
	fromMinBusBW = "--min-busbw"
)

// floor gives the least that a stage must reach whatever the rest of the fleet does, and the source that asks for it.
// It is 0 if nothing does.
func (c *checker) floor(stage result.Stage) (floor float64, source string) {
	if earlier, found := c.baselineOf(stage); found {
		floor = earlier.Median * (1 - c.Tolerance)
		source = fromBaseline
	}

	isLoneHost := stage.Name == result.StageHost && len(c.hosts) == 1
	minimumApplies := stage.Name == result.StageRail || isLoneHost
	if minimumApplies && c.MinBusBW > floor {
		return c.MinBusBW, fromMinBusBW
	}
	return floor, source
}

// baselineOf finds the same stage in the baseline.
func (c *checker) baselineOf(stage result.Stage) (result.Stage, bool) {
	for _, earlier := range c.Baseline {
		if earlier.Name == stage.Name && earlier.Rail == stage.Rail {
			return earlier, true
		}
	}
	return result.Stage{}, false
}

// finishStage adds a stage to the verdict, and holds its median to the floor. Comparing hosts with each other cannot
// find a fleet that is evenly slow.
func (c *checker) finishStage(stage result.Stage) {
	c.Stages = append(c.Stages, stage)

	floor, source := c.floor(stage)
	allFailed := stage.Median == 0 // which is reported as failures, not as slowness
	if allFailed || stage.Median >= floor {
		return
	}

	severity := result.Error
	if c.Contended && stage.Name != result.StageRail && source == fromBaseline {
		severity = result.Warning
	}
	evidence := fmt.Sprintf("%s has a median of %s where %s asks for %s%s",
		stage.Title(), human.Bandwidth(stage.Median), source, human.Bandwidth(floor), twoHostCaveat(stage))
	if len(c.hosts) == 1 {
		c.blame(severity, slowHost, c.hosts[0], "%s", evidence)
	} else {
		c.report(severity, slowFleet, "the fleet as a whole is slow: %s", evidence)
	}
}
