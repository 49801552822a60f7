package job

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

func TestAHealthyJobEndsInOrder(t *testing.T) {
	var collected atomic.Int32
	c := &cluster{size: 5, configure: func(_ int, config *Config) {
		config.Collect = func(*Job) error {
			collected.Add(1)
			return nil
		}
	}}
	o := c.run(t, func(j *Job) error { return step(j, Running) }).exitsWith(exit.OK).isReportedBy(0)
	if o.aborted {
		t.Error("the job was aborted")
	}
	if collected.Load() != 5 {
		t.Errorf("%d processes collected, want all 5", collected.Load())
	}
}

func TestAnErrorFindingFailsTheJob(t *testing.T) {
	c := &cluster{size: 3, configure: func(_ int, config *Config) {
		config.Judge = func(report *result.Report) {
			report.Findings = append(report.Findings, result.Blame(nil, "too_slow", "too slow"))
		}
	}}
	c.run(t, func(*Job) error { return nil }).exitsWith(exit.BadVerdict).isReportedBy(0)
}

func TestAnAgreedErrorEndsTheJobInOrder(t *testing.T) {
	var sawError atomic.Int32
	o := (&cluster{size: 6}).run(t, func(j *Job) (err error) {
		j.Enter(Opening, nil)
		if rank := j.World.Rank(); rank == 3 || rank == 5 {
			err = exit.Errorf(exit.CUDA, "no GPU")
		}
		if err = j.Agree(err); err != nil {
			sawError.Add(1)
		}
		return err
	})
	o.exitsWith(exit.CUDA).isReportedBy(0).blames("in phase devices: no GPU", 3, 5)
	if o.aborted {
		t.Error("the job was aborted")
	}
	if sawError.Load() != 6 {
		t.Errorf("Agree failed on %d processes, want all 6", sawError.Load())
	}
}

func TestAnErrorThatAllShareBlamesNoRank(t *testing.T) {
	o := (&cluster{size: 4}).run(t, func(j *Job) error { return j.Agree(errors.New("no library")) })
	o.exitsWith(exit.Internal).blames("every rank")
}

func TestDifferentArgumentsAreRefused(t *testing.T) {
	c := &cluster{size: 4, configure: func(rank int, config *Config) {
		config.Arguments = map[string]string{"--iters": fmt.Sprint(rank == 2)}
	}}
	o := c.run(t, func(*Job) error { return errors.New("the command ran") })
	o.exitsWith(exit.Usage).blames(`--iters is "true", but "false" on rank 0`, 2)
}

func TestAnErrorOnOneRankAbortsTheJobAtOnce(t *testing.T) {
	for _, failing := range []int{0, 4} {
		o := (&cluster{size: 5}).run(t, func(j *Job) error {
			if j.World.Rank() == failing {
				j.Enter(Running, nil)
				return exit.Errorf(exit.NCCL, "it broke")
			}
			return step(j, Running)
		})
		o.exitsWith(exit.NCCL).isReportedBy(0).blames("in phase collective: it broke", failing)
		if o.took > time.Second {
			t.Errorf("rank %d failed, and the job took %s to end", failing, o.took)
		}
	}
}

func TestASignalSavesTheRowsSoFar(t *testing.T) {
	c := &cluster{size: 4}
	o := c.run(t, func(j *Job) error {
		if err := errors.Join(step(j, Running), step(j, Running)); err != nil {
			return err
		}
		c.signals[j.World.Rank()] <- syscall.SIGTERM
		j.process.block()
		return nil
	})
	report := o.exitsWith(143).isReportedBy(0).blames("told to stop by SIGTERM in phase collective").report()
	if report.Status != result.Interrupted {
		t.Errorf("the status is %q, want %q", report.Status, result.Interrupted)
	}
	if len(report.Results) != 2 {
		t.Errorf("%d rows were saved, want 2", len(report.Results))
	}
}

func TestASignalBeforeAnyRollCallSaysThatARankMayHaveDied(t *testing.T) {
	c := &cluster{size: 3, injected: "hang:0:mpi-start", signalledAtStart: true}
	finding := c.stopping(t).exitsWith(143).isReportedBy(0).report().Findings[0]
	if want := "also sends this signal when a rank has died"; !strings.Contains(finding.Fix, want) {
		t.Errorf("the fix %q lacks %q", finding.Fix, want)
	}
}

