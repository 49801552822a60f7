package e2e

import (
	"syscall"
	"testing"
)

func TestStatusWithNoJob(t *testing.T) {
	hostOnly(t)
	// In a new network namespace, no other job on this machine can answer.
	o := shell(t, `unshare --user --map-root-user --net "$ncclrun" status`, "ncclrun="+program(t, "ncclrun"))
	o.exits(exitError).says("localhost:28028")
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
