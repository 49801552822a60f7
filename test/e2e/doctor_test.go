package e2e

import (
	"testing"

	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

func TestDoctor(t *testing.T) {
	t.Parallel()
	// The variable is misspelt on purpose, and the doctor must suggest the right name.
	o := run(t, 2, "NCCL_SOKET_IFNAME=lo ncclrun doctor --json r.json")
	o.exitsByFindings().says("NCCL_SOCKET_IFNAME", "/dev/shm", "on 1 host")

	report := o.report()
	wantEqual(o, "hosts examined", len(report.Doctor.Hosts), 1)
	if testenv.OnGPU() {
		wantNonZero(o, "NCCL's version", report.Software.NCCL)
	}
	t.Log(o.stdout)
}

func TestABenchmarkWarnsOfTheOddRankOut(t *testing.T) {
	hostOnly(t)
	cmd := command(t, 2, "ncclrun -e 1K")
	cmd.Args = append(cmd.Args, ":", "-np", "1", "env", "NCCL_PROTO=LL", program(t, "ncclrun"), "-e", "1K")
	finish(t, cmd, nil).exits(0).saysOnce(`warning: .*NCCL_PROTO.*rank 2`)
}
