package job

import (
	"io"
	"os"
	"strings"
	"testing"
	"time"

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
