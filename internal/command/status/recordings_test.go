package status

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/format/recording"
	"github.com/ncclrun/ncclrun/internal/inspect/ras/rastest"
	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/testutil/recordertest"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// world is the recorder's number for the communicator that rastest.Hash(0) names.
const world = 0xc0

var allReduce = recordertest.Operation{Communicator: world}

// recordedJob is three processes with the real recorder.
type recordedJob []*recordertest.Process

// startJob starts a job on a host, whose ranks have each finished one all-reduce.
func startJob(t *testing.T, host string) recordedJob {
	folder := t.TempDir()
	t.Setenv(recording.FolderVariable, folder)
	testenv.Must(t, os.WriteFile(filepath.Join(folder, "stray"), []byte("no recording"), 0o600))

	var job recordedJob
	for rank := range 3 {
		process := recordertest.Start(t, recordertest.Rank{Folder: folder, Host: host})
		process.Play(recordertest.Open(world, 3, rank), recordertest.Complete(allReduce, time.Microsecond))
		job = append(job, process)
	}
	return job
}

// observe runs the command while RAS gives the same counts twice. It calls between before it reads the files again.
func (j recordedJob) observe(t *testing.T, report string, between func()) *outcome {
	var pids []string
	for rank, process := range j {
		pids = append(pids, fmt.Sprintf(`"pid": %d,`, rastest.PID(rank)), fmt.Sprintf(`"pid": %d,`, process.PID()))
	}
	server := &rastest.Server{Replies: []string{strings.NewReplacer(pids...).Replace(report)}}

	return observe(t, server, Options{}, func(look int) []*activity.Record {
		if look == 2 {
			between()
		}
		return readLocal()
	})
}

func thisHost(t *testing.T) string {
	host, err := os.Hostname()
	testenv.Must(t, err)
	return host
}

func (o *outcome) checkMovement(t *testing.T, want result.Movement) {
	t.Helper()
	if o.RAS.Movement != want || o.HasErrors() != (want == result.Stuck) {
		t.Fatalf("got %s with the findings %+v, want %s:\n%s", o.RAS.Movement, o.Findings, want, &o.printed)
	}
}

func TestTheRecorderTellsIdleFromSendingFromHung(t *testing.T) {
	job := startJob(t, thisHost(t))
	job.observe(t, counts(1, 1, 1), func() {}).checkMovement(t, result.Idle)

	job[2].Play(recordertest.Stall(allReduce))
	job.observe(t, counts(1, 1, 2), func() {
		send := recordertest.Operation{Communicator: world, Function: "Send", Peer: 1}
		receive := recordertest.Operation{Communicator: world, Function: "Recv", Peer: 0}
		job[0].Play(recordertest.Complete(send, time.Microsecond))
		job[1].Play(recordertest.Complete(receive, time.Microsecond))
	}).checkMovement(t, result.Moving)

	hung := job.observe(t, counts(1, 1, 2), func() {})
	hung.checkMovement(t, result.Stuck)
	if blamed := hung.Findings[0].Ranks; !slices.Equal(blamed, []int{0, 1}) {
		t.Errorf("blamed ranks %v, want 0 and 1", blamed)
	}
}

func TestRecordingsOfAnotherHostAreNotUsed(t *testing.T) {
	startJob(t, "not-"+thisHost(t)).observe(t, counts(1, 1, 1), func() {}).checkMovement(t, result.Unknown)
}

func TestRecordingsOfEndedProcessesAreNotUsed(t *testing.T) {
	job := startJob(t, thisHost(t))
	job.observe(t, counts(1, 1, 1), job[1].Kill).checkMovement(t, result.Unknown)
}
