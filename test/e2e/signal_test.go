package e2e

import (
	"syscall"
	"testing"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

func TestFaultInterruptionSavesTheRows(t *testing.T) {
	t.Parallel()
	type interruption struct {
		ranks  int
		signal syscall.Signal
	}
	cases := []interruption{
		{ranks: 0, signal: syscall.SIGINT},
		{ranks: 0, signal: syscall.SIGTERM},
		{ranks: 2, signal: syscall.SIGTERM},
	}
	each(t, cases, func(t *testing.T, c interruption) {
		cmd := command(t, c.ranks, "ncclrun -e 4M -N 0 --json r.json")
		o := finish(t, cmd, func(stdout func() string) {
			awaitOutput(t, stdout, "4 MiB |")
			sendSignal(t, cmd, c.signal)
		})

		code := exitSignal + int(c.signal)
		if c.ranks == 0 {
			o.exits(code)
		} else {
			o.exitsNonZero()
		}
		report := o.leavesNoProcess().report()
		wantEqual(o, "the status", report.Status, result.Interrupted)
		wantEqual(o, "the report's exit code", report.ExitCode, code)
		wantAtLeast(o, "rows", len(report.Results), 2)
	})
}

// A launcher signals the ranks that are left as soon as one has exited with a failure.
func TestFaultALateSignalLeavesAFailureAsItWas(t *testing.T) {
	hostOnly(t)
	cmd := command(t, 0, "NCCLRUN_DRILL=hang:0:mpi-finish ncclrun -e 1K --min-busbw 1e6 -T 0 --json r.json")
	o := finish(t, cmd, func(stdout func() string) {
		awaitOutput(t, stdout, "FAILED")
		sendSignal(t, cmd, syscall.SIGTERM)
	})

	report := o.exits(exitBadVerdict).report()
	wantEqual(o, "the status", report.Status, result.Failed)
	wantEqual(o, "the report's exit code", report.ExitCode, exitBadVerdict)
	wantEqual(o, "standard error", o.stderr, "")
}
