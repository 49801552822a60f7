package recording_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/activity"
	rt "github.com/ncclrun/ncclrun/internal/testutil/recordertest"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

func TestTheLauncherNamesTheProcess(t *testing.T) {
	t.Parallel()
	const (
		srun = "SLURM_JOB_ID=12 SLURM_STEP_ID=3 SLURM_PROCID=5 SLURM_STEP_NUM_TASKS=6 SLURMD_NODENAME=n7 "
		mpi  = "OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=4 PMIX_NAMESPACE=99 "
		run  = "RANK=1 WORLD_SIZE=8 TORCHELASTIC_RUN_ID=abc MASTER_PORT=29500 TORCHELASTIC_RESTART_COUNT=2 "
	)
	for env, wanted := range map[string]string{
		"":                                    `-1 of 0 on "" in ""`,
		srun:                                  `5 of 6 on "n7" in "slurm 12 step 3"`,
		srun + "SLURM_RESTART_COUNT=1":        `5 of 6 on "n7" in "slurm 12 restart 1 step 3"`,
		srun + "RANK=9 WORLD_SIZE=8":          `5 of 6 on "n7" in "slurm 12 step 3"`,
		srun + "RANK=1x WORLD_SIZE=8":         `5 of 6 on "n7" in "slurm 12 step 3"`,
		srun + "PMI_RANK=1 PMI_SIZE=2":        `1 of 2 on "n7" in "slurm 12 step 3"`,
		srun + mpi:                            `3 of 4 on "" in "slurm 12 mpi 99"`,
		srun + run:                            `1 of 8 on "n7" in "slurm 12 torchrun abc port 29500 restart 2"`,
		mpi + run + "GROUP_WORLD_SIZE=2":      `1 of 8 on "" in "torchrun abc port 29500"`,
		"SLURM_JOB_ID=12 SLURM_PROCID=0":      `-1 of 0 on "" in "slurm 12"`,
		"NODE_NAME=a\x1bb NCCLRUN_JOB_ID=pod": "-1 of 0 on \"a\ufffdb\" in \"job pod\"",
		"RANK=0 WORLD_SIZE=1":                 `-1 of 0 on "" in ""`, // The communicator has two.
	} {
		rank := rt.Start(t, rt.Rank{Folder: t.TempDir(), Host: "gpu/1", Env: strings.Fields(env)})
		r := read(t, rank.Play(rt.Open(0, 2, 0)).Path())
		want(t, env, fmt.Sprintf("%d of %d on %q in %q", r.Rank, r.WorldSize, r.Node, r.Job), wanted)
		want(t, "host", r.Host, "gpu/1")
		want(t, "pid", r.PID, rank.PID())
		want(t, "source", r.Source, activity.Recorder)
		want(t, "path", r.Path, rank.Path())
	}
}

func TestAProcessOfSeveralGPUsHasAGroupForEach(t *testing.T) {
	t.Parallel()
	rank := rt.Start(t, rt.Rank{Folder: t.TempDir(), Rank: 1, WorldSize: 2}).Play(rt.Open(5, 4, 2), rt.Open(5, 4, 3))
	r := read(t, rank.Path())
	want(t, "rank", r.Rank, 1)
	want(t, "groups", r.Groups, []activity.Group{{Name: "0x5", Size: 4, Place: 2}, {Name: "0x5", Size: 4, Place: 3}})
}

func TestHowAProcessEnds(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name  string
		steps []rt.Step
		end   func(*rt.Process)
		want  activity.Life
	}{
		{name: "it exits", end: (*rt.Process).Exit, want: activity.Exited},
		{name: "it is killed", end: (*rt.Process).Kill, want: activity.Died},
		{name: "its child outlives it", steps: []rt.Step{rt.LeaveChild}, end: (*rt.Process).Kill, want: activity.Died},
		{
			name:  "its child calls the plugin and exits",
			steps: []rt.Step{rt.InChild(rt.Finish(0, ms), rt.Launch(allReduce), rt.Open(1, 2, 0), rt.Close(0))},
			end:   (*rt.Process).Kill, want: activity.Died,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			rank := start(t, 0).Play(rt.Stall(allReduce)).Play(c.steps...)
			want(t, "life before the end", read(t, rank.Path()).Life, activity.Running)
			c.end(rank)
			r := read(t, rank.Path())
			want(t, "life", r.Life, c.want)
			want(t, "progress", progress(r), "1 started")
			want(t, "groups", len(r.Groups), 1)
		})
	}
}

func TestAProcessInAnotherPIDNamespaceIsSeenToRun(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	wrapper := unshare(t, "--pid", "--fork", "--kill-child")
	rank := rt.Start(t, rt.Rank{Folder: folder, Wrapper: wrapper}).Play(rt.Open(0, 2, 0))
	path := filepath.Join(folder, list(t, folder)[0])
	want(t, "pid", read(t, path).PID, 1)
	want(t, "life", read(t, path).Life, activity.Running)
	rank.Kill()
	await(t, "its death", func() bool { return read(t, path).Life == activity.Died })
}

func TestOneRecordingOutlastsThePluginsClosing(t *testing.T) {
	t.Parallel()
	rank := start(t, 0).Play(rt.Complete(allReduce, ms), rt.Close(0))
	closed := read(t, rank.Path())
	await(t, "a heartbeat", func() bool { return read(t, rank.Path()).Seen > closed.Seen })

	r := read(t, rank.Play(rt.Open(0, 4, 1), rt.Stall(allReduce)).Path())
	want(t, "progress", progress(r), "1 done 1ms, 1 started")
	want(t, "the beginning", r.Began, closed.Began)
}

func TestTheHeartbeatStopsWithTheProcess(t *testing.T) {
	t.Parallel()
	before := time.Now().UnixNano()
	rank := start(t, 0)
	statuses := func() string {
		paths, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", rank.PID()))
		testenv.Must(t, err)
		var all []byte
		for _, path := range paths {
			status, err := os.ReadFile(path)
			testenv.Must(t, err)
			all = append(all, status...)
		}
		return string(all)
	}

	blocked := regexp.MustCompile(`(?s)Name:\tncclrun-record.*?SigBlk:\t(\w+)`).FindStringSubmatch(statuses())
	if blocked == nil {
		t.Fatalf("no thread of the recorder's has a mask of signals:\n%s", statuses())
	}
	mask, err := strconv.ParseUint(blocked[1], 16, 64)
	testenv.Must(t, err)
	const unblockable = 1<<(syscall.SIGKILL-1) | 1<<(syscall.SIGSTOP-1)
	want(t, "the signals that the thread blocks", int32(mask|unblockable)&0x7fffffff, 0x7fffffff)

	rank.Signal(syscall.SIGSTOP)
	await(t, "both threads to stop", func() bool { return strings.Count(statuses(), "(stopped)") == 2 })
	stopped := read(t, rank.Path())
	if after := time.Now().UnixNano(); stopped.Began < before || stopped.Seen < stopped.Began || stopped.Seen > after {
		t.Errorf("it ran from %d to %d, and its record from %d to %d", before, after, stopped.Began, stopped.Seen)
	}
	time.Sleep(120 * ms)
	want(t, "life", read(t, rank.Path()).Life, activity.Running)
	want(t, "the heartbeat", read(t, rank.Path()).Seen, stopped.Seen)

	rank.Signal(syscall.SIGCONT)
	await(t, "a heartbeat", func() bool { return read(t, rank.Path()).Seen > stopped.Seen })
}
