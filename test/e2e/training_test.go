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

// trainingCulprit is the rank that causes every fault of the scripts in testdata/training.
const trainingCulprit = 1

// training is a PyTorch job on the GPU, with a folder for each kind of file that it leaves.
type training struct {
	cmd                    *exec.Cmd
	recordings, dumps, log string
}

// trees makes NCCL take the algorithm whose ends it reports early.
const trees = "NCCL_ALGO=allreduce:tree"

// prepareTraining takes a script's name and its arguments.
func prepareTraining(t *testing.T, ranks int, line string, settings ...string) training {
	t.Helper()
	testenv.NeedGPU(t)
	script, arguments, _ := strings.Cut(line, " ")
	argv := slices.DeleteFunc(localTorchrun(t, ranks), func(word string) bool { return word == "--no-python" })
	argv = append(argv, filepath.Join(testenv.Root(t), "test/e2e/testdata/training", script))

	job := training{recordings: t.TempDir(), dumps: t.TempDir(), log: filepath.Join(t.TempDir(), "job.log")}
	job.cmd = exec.Command(argv[0], append(argv[1:], strings.Fields(arguments)...)...)
	job.cmd.Dir = t.TempDir()
	job.cmd.Env = append(environment(t),
		"NCCL_PROFILER_PLUGIN="+program(t, "libnccl-profiler-ncclrun.so"),
		"NCCLRUN_RECORDER_DIR="+job.recordings,
		"TORCH_FR_DUMP_TEMP_FILE="+filepath.Join(job.dumps, "rank_"),
		"TORCH_NCCL_DUMP_ON_TIMEOUT=1",
		"TORCH_NCCL_WAIT_TIMEOUT_DUMP_MILSEC=2000",
		"PYTHONDONTWRITEBYTECODE=1",
	)
	job.cmd.Env = append(job.cmd.Env, settings...)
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
	for name, c := range map[string]struct {
		line, kind string
		ranks      int
		settings   []string
	}{
		"hang":           {line: "train.py hang", kind: "never_joined", ranks: 3},
		"second group":   {line: "train.py group-hang", kind: "never_joined", ranks: 4},
		"among trees":    {line: "train.py group-hang", kind: "never_joined", ranks: 4, settings: []string{trees}},
		"in a pipeline":  {line: "pipeline.py hang", kind: "unmatched", ranks: 4},
		"different size": {line: "train.py mismatch", kind: "mismatch", ranks: 3},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			job := prepareTraining(t, c.ranks, c.line+" --timeout 16", c.settings...)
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
			if c.kind != "mismatch" { // NCCL may notice a mismatch, and end the job before any dump.
				o := explained(t, job.dumps)
				namesTheCulprit(o, c.kind)
				script := strings.Fields(c.line)[0]
				dump, err := os.ReadFile(filepath.Join(job.dumps, "rank_1"))
				if err == nil && strings.Contains(string(dump), script) { // PyTorch may leave the stacks out.
					o.says(script + `:\d+`)
				}
			}
		})
	}
}

func TestFaultExplainNamesTheKilledRankOfATraining(t *testing.T) {
	job := prepareTraining(t, 4, "train.py kill")
	job.run(t, nil).exitsNonZero()
	namesTheCulprit(explained(t, job.recordings, job.dumps, job.log), "killed")

	// torchrun may end the others within one of the recorder's heartbeats. The recordings alone then name no one.
	o := explained(t, job.recordings).exitsOneOf(0, exitBadVerdict).says("died")
	if ranks := o.report().Findings[0].Ranks; len(ranks) > 0 && !slices.Equal(ranks, []int{trainingCulprit}) {
		o.fail("the recordings alone blame the ranks %v", ranks)
	}
}

func TestOnAnIdleGPUExplainNamesTheLateRankOfATraining(t *testing.T) {
	for _, ranks := range []int{3, 4} {
		job := prepareTraining(t, ranks, "train.py late --steps 40")
		job.run(t, nil).exits(0)
		o := explained(t, job.recordings, job.log)
		namesTheCulprit(o, "straggler")
		t.Log(o.report().Findings[0].Message)
	}
}

func TestOnAnIdleGPUExplainPassesAHealthyTraining(t *testing.T) {
	for i := range *healthyTrainings {
		job := prepareTraining(t, 4-i%2, "train.py healthy --steps 40")
		job.run(t, nil).exits(0)
		o := explained(t, job.recordings, job.dumps, job.log).exits(0)
		wantEqual(o, "findings", len(o.report().Findings), 0)
		wantNonZero(o, "the bus bandwidth", o.report().Explain.Traffic[0].BusBandwidth)
	}
}
