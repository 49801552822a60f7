package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/testutil/testcluster"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// submit runs a batch file to its end. The line holds NAME=value settings, then sbatch with its options.
// The outcome's standard output is the job's log.
func submit(t *testing.T, c *testcluster.Cluster, line, file string, args ...string) *outcome {
	t.Helper()
	root := testenv.Root(t)
	env := []string{"env", "NCCLRUN_BIN=" + program(t, "ncclrun"), "NCCLRUN_MPIRUN=" + root + "/scripts/mpirun.sh"}
	script := []string{"--wait", "--output=log", filepath.Join(root, "deploy/slurm", file)}
	o := onHead(t, c, env, strings.Fields(line), script, args)
	o.stdout = o.file("log")
	return o
}

func TestTheBatchFileForSrunWithNoPMI(t *testing.T) {
	hostOnly(t)
	c := testcluster.New(t, 3)
	c.StartSlurm(2)

	// This notes the secret of each task, and then becomes ncclrun.
	const spy = "#!/bin/sh\necho \"$NCCLRUN_TOKEN\" >>tokens\nexec '%s' \"$@\"\n"
	c.Install("spy", fmt.Sprintf(spy, program(t, "ncclrun")))
	o := submit(t, c, "NCCLRUN_BIN=spy sbatch --gpus=4", "srun-tcp.sbatch", clusterFlags(shortSweep)...)
	o.exits(0).passedOn(c, "node1", "node1", "node2", "node2")
	first := strings.Fields(o.file("tokens"))[0]
	wantEqual(o, "the digits of the secret", len(first), 64)
	wantNoText(o, "the log and the report", o.stdout+o.file("r.json"), first)

	// The other tasks outlive a killed one, and name it.
	const killOne = "NCCLRUN_BIN=spy NCCLRUN_DRILL=kill:1:check sbatch --nodes=3 --gpus-per-node=1"
	o = submit(t, c, killOne, "srun-tcp.sbatch", clusterFlags(shortSweep+" -T 10")...)
	o.exitsNonZero().says("rank 1 on node2").blames(1)
	wantEqual(o, "tasks of both jobs that had the first's secret", strings.Count(o.file("tokens"), first), 2)

	const stopOne = "NCCLRUN_DRILL=stop:1:check sbatch --nodes=2 --gpus-per-node=2"
	o = submit(t, c, stopOne, "srun-tcp.sbatch", clusterFlags(shortSweep+" -T 5")...)
	o.exits(exitTimeout).blames(1).leavesNoProcess()
}

func TestBatchFilesGiveEachTaskAGPUHoweverTheyAreAskedFor(t *testing.T) {
	hostOnly(t)
	c := testcluster.New(t, 2)
	c.StartSlurm(4)
	c.Install("show", "#!/bin/sh\necho \"$(hostname) sees $CUDA_VISIBLE_DEVICES\"\n")

	for _, job := range []struct {
		file, request string
		perNode       int
	}{
		{"srun.sbatch", "--gpus=8", 4},
		{"srun.sbatch", "--nodes=2 --gpus=4", 2},
		{"srun.sbatch", "", 4},
		{"mpirun.sbatch", "--gpus=6", 4},
	} {
		o := submit(t, c, "NCCLRUN_BIN=show sbatch "+job.request, job.file).exits(0)
		for _, node := range c.Names() {
			task := regexp.MustCompile(fmt.Sprintf(`(?m)^%s sees \d(,\d){%d}$`, node, job.perNode-1))
			what := fmt.Sprintf("%s %s: tasks on %s that see %d GPUs", job.file, job.request, node, job.perNode)
			wantEqual(o, what, len(task.FindAllString(o.stdout, -1)), job.perNode)
		}
	}

	c.Install("show", "#!/bin/sh\necho \"$(hostname) sees $CUDA_VISIBLE_DEVICES and gets $*\"\n")
	o := submit(t, c, "NCCLRUN_BIN=show sbatch --gpus=5", "srun-tcp.sbatch", "check").exits(0)
	for _, node := range c.Names() {
		o.saysOnce(node + ` sees \d,\d,\d and gets check --per-host 3`)
	}
}
