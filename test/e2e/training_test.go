package e2e

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

var healthyTrainings = flag.Int("healthy-trainings", 1, "how many healthy training jobs explain must pass")

// trainingCulprit is the rank that causes every fault of testdata/training/train.py.
const trainingCulprit = 1

// training is a PyTorch job on the GPU, with a folder for each kind of file that it leaves.
type training struct {
	cmd                    *exec.Cmd
	recordings, dumps, log string
}

func prepareTraining(t *testing.T, ranks int, arguments string) training {
	t.Helper()
	testenv.NeedGPU(t)
	argv := slices.DeleteFunc(localTorchrun(t, ranks), func(word string) bool { return word == "--no-python" })
	argv = append(argv, filepath.Join(testenv.Root(t), "test/e2e/testdata/training/train.py"))

	job := training{recordings: t.TempDir(), dumps: t.TempDir(), log: filepath.Join(t.TempDir(), "job.log")}
	job.cmd = exec.Command(argv[0], append(argv[1:], strings.Fields(arguments)...)...)
	job.cmd.Dir = t.TempDir()
	job.cmd.Env = append(environment(t),
		"NCCL_PROFILER_PLUGIN="+program(t, "libnccl-profiler-ncclrun.so"),
		"NCCLRUN_RECORDER_DIR="+job.recordings,
		"TORCH_FR_DUMP_TEMP_FILE="+filepath.Join(job.dumps, "rank_"),
		"TORCH_NCCL_DUMP_ON_TIMEOUT=1",
		"TORCH_NCCL_WAIT_TIMEOUT_DUMP_MILSEC=2000",
	)
	return job
}

// run runs the job to its end, and saves its log.
func (job training) run(t *testing.T, meanwhile func(stdout func() string)) *outcome {
	t.Helper()
	o := finish(t, job.cmd, meanwhile)
	testenv.Must(t, os.WriteFile(job.log, []byte(o.stdout+o.stderr), 0o600))
	return o
}

// namesTheCulprit wants one error, of one of the kinds, that names that rank and no host.
func namesTheCulprit(o *outcome, kinds ...string) {
	o.t.Helper()
	isWarning := func(f result.Finding) bool { return f.Severity != result.Error }
	findings := slices.DeleteFunc(o.exits(exitBadVerdict).report().Findings, isWarning)
	if len(findings) != 1 || !slices.Contains(kinds, findings[0].Kind) || len(findings[0].Hosts) > 0 ||
		!slices.Equal(findings[0].Ranks, []int{trainingCulprit}) {
		o.fail("got %+v, want rank %d and one of %v", findings, trainingCulprit, kinds)
	}
}

func explained(t *testing.T, paths ...string) *outcome {
	t.Helper()
	return run(t, 0, "ncclrun explain --json r.json "+strings.Join(paths, " "))
}

func TestFaultExplainNamesTheRankThatHungATraining(t *testing.T) {
	for _, c := range []struct {
		fault, kind string
		ranks       int
	}{
		{fault: "hang", kind: "never_joined", ranks: 3},
		{fault: "group-hang", kind: "never_joined", ranks: 4},
		{fault: "mismatch", kind: "mismatch", ranks: 3},
	} {
		t.Run(c.fault, func(t *testing.T) {
			job := prepareTraining(t, c.ranks, c.fault+" --timeout 16")
			job.run(t, func(stdout func() string) {
				watch := command(t, 0, "ncclrun explain --watch --stop-on-fault --json r.json "+job.recordings)
				namesTheCulprit(finish(t, watch, func(watched func() string) {
					awaitOutput(t, stdout, "fault begins")
					began := time.Now()
					awaitOutput(t, watched, "started by")
					t.Logf("the watch named it after %v", time.Since(began))
				}), c.kind)
			}).exitsNonZero()

			namesTheCulprit(explained(t, job.recordings), c.kind)
			namesTheCulprit(explained(t, job.recordings, job.dumps, job.log), c.kind)
			if c.fault != "mismatch" { // NCCL may notice a mismatch, and end the job before any dump.
				namesTheCulprit(explained(t, job.dumps).says(`train\.py:\d+`), c.kind)
			}
		})
	}
}

func TestFaultExplainNamesTheKilledRankOfATraining(t *testing.T) {
	job := prepareTraining(t, 4, "kill")
	job.run(t, nil).exitsNonZero()
	namesTheCulprit(explained(t, job.recordings, job.dumps, job.log), "killed")

	// torchrun may end the others too soon for the recordings alone to be certain.
	o := explained(t, job.recordings).exitsOneOf(0, exitBadVerdict)
	if findings := o.report().Findings; len(findings) == 0 || !slices.Equal(findings[0].Ranks, []int{trainingCulprit}) {
		o.fail("the recordings alone gave %+v, want rank %d", findings, trainingCulprit)
	}
}

func TestExplainNamesTheLateRankOfATraining(t *testing.T) {
	job := prepareTraining(t, 3, "late --steps 200")
	job.run(t, nil).exits(0)
	namesTheCulprit(explained(t, job.recordings, job.log), "straggler")
}

func TestExplainPassesAHealthyTraining(t *testing.T) {
	for i := range *healthyTrainings {
		job := prepareTraining(t, 3+i%2, "healthy --steps 200")
		job.run(t, nil).exits(0)
		o := explained(t, job.recordings, job.dumps, job.log).exits(0)
		wantEqual(o, "findings", len(o.report().Findings), 0)
		wantNonZero(o, "the bus bandwidth", o.report().Explain.Traffic[0].BusBandwidth)
	}
}
