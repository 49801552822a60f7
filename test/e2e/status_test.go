package e2e

import (
	"syscall"
	"testing"

	"github.com/ncclrun/ncclrun/internal/inspect/ras/rastest"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

func TestStatusWithNoJob(t *testing.T) {
	hostOnly(t)
	// In a new network namespace, no other job on this machine can answer.
	o := shell(t, `unshare --user --map-root-user --net "$ncclrun" status`, "ncclrun="+program(t, "ncclrun"))
	o.exits(exitError).says("localhost:28028")
}

// askStatus runs status against a made-up job of three ranks that have launched so many all-reduces.
func askStatus(t *testing.T, diagnostics string, allReduces ...int) *outcome {
	report := rastest.Report(rastest.Comm{Members: []int{0, 1, 2}, AllReduces: allReduces})
	server := &rastest.Server{Replies: []string{report}, Diagnostics: diagnostics}
	return run(t, 0, "ncclrun status --interval 0.01 --json r.json --address "+server.Start(t))
}

func TestStatusNamesTheRankThatAllWaitFor(t *testing.T) {
	hostOnly(t)
	o := askStatus(t, "", 6, 5, 6).exits(exitBadVerdict).says("STUCK", "rank 1 of the job", "No diagnostics")
	wantEqual(o, "the movement", o.report().RAS.Movement, result.Stuck)
}

func TestStatusDoesNotCallAPipelineStuck(t *testing.T) {
	hostOnly(t)
	o := askStatus(t, "", 5, 5, 6).exits(0).says("UNKNOWN", "explain --watch")
	wantEqual(o, "the movement", o.report().RAS.Movement, result.Unknown)
}

func TestStatusShowsNCCLsDiagnostics(t *testing.T) {
	hostOnly(t)
	const reply = "n1:7 NCCL DIAG [INFO] NVLink: inactive link(s) on rank(s) {2}\n" +
		"n1:7 NCCL DIAG RAS diagnostics completed in 1.0 ms across 3 RAS peers\n"
	o := askStatus(t, reply, 6, 6, 6).exits(0).saysOnce("FAULT +NVLink: inactive")
	wantText(o, "the report", o.file("r.json"), `"nccl_diagnostics"`)
	wantEqual(o, "the diagnostics", o.report().RAS.Diagnostics.State, result.DiagnosticsComplete)
}

func TestFaultStatusSparesAJobThatOnlySends(t *testing.T) {
	gpuOnly(t)
	const address = "NCCL_RAS_ADDR=localhost:28472 "
	cmd := command(t, 2, address+"ncclrun sendrecv -e 1K -n 2 -N 0")
	job := finish(t, cmd, func(stdout func() string) {
		awaitOutput(t, stdout, "1 KiB |")
		o := run(t, 0, address+"ncclrun status --interval 1 --json r.json").exits(0).says("2 processes")
		look := o.report().RAS
		wantEqual(o, "whether it is called idle", look.Movement == result.Idle, false)
		wantEqual(o, "whether the diagnostics failed", look.Diagnostics.State == result.DiagnosticsIncomplete, false)
		sendSignal(t, cmd, syscall.SIGTERM)
	})
	job.exitsNonZero()
}

func TestFaultStatusNamesAStoppedRank(t *testing.T) {
	gpuOnly(t)
	const (
		address = "NCCL_RAS_ADDR=localhost:28471 "
		status  = address + "ncclrun status --interval 1"
	)
	cmd := command(t, 2, address+"NCCLRUN_DRILL=hang:1:collective:8 ncclrun -e 1K -n 2 -N 0 -T 0")
	job := finish(t, cmd, func(stdout func() string) {
		awaitOutput(t, stdout, "1 KiB |")
		await(t, "the job to be called stuck", func() bool {
			o := run(t, 0, status).exitsOneOf(0, exitBadVerdict).says("2 processes")
			return o.code == exitBadVerdict
		})
		run(t, 0, status).exits(exitBadVerdict).says("MISMATCH", `rank 1\b`)
		sendSignal(t, cmd, syscall.SIGTERM)
	})
	job.exitsNonZero()
}
