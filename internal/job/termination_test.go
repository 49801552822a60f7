package job

import (
	"syscall"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// These tests are of commands that outlive losses, in which a rank that gets SIGTERM waits for the others to get it.

func outliveLosses(_ int, config *Config) { config.OutlivesLosses = true }

func TestARankThatIsSignaledAsTheJobEndsKeepsTheReport(t *testing.T) {
	// The hang keeps rank 3 alive after the others have stopped answering.
	c := &cluster{size: 4, configure: outliveLosses, injected: "hang:3:mpi-finish"}
	o := c.run(t, func(j *Job) error {
		err := step(j, Running)
		if j.World.Rank() == 3 {
			c.signals[3] <- syscall.SIGTERM
		}
		time.Sleep(time.Second)
		return err
	})
	if report := o.isReportedBy(0).report(); report.Status != result.OK || len(report.Results) != 1 {
		t.Errorf("the report is %q with %d rows, want rank 0's pass with 1", report.Status, len(report.Results))
	}
}

// The launcher's SIGKILL is close behind its SIGTERM. The times are simulated.
func TestOutlivingLossesDoesNotDelayTheSaveAfterSIGTERM(t *testing.T) {
	const silent = 9
	timeToEnd := func(configure func(int, *Config)) time.Duration {
		c := &cluster{size: silent + 1, configure: configure}
		o := c.run(t, func(j *Job) error {
			if err := step(j, Running); err != nil {
				return err
			}
			time.Sleep(1010 * time.Millisecond) // This falls between two looks of the watchdog.
			if j.World.Rank() < silent {
				c.stop(j)
			}
			c.signals[silent] <- syscall.SIGTERM
			return step(j, Running)
		})
		return o.exitsWith(143).isReportedBy(silent).took
	}
	if got, want := timeToEnd(outliveLosses), timeToEnd(nil); got != want {
		t.Errorf("the job took %s, want the %s of one that ends at a loss", got, want)
	}
}

func TestASIGTERMToOneRankBlamesItUnlessCtrlCFollows(t *testing.T) {
	signal := func(signals ...syscall.Signal) outcome {
		c := &cluster{size: 4, configure: outliveLosses}
		return c.run(t, func(j *Job) error {
			if err := step(j, Running); err != nil {
				return err
			}
			if j.World.Rank() == 3 {
				for _, signal := range signals {
					c.signals[3] <- signal
					time.Sleep(time.Second)
				}
			}
			j.process.block()
			return nil
		})
	}
	signal(syscall.SIGTERM).exitsWith(143).isReportedBy(0).blames("told to stop by SIGTERM", 3)
	signal(syscall.SIGTERM, syscall.SIGINT).exitsWith(130).isReportedBy(0).blames("interrupted by Ctrl-C")
}
