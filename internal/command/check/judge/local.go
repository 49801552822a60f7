package judge

import (
	"fmt"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// checkGPUs runs the stages in which each GPU works alone.
func (c *checker) checkGPUs() error {
	if !c.GPUs {
		c.note("the host back end tests no GPU")
		return nil
	}
	if err := c.checkEachGPU(result.StageMemory); err != nil {
		return err
	}
	return c.checkEachGPU(result.StageHostCopy)
}

func (c *checker) checkEachGPU(stageName string) error {
	var trials []*localTrial
	for hostIndex, h := range c.hosts {
		for _, rank := range h {
			if c.usable(rank) {
				trials = append(trials, c.newLocalTrial(hostIndex, []int{rank}))
			}
		}
	}
	if err := c.runLocalStage(stageName, trials); err != nil {
		return err
	}

	title := result.Stage{Name: stageName}.Title()
	for _, trial := range trials {
		rank := trial.ranks[0]
		c.blameIfBad(trial, slowGPU, failedGPU, trial.ranks, title+" of "+c.deviceName(rank))
		if trial.grade == result.Broken {
			c.failedAlone[rank] = true
		}
	}
	return nil
}

// checkHosts runs the stage in which all ranks of each host work together.
func (c *checker) checkHosts() error {
	var trials []*localTrial
	for hostIndex, h := range c.hosts {
		if len(h) > 1 && c.usable(h...) {
			trials = append(trials, c.newLocalTrial(hostIndex, h))
		}
	}
	if len(trials) == 1 {
		c.note("no other host to compare a whole host with: only --baseline or --min-busbw can judge its speed")
	}
	if err := c.runLocalStage(result.StageHost, trials); err != nil {
		return err
	}

	for _, trial := range trials {
		subject := fmt.Sprintf("all_reduce over its %d ranks", len(trial.ranks))
		c.blameIfBad(trial, slowHost, failedHost, trial.ranks, subject)
	}
	return nil
}

// blameIfBad blames ranks for a trial that was slow or failed, with the kind of fault that fits. The subject says what
// was measured, and starts the evidence.
func (c *checker) blameIfBad(trial *localTrial, ifSlow, ifFailed faultKind, ranks []int, subject string) {
	switch {
	case trial.grade == result.Broken:
		c.blame(result.Error, ifFailed, ranks, "%s failed (%s)", subject, trial.Failure)
	case trial.grade == result.Slow && c.Contended:
		c.blame(result.Warning, ifSlow, ranks, "%s %s, while ranks compete for one device",
			subject, trial.shortfall(trial.reference))
	case trial.grade == result.Slow:
		c.blame(result.Error, ifSlow, ranks, "%s %s", subject, trial.shortfall(trial.reference))
	}
}

// deviceName names a rank's GPU for a message, or the rank itself if it has none.
func (c *checker) deviceName(rank int) string {
	if !c.GPUs {
		return fmt.Sprintf("rank %d", rank)
	}
	return fmt.Sprintf("GPU %d [%s]", c.ranks[rank].GPUIndex, c.ranks[rank].PCIAddress)
}
