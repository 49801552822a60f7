package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/testutil/recordertest"
	"github.com/ncclrun/ncclrun/internal/testutil/testcluster"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

var recordedAllReduce = recordertest.Operation{Communicator: 1}

// startRecorded starts a job of one rank for each host and folder, under the real recorder, and runs 20 all-reduces.
func startRecorded(t *testing.T, hosts, folders []string) (ranks []*recordertest.Process) {
	t.Helper()
	for rank, host := range hosts {
		p := recordertest.Start(t, recordertest.Rank{
			Folder: folders[rank], Host: host, Rank: rank, WorldSize: len(hosts),
		})
		ranks = append(ranks, p.Play(recordertest.Open(1, len(hosts), rank)))
	}
	for _, p := range ranks {
		p.Play(recordertest.Repeat(20, recordertest.Complete(recordedAllReduce, time.Millisecond)))
	}
	return ranks
}

func TestExplainReadsDumpsAndListsNoHostForAProgramsFault(t *testing.T) {
	hostOnly(t)
	dumps := filepath.Join(testenv.Root(t), "internal/format/flightrecorder/testdata")
	const files = " --json r.json --exclude-file bad --healthy-file good"
	o := run(t, 0, "ncclrun explain "+dumps+"/mismatch/pickle"+files).exits(exitBadVerdict)
	o.says(`error: rank 1 launched another size`, `mismatch at record.py:\d+`, `only waited +ranks 0, 2`, "FAULT FOUND")
	wantEqual(o, "the ranks at fault", fmt.Sprint(o.report().Findings[0].Ranks), "[1]")
	wantEqual(o, "the files of hosts", o.file("bad")+o.file("good"), "")

	run(t, 0, "ncclrun explain "+dumps+"/healthy/json"+files).exits(0).says("NO FAULT FOUND in 3 dumps").report()
	run(t, 0, "ncclrun explain "+dumps+"/record.py").exits(exitError).says("record.py is no dump")
	run(t, 0, "ncclrun explain --stop-on-fault .").exits(exitUsage).says("need --watch")
	// Without --watch it joins no job, even under a launcher that would have it wait for others.
	run(t, 0, "RANK=1 WORLD_SIZE=2 MASTER_ADDR=127.0.0.1 MASTER_PORT=1 ncclrun explain "+dumps+"/healthy").exits(0)
}

func TestExplainWatchesAHangComeAndGo(t *testing.T) {
	hostOnly(t)
	folder := t.TempDir()
	ranks := startRecorded(t, []string{"a", "a", "b"}, []string{folder, folder, folder})

	cmd := command(t, 2, "ncclrun explain --watch --stall 1 --interval 0.1 --prometheus m --json r.json "+folder)
	metrics := filepath.Join(cmd.Dir, "m")
	o := finish(t, cmd, func(stdout func() string) {
		awaitOutput(t, stdout, "of which 3 ranks recorded")
		ranks[0].Play(recordertest.Stall(recordedAllReduce))
		ranks[1].Play(recordertest.Stall(recordedAllReduce))
		awaitOutput(t, stdout, "rank 2 on b never joined all_reduce 21")
		await(t, "the culprit in the metrics", func() bool {
			return strings.Contains(read(t, metrics), `ncclrun_job_rank_at_fault{kind="never_joined",rank="2"`)
		})

		ranks[2].Play(recordertest.Stall(recordedAllReduce))
		for _, p := range ranks {
			p.Play(recordertest.Finish(1, time.Millisecond))
		}
		awaitOutput(t, stdout, "That has passed")
		for _, p := range ranks {
			p.Exit()
		}
	})
	o.exits(0).says(`note: Until .*rank 2 on b never joined`).saysOnce("NO FAULT FOUND in 3 recordings")
	wantText(o, "the metrics", o.file("m"), `ncclrun_success{command="explain",backend=""} 1`)
	wantEqual(o, "operations in the traffic", o.report().Explain.Traffic[0].Count, 21)
}

func TestFaultExplainBlamesAHostThatItLosesWithItsRanks(t *testing.T) {
	hostOnly(t)
	c := testcluster.New(t, 3)
	folders := []string{t.TempDir(), t.TempDir(), t.TempDir()}
	ranks := startRecorded(t, c.Names(), folders)

	var commands []*exec.Cmd
	for i, host := range c.Hosts {
		// The hosts share their files here, and operands must be alike, so a variable gives each its own folder.
		line := fmt.Sprintf("env NCCLRUN_TOKEN=%s NCCLRUN_RECORDER_DIR=%s %s explain --watch --stop-on-fault "+
			"--stall 3 -T 8 --hosts node[1-3] --json r.json --exclude-file bad",
			testSecret, folders[i], program(t, "ncclrun"))
		commands = append(commands, host.Command(strings.Fields(line)...))
	}
	outcomes := finishAll(t, commands, func(stdout func() string) {
		awaitOutput(t, stdout, "of which 3 ranks recorded")
		c.Hosts[2].Cut()
		for _, p := range ranks {
			p.Play(recordertest.Stall(recordedAllReduce))
		}
	})
	outcomes[2].exitsNonZero()
	outcomes[1].exits(exitBadVerdict)
	o := outcomes[0].exits(exitBadVerdict).says("node3 stopped answering, and the job waits for its rank 2")
	wantEqual(o, "the exclude file", o.file("bad"), "node3\n")
}

func TestFaultExplainNamesAKilledRankFromItsRecording(t *testing.T) {
	hostOnly(t)
	folder := t.TempDir()
	ranks := startRecorded(t, []string{"a", "b", "c"}, []string{folder, folder, folder})
	ranks[1].Play(recordertest.Stall(recordedAllReduce)).Kill()
	for _, rank := range []int{0, 2} {
		ranks[rank].Play(recordertest.Stall(recordedAllReduce))
	}
	time.Sleep(2 * time.Second)
	ranks[0].Kill()
	ranks[2].Kill()

	testenv.Must(t, os.WriteFile(filepath.Join(folder, "notes.txt"), []byte("rerun tomorrow\n"), 0o600))
	o := run(t, 0, "NCCLRUN_RECORDER_DIR="+folder+" ncclrun explain --exclude-file bad").exits(exitBadVerdict)
	o.says("rank 1 on b died while the others waited", "another kind: notes.txt")
	wantEqual(o, "the exclude file", o.file("bad"), "")
}
