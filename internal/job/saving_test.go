package job

import (
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/ncclrun/ncclrun/internal/format/outfile"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

func TestAStallInAWriteNamesTheOutputAndNoRank(t *testing.T) {
	o := (&cluster{size: 3}).run(t, func(j *Job) error {
		j.Enter(Running, nil)
		j.Print(j.process.block)
		return step(j, Running)
	})
	o.exitsWith(exit.Timeout).blames("rank 0 on node0 is waiting to write standard output")
}

func TestAStuckFileCostsNoOther(t *testing.T) {
	c := &cluster{size: 1}
	c.configure = func(_ int, config *Config) {
		stuck := func(io.Writer, *result.Report) error {
			time.Sleep(time.Minute)
			if _, err := os.Stat(c.path); err != nil {
				t.Errorf("the next file is not saved meanwhile: %v", err)
			}
			return nil
		}
		config.Outputs = append([]Output{{Path: c.path + ".csv", Write: stuck}}, config.Outputs...)
	}
	c.run(t, func(*Job) error { return nil }).exitsWith(exit.OK)
}

func TestSavedProgressOutlivesAKill(t *testing.T) {
	c := &cluster{size: 1}
	c.configure = func(_ int, config *Config) {
		other := config.Outputs[0]
		other.Path += ".prom"
		config.Outputs[0].KeepsProgress = true
		config.Outputs = append(config.Outputs, other)
	}
	o := c.run(t, func(j *Job) error {
		err := step(j, Running)
		j.SaveProgress()
		j.process.exit(killedCode)
		return err
	})
	if report := o.exitsWith(exit.Code(killedCode)).report(); len(report.Results) != 1 {
		t.Errorf("%d rows were saved, want 1", len(report.Results))
	}
	if _, err := os.Stat(c.path + ".prom"); err == nil {
		t.Error("an output that keeps no progress was written")
	}
}

func TestAHangOrAnErrorOfNCCLLeadsWithSettingsThatDiffer(t *testing.T) {
	const difference = "NCCL_PROTO differs"
	for code, leads := range map[exit.Code]bool{exit.Timeout: true, exit.NCCL: true, exit.CUDA: false} {
		o := (&cluster{size: 2}).run(t, func(j *Job) error {
			j.AddFinding(result.Finding{Severity: result.Warning, Kind: "differs", Message: difference})
			j.Enter(Running, nil)
			if code == exit.Timeout {
				j.process.block()
			}
			return j.Agree(exit.Errorf(code, "it broke"))
		})
		finding := o.exitsWith(code).announced[0]
		if strings.HasPrefix(finding.Message, difference) != leads || strings.Contains(finding.Fix, "network") {
			t.Errorf("exit %d: got %+v; want the difference first: %v", code, finding, leads)
		}
	}
}

// hungFile is an output whose writes wait for a time, or else until the job has ended, and then give err.
func (c *cluster) hungFile(wait time.Duration, err error) Output {
	return Output{Path: c.path + ".csv", KeepsProgress: true, Write: func(io.Writer, *result.Report) error {
		select {
		case <-time.After(wait):
			return err
		case <-c.lifetime.Done():
			return ErrNothingToWrite
		}
	}}
}

const forEver = 1000 * timeout

// lines is a log that any goroutine may write to.
type lines struct {
	mutex sync.Mutex
	text  strings.Builder
}

func (l *lines) Write(text []byte) (int, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.text.Write(text)
}

func (l *lines) count(text string) int {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return strings.Count(l.text.String(), text)
}

func TestAHungFileHoldsUpNoOtherOutputAndIsNamed(t *testing.T) {
	for name, earlierSave := range map[string]func(*Job){
		"at the end":      func(*Job) {},
		"in a checkpoint": (*Job).Checkpoint,
		"as it goes":      (*Job).SaveProgress,
	} {
		t.Run(name, func(t *testing.T) {
			c, log := &cluster{size: 1}, &lines{}
			var piped atomic.Int32
			c.configure = func(_ int, config *Config) {
				pipe := Output{Path: os.DevNull, Kind: outfile.OwnPipe, Write: func(io.Writer, *result.Report) error {
					if c.lifetime.Err() == nil {
						piped.Add(1)
					}
					return nil
				}}
				config.Outputs = []Output{c.hungFile(forEver, nil), config.Outputs[0], pipe}
				config.Log = zerolog.New(log)
			}
			o := c.run(t, func(j *Job) error {
				earlierSave(j)
				return step(j, Running)
			})

			o.exitsWith(exit.Timeout).isReportedBy(0).blames("is waiting to write " + c.path + ".csv")
			if rows := len(o.report().Results); rows != 1 || piped.Load() != 1 {
				t.Errorf("%d rows were saved and %d reports piped, want 1 of each", rows, piped.Load())
			}
			if warnings := log.count("still waiting to write " + c.path + ".csv"); warnings != 1 {
				t.Errorf("%d warnings name the file, want 1", warnings)
			}
		})
	}
}

func TestASignalSavesTheOtherFilesAtOnceWhileOneHangs(t *testing.T) {
	c := &cluster{size: 1}
	c.configure = func(_ int, config *Config) { config.Outputs = []Output{c.hungFile(forEver, nil), config.Outputs[0]} }
	c.run(t, func(j *Job) error {
		j.Checkpoint()
		err := step(j, Running)
		c.signals[0] <- syscall.SIGTERM
		time.Sleep(time.Second / 4) // Some launchers allow no longer.
		j.process.exit(exit.SignalBase + int(syscall.SIGTERM))
		return err
	}).exitsWith(exit.SignalBase + exit.Code(syscall.SIGTERM))
}

func TestASlowFileThatFailsAfterAllFailsTheJob(t *testing.T) {
	c := &cluster{size: 1}
	var retracted atomic.Bool
	c.configure = func(_ int, config *Config) {
		config.Outputs = append(config.Outputs, c.hungFile(time.Minute, syscall.EIO))
		config.Retract = func() { retracted.Store(true) }
	}
	c.run(t, func(*Job) error { return nil }).exitsWith(exit.Internal).blames("input/output error")
	if !retracted.Load() {
		t.Error("the pass that was printed still stands")
	}
}

func TestAFailureThatStdoutDoesNotTakeIsLogged(t *testing.T) {
	for state, want := range map[string]int{"read": 0, "stalled": 1, "broken": 1} {
		c, log := &cluster{size: 1}, &lines{}
		c.configure = func(_ int, config *Config) {
			config.Log = zerolog.New(log)
			config.Drain = func() error {
				switch state {
				case "stalled":
					<-c.lifetime.Done()
				case "broken":
					return syscall.EPIPE
				}
				return nil
			}
		}
		c.run(t, func(*Job) error { return exit.Errorf(exit.NCCL, "it broke") }).exitsWith(exit.NCCL)
		if got := log.count("it broke"); got != want {
			t.Errorf("stdout is %s: the failure is logged %d times, want %d", state, got, want)
		}
	}
}