// When a rank dies, the launcher signals the others.
func TestASignalAfterADeathNamesTheDeadRank(t *testing.T) {
	c := &cluster{size: 4}
	o := c.run(t, func(j *Job) error {
		if err := step(j, Running); err != nil {
			return err
		}
		time.Sleep(time.Second)
		if j.World.Rank() == 0 {
			c.stop(j)
		}
		time.Sleep(time.Second) // At the same instant, rank 0 could still answer.
		c.signals[j.World.Rank()] <- syscall.SIGTERM
		return step(j, Running)
	})
	findings := o.exitsWith(143).isReportedBy(1).report().Findings
	if len(findings) != 2 {
		t.Fatalf("want the interruption and a warning, got %+v", findings)
	}
	if got, want := findings[1].Message, "rank 0 on node0 did not answer, and may have died first"; got != want {
		t.Errorf("the warning is %q, want %q", got, want)
	}
}

func TestFilesAreSavedWhilePrintingIsStuck(t *testing.T) {
	o := (&cluster{size: 3}).run(t, func(j *Job) error {
		if err := step(j, Running); err != nil {
			return err
		}
		j.Print(j.process.block)
		return step(j, Running)
	})
	if rows := len(o.exitsWith(exit.Timeout).report().Results); rows != 1 {
		t.Errorf("%d rows were saved, want 1", rows)
	}
}

func TestFilesAreSavedBeforeTheSummaryAndShowItsFailure(t *testing.T) {
	var retracted atomic.Bool
	c := &cluster{size: 2}
	c.configure = func(_ int, config *Config) {
		config.Retract = func() { retracted.Store(true) }
		config.Conclude = func(*result.Report) error {
			if _, err := os.Stat(c.path); err != nil {
				t.Errorf("the summary is printed before the file is saved: %v", err)
			}
			return errors.New("broken pipe")
		}
	}
	c.run(t, func(*Job) error { return nil }).exitsWith(exit.Internal).blames("printing the results: broken pipe")
	if !retracted.Load() {
		t.Error("the pass was not retracted")
	}
}

func TestAStuckSummaryLeavesNoSavedPass(t *testing.T) {
	c := &cluster{size: 3}
	c.configure = func(_ int, config *Config) {
		config.Conclude = func(*result.Report) error {
			<-c.lifetime.Done()
			return nil
		}
	}
	c.run(t, func(*Job) error { return nil }).exitsWith(exit.Timeout)
}

// A signal can reach the watchdog just as the command finishes.
func TestAPassThatComesAfterAnInterruptionChangesNothing(t *testing.T) {
	const interrupted = 143
	r := newResults(Config{}, 0)
	r.conclude(interrupted, nil)
	if code := r.conclude(exit.OK, nil); code != interrupted {
		t.Errorf("the exit code is %d, want %d", code, interrupted)
	}
	if r.final.Status != result.Interrupted {
		t.Errorf("the status is %q, want %q", r.final.Status, result.Interrupted)
	}
}

func TestAFileShowsThatAnotherCouldNotBeSaved(t *testing.T) {
	c := &cluster{size: 2}
	c.configure = func(_ int, config *Config) {
		full := func(io.Writer, *result.Report) error { return errors.New("no space") }
		config.Outputs = append(config.Outputs, Output{Path: c.path + ".csv", Write: full})
	}
	c.run(t, func(*Job) error { return nil }).exitsWith(exit.Internal).blames("report.json.csv: no space")
}

func TestAJobGoesOnWithoutItsFirstRank(t *testing.T) {
	c := &cluster{size: 5}
	o := c.run(t, func(j *Job) error {
		j.EnterAligned(Running)
		if j.World.Rank() == 0 {
			j.process.block()
		}
		j.EnterAligned(Recovering)
		time.Sleep(time.Second)
		if _, err := j.ContinueWith(context.Background(), j.InPhase(j.Team().Members(), Recovering)); err != nil {
			return err
		}
		// The excluded rank is still alive, and its deadline passes meanwhile.
		for range 4 {
			time.Sleep(timeout / 2)
			if err := step(j, Running); err != nil {
				return err
			}
		}
		if j.World.Rank() == 3 {
			return j.Agree(exit.Errorf(exit.NCCL, "it broke"))
		}
		return j.Agree(nil)
	})
	o.exitsWith(exit.NCCL).isReportedBy(1).blames("it broke", 3)
}
