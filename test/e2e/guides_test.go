package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/inspect/ras/rastest"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/testutil/nightly"
	"github.com/ncclrun/ncclrun/internal/testutil/standin"
	"github.com/ncclrun/ncclrun/internal/testutil/testcluster"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// These tests follow the guides of docs/guides as they are written. Each sets up what its guide's reader would have.

// guideProgram is the ncclrun of a guide's hosts. It is a format that takes the real program and the flags that end a
// check's line. A host with a file HOST.env has the stand-in driver that it describes. The flags that come last win,
// and cut the work down to what hosts with no GPU do in seconds. The priority takes the cores from other tests.
const guideProgram = `#!/bin/bash
set -a
driver=./$(hostname).env
if [[ -r $driver ]]; then source "$driver"; fi
case $1 in
check) set -- "$@" %[2]s ;;
soak) set -- "$@" --duration 1s --load=false -e 16K ;;
all_reduce) set -- "$@" -b 64K -e 64K ;;
esac
exec nice -n -20 '%[1]s' "$@"
`

// equipForGuides gives a cluster the installed programs, deploy/ and a file of its hosts. It returns the way to start
// a command on the head.
func equipForGuides(t *testing.T, c *testcluster.Cluster, checkFlags string) func(...string) *exec.Cmd {
	root := testenv.Root(t)
	c.Install("ncclrun", fmt.Sprintf(guideProgram, program(t, "ncclrun"), checkFlags))
	c.Install("ncclrun-mpirun", fmt.Sprintf("#!/bin/sh\nexec '%s/scripts/mpirun.sh' \"$@\"\n", root))
	testenv.Must(t, os.Symlink(filepath.Join(root, "deploy"), filepath.Join(c.Dir, "deploy")))
	testenv.WriteFile(t, filepath.Join(c.Dir, "hosts"), strings.Join(c.Names(), "\n")+"\n", 0o644)

	settings := append(c.WrapperEnv(testcluster.OpenMPI(t)), "NCCLRUN_BIN=ncclrun", "NCCLRUN_BACKEND=host")
	return func(argv ...string) *exec.Cmd {
		cmd := c.Head.Command(argv...)
		cmd.Env = append(cmd.Env, settings...)
		return cmd
	}
}

// giveDriver has a host's ncclrun see a machine, until the returned function is called.
func giveDriver(t *testing.T, c *testcluster.Cluster, host string, machine *standin.Host) (remove func()) {
	path := filepath.Join(c.Dir, host+".env")
	testenv.WriteFile(t, path, strings.Join(append(machine.Environ(nil), "NCCLRUN_BACKEND=nccl"), "\n"), 0o644)
	return func() { testenv.Must(t, os.Remove(path)) }
}

// unpackJob puts the files of a job that ran on an H100 into a folder, under the names that the guides use.
func unpackJob(t *testing.T, job, dir string) {
	const script = `cp -R "$root/internal/command/explain/testdata/h100/$job/." . && gunzip -rN .
		mv rec recordings
		if [ -e job.log ]; then mv job.log slurm-4711.out; fi
		cp -pR . "$dir"`
	shell(t, script, "job="+job, "dir="+dir).exits(0)
}

// This test times real links, so it does not run beside this package's other tests. The slow link has a fifth of the
// others' speed, and the tolerance lies midway, so that noise decides nothing.
func TestStandInTheGuidesThatFindASlowHost(t *testing.T) {
	c := newFabric(t, 4, fabricMbit)
	start := equipForGuides(t, c, "-e 128K --tolerance 50")
	accept := readTranscript(t, "docs/guides/accept-a-cluster.md", start)
	slower := readTranscript(t, "docs/guides/a-job-got-slower.md", start)
	slower.outcomes = accept.outcomes

	var removals []func()
	for i, gpus := range []int{8, 7, 8, 8} {
		machine := nodeOf(gpus)
		for gpu := range machine.GPUs {
			machine.GPUs[gpu].Name = "Stand-in GPU"
		}
		removals = append(removals, giveDriver(t, c, c.Hosts[i].Name, standin.Install(t, machine)))
	}
	accept.follow("List the hosts", "Examine")
	for _, remove := range removals {
		remove()
	}

	c.Hosts[2].Shape(fabricMbit / 5)
	accept.follow("Find")
	readme := readTranscript(t, "README.md", start)
	readme.outcomes = accept.outcomes
	readme.follow("ncclrun")
	c.Hosts[2].Shape(fabricMbit)
	accept.follow("deep check", "Burn", "Keep")

	unpackJob(t, "late", c.Dir)
	c.Hosts[2].Shape(fabricMbit / 5)
	slower.follow("Ask", "Measure", "Find")
}

func TestTheGuideToAJobThatHung(t *testing.T) {
	hostOnly(t)
	dir := t.TempDir()
	reply := read(t, filepath.Join(testenv.Root(t), "internal/inspect/ras/testdata/2.32-behind-1.json"))
	ras := (&rastest.Server{Replies: []string{reply}}).Start(t)
	path := filepath.Dir(program(t, "ncclrun")) + ":" + os.Getenv("PATH")
	guide := readTranscript(t, "docs/guides/a-job-hung.md", func(argv ...string) *exec.Cmd {
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Dir = dir
		cmd.Env = append(environment(t), "PATH="+path, "NCCL_RAS_ADDR="+ras, "NCCLRUN_RECORDER_DIR="+dir+"/none")
		return cmd
	})

	unpackJob(t, "hang", dir)
	guide.follow("still running", "Name the rank", "next time")
}

