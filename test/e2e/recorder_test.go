package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/format/recording"
	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

const (
	ncclWithRecorder   = 22700
	ncclThatKeepsCount = 23100 // of a channel's work, after a send to oneself or a graph among plain calls

	launchesOnly = "NCCLRUN_RECORDER_GPU_TIMES=0"
)

// withRecorder returns the settings that make a job record in the folder, to start a line with.
func withRecorder(t *testing.T, folder string) string {
	t.Helper()
	plugin := program(t, "libnccl-profiler-ncclrun.so")
	return "NCCL_PROFILER_PLUGIN=" + plugin + " " + recording.FolderVariable + "=" + folder
}

// recordingsIn reads the recordings of a job that has ended, in the order of their ranks.
func recordingsIn(t *testing.T, folder string, ranks int) []*activity.Record {
	t.Helper()
	files, err := os.ReadDir(folder)
	testenv.Must(t, err)
	if len(files) != ranks {
		t.Fatalf("%d ranks left %d recordings", ranks, len(files))
	}
	records := make([]*activity.Record, ranks)
	for _, file := range files {
		r, err := recording.Read(filepath.Join(folder, file.Name()))
		testenv.Must(t, err)
		if r.WorldSize != ranks || records[r.Rank] != nil || r.Life == activity.Running || len(r.Groups) == 0 {
			t.Fatalf("%s has rank %d of %d, life %d and groups %v", r.Path, r.Rank, r.WorldSize, r.Life, r.Groups)
		}
		t.Logf("rank %d of job %q has %d operations, and the gaps %q", r.Rank, r.Job, len(r.Operations), r.Gaps)
		records[r.Rank] = r
	}
	return records
}

// checkRanksMeet checks that every operation is on all the ranks that it needs, with one sequence and size.
func checkRanksMeet(t *testing.T, records []*activity.Record) {
	t.Helper()
	absent := map[string]int{}
	for _, r := range records {
		if r.Job != records[0].Job || r.Dropped != 0 {
			t.Errorf("rank %d is of job %q, rank 0 of %q, and it dropped %d", r.Rank, r.Job, records[0].Job, r.Dropped)
		}
		for _, o := range r.Operations {
			group := r.Groups[o.Group]
			what, members := o.Name, 2
			switch o.Name {
			case activity.Send:
				what = fmt.Sprint(group.Place, " to ", o.Peer)
			case activity.Receive:
				what = fmt.Sprint(o.Peer, " to ", group.Place)
			default:
				members = group.Size
			}
			meeting := fmt.Sprintf("%s, number %d in %s, of %d bytes", what, o.Sequence, group.Name, o.Bytes)
			if _, met := absent[meeting]; !met {
				absent[meeting] = members
			}
			absent[meeting]--
		}
	}
	for meeting, count := range absent {
		if count != 0 {
			t.Fatalf("%s lacks %d ranks", meeting, count)
		}
	}
}

// recordedRun is a benchmark, and what each of its ranks must record.
type recordedRun struct {
	settings, arguments string
	name                string
	bytes               int64
	least               int
	// timedFrom is the first release of NCCL that gives true GPU times for it.
	timedFrom int
}

func (c recordedRun) check(t *testing.T, r *activity.Record, nccl int) {
	t.Helper()
	if r.GPU == "" {
		t.Errorf("rank %d does not say which GPU it used", r.Rank)
	}
	if r.LaunchesOnly != (c.settings == launchesOnly) {
		t.Errorf("rank %d has LaunchesOnly %v", r.Rank, r.LaunchesOnly)
	}
	wantedState := activity.Completed
	if r.LaunchesOnly {
		wantedState = activity.Launched
	}

	var durations []time.Duration
	for _, o := range r.Operations {
		if o.State != wantedState || o.Duration > time.Duration(r.Seen-r.Began) {
			t.Fatalf("rank %d of a healthy job, which ran for %d ns, has %+v", r.Rank, r.Seen-r.Began, o)
		}
		if o.Name == c.name && o.Bytes == c.bytes && o.Type == "float32" {
			durations = append(durations, o.Duration)
			if c.settings == trees && !o.EndsEarly || o.Name == activity.ReduceScatter && o.EndsEarly {
				t.Fatalf("rank %d has the wrong EndsEarly in %+v", r.Rank, o)
			}
		}
	}
	if len(durations) < c.least {
		t.Fatalf("rank %d has %d of %s at %d bytes, and not %d", r.Rank, len(durations), c.name, c.bytes, c.least)
	}
	slices.Sort(durations)
	if !r.LaunchesOnly && nccl >= c.timedFrom && durations[len(durations)/2] == 0 {
		t.Errorf("most of rank %d's operations have no GPU time: %v", r.Rank, durations)
	}
}

func TestTheRecorderFollowsRealNCCL(t *testing.T) {
	nccl := int(gpuOnly(t))
	if nccl < ncclWithRecorder {
		t.Skip("the recorder needs NCCL 2.27")
	}
	const (
		ranks = 3
		whole = 3 << 20
	)
	each(t, []recordedRun{
		{arguments: "all_reduce", name: activity.AllReduce, bytes: whole, least: 10},
		{settings: trees, arguments: "all_reduce", name: activity.AllReduce, bytes: whole, least: 10},
		{arguments: "reduce_scatter", name: activity.ReduceScatter, bytes: whole, least: 10},
		{arguments: "sendrecv", name: activity.Receive, bytes: whole, least: 10},
		{arguments: "alltoall", name: activity.Send, bytes: whole / ranks, least: 20, timedFrom: ncclThatKeepsCount},
		{
			arguments: "all_reduce -G 8", timedFrom: ncclThatKeepsCount,
			name: activity.AllReduce, bytes: whole, least: 80,
		},
		{
			settings: launchesOnly, arguments: "all_reduce",
			name: activity.AllReduce, bytes: whole, least: 10,
		},
	}, func(t *testing.T, c recordedRun) {
		folder := t.TempDir()
		line := fmt.Sprint(withRecorder(t, folder), " ", c.settings, " ncclrun ", c.arguments)
		run(t, ranks, line+" -b 3M -e 3M -n 5 --json r.json").verified(2)

		records := recordingsIn(t, folder, ranks)
		checkRanksMeet(t, records)
		for _, r := range records {
			c.check(t, r, nccl)
		}
	})
}

func TestTheRecorderIsInstalled(t *testing.T) {
	hostOnly(t)
	o := shell(t, `
		"$root/packaging/install.sh" "$built" .
		readelf --dynamic --dyn-syms lib/libnccl-profiler-ncclrun.so`,
		"built="+filepath.Dir(program(t, "ncclrun")))
	o.exits(0).says("ncclProfiler_v4", "ncclProfiler_v5", "NODELETE")
}