// shBlock gives the guide's block of shell commands that has these words.
func shBlock(t *testing.T, guide, words string) string {
	t.Helper()
	for _, block := range codeBlocks(read(t, filepath.Join(testenv.Root(t), "docs/guides", guide))) {
		if block.language == "sh" && strings.Contains(block.text, words) {
			return block.text
		}
	}
	t.Fatalf("%s has no commands with %q", guide, words)
	return ""
}

// A step that srun starts from outside a job gets one node unless it asks for more.
func TestTheGuidesReachEveryNodeOfAJob(t *testing.T) {
	hostOnly(t)
	c := testcluster.New(t, 3)
	c.Install("ncclrun", "#!/bin/sh\ntouch \"watched/$(hostname)\"\n")
	c.StartSlurmWith(testcluster.Slurm{GPUs: 1, NodePrefix: "gpu", Settings: []string{"FirstJobId=4711"}})
	reaches := func(folder, script string) {
		t.Helper()
		onHead(t, c, []string{"bash", "-ec", script + "\necho " + folder + "/*; rm -r " + folder}).exits(0).
			says(fmt.Sprintf("%[1]s/node1 %[1]s/node2 %[1]s/node3", folder))
	}

	const job = `mkdir watched
		sbatch --nodes=3 --wrap 'touch started; until [ -e done ]; do sleep 0.1; done'
		until [ -e started ]; do sleep 0.1; done
	`
	reaches("watched", job+shBlock(t, "a-job-hung.md", "--watch")+"touch done")

	const record = `srun --nodes=3 sh -c 'cd /dev/shm; mkdir ncclrun-recorder-0; touch ncclrun-recorder-0/$(hostname)'
	`
	reaches("recordings", record+shBlock(t, "a-job-hung.md", "cp -p"))
	script := "#!/bin/sh\n" + shBlock(t, "a-job-got-slower.md", "cp -p")
	testenv.WriteFile(t, filepath.Join(c.Dir, "job.sh"), script, 0o755)
	reaches("recordings", "sbatch --wait --nodes=3 --ntasks=6 job.sh")
}

func TestStandInTheGuideToChecksBeforeJobs(t *testing.T) {
	hostOnly(t)
	s := newSite(t)
	start := equipForGuides(t, s.Cluster, anySpeed)
	guide := readTranscript(t, "docs/guides/check-before-jobs.md", s.Hosts[0].Command)

	remove := giveDriver(t, s.Cluster, "node1", standin.Install(t, nodeOf(1)))
	guide.follow("by hand")
	remove()
	guide.start = start

	s.arm("gpu3.prolog.sh", nodeWithBadGPU(t, siteGPUs, 1))
	guide.follow("Submit")
	s.ended("gpu3.prolog.sh")
	await(t, "the job to be requeued", func() bool {
		return strings.Contains(s.shell("scontrol show job").exits(0).stdout, "Restarts=1")
	})
	s.shell("scancel --user=root").exits(0)
	s.awaitStates("idle idle drain")
	guide.follow("drained", "back")
	s.awaitStates("idle idle idle")

	testenv.WriteFile(t, s.path("train.sh"), "#!/bin/sh\n", 0o755)
	guide.start = func(argv ...string) *exec.Cmd {
		return start(slices.Concat([]string{"env", "NCCLRUN_DRILL=kill:0:check"}, argv)...)
	}
	guide.follow("spare")
}

// kubectlWithLogs is a format that takes the real kubectl. No kubelet runs the pods, so it gives their log from a file.
const kubectlWithLogs = `#!/bin/sh
if [ "$1" = logs ]; then exec cat pods.log; fi
KUBECONFIG=$PWD/kubeconfig KUBECACHEDIR=$PWD/cache exec '%s' "$@"
`

func TestTheGuideToKubernetes(t *testing.T) {
	hostOnly(t)
	c := testcluster.New(t, 0)
	startAPIServer(t, c)
	c.Install("kubectl", fmt.Sprintf(kubectlWithLogs, filepath.Join(testenv.Tool(t, "kubernetes"), "bin/kubectl")))
	guide := readTranscript(t, "docs/guides/kubernetes.md", equipForGuides(t, c, ""))
	guide.follow("secret", "Start")

	pods := runIndexedJob(t, "job.yaml", readManifest(t, "job.yaml")["Job"].Spec, "ncclrun-%d.ncclrun")
	testenv.WriteFile(t, filepath.Join(c.Dir, "pods.log"), pods.stdout, 0o644)
	guide.follow("Read", "Keep", "Clean up")
}

func TestTheGuideToNightlyChecks(t *testing.T) {
	hostOnly(t)
	c := testcluster.New(t, 3)
	guide := readTranscript(t, "docs/guides/watch-nightly.md", equipForGuides(t, c, anySpeed))
	c.StartSlurm(1)
	guide.follow("first night")
	refused := finish(t, guide.start("bash", "-c", "deploy/slurm/nightly.sh --partition=none 2>&1"), nil)
	refused.exits(1).says("the check left no results")

	nights := filepath.Join(c.Dir, "nights")
	testenv.Must(t, os.RemoveAll(nights))
	testenv.Must(t, os.Mkdir(nights, 0o755))
	failingNIC := nightly.Decline(20, 10, 0.08, nightly.Only(nightly.Site{Stage: result.StageRail, Host: 5, Index: 3}))
	fleet := nightly.Fleet{Hosts: 8, GPUs: 8, Noise: 0.005, Brief: true, Effects: []nightly.Effect{failingNIC}}
	testenv.Must(t, fleet.Write(nights, 30))
	guide.follow("declines")
}
