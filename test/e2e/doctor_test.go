package e2e

import (
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

func TestDoctor(t *testing.T) {
	t.Parallel()
	o := run(t, 2, "NCCL_SOKET_IFNAME=lo ncclrun doctor --json r.json").says("NCCL_SOCKET_IFNAME", "/dev/shm", "on 1 host")
	if report := o.report(); len(report.Doctor.Hosts) != 1 || (o.code == 7) != report.HasErrors() || testenv.OnGPU() && report.Software.NCCL == "" {
		o.fail("%+v", report.Software)
	}
	t.Log(o.stdout)
}

func TestABenchmarkWarnsOfTheOddRankOut(t *testing.T) {
	hostOnly(t)
	cmd := command(t, 2, "ncclrun -e 1K")
	cmd.Args = append(cmd.Args, ":", "-np", "1", "env", "NCCL_PROTO=LL", program(t, "ncclrun"), "-e", "1K")
	finish(t, cmd, nil).exits(0).saysOnce(`warning: .*NCCL_PROTO.*rank 2`)
}

func TestCheckOnOneHost(t *testing.T) {
	t.Parallel()
	o := run(t, 3, "ncclrun check -e 4M --csv r.csv --json r.json").says("local pairs", "no network was tested")
	for _, finding := range o.report().Findings {
		if strings.HasPrefix(finding.Kind, "failed_") {
			o.fail("%+v", finding)
		}
	}
	if testenv.OnGPU() {
		o.says("GPU memory", "host copy")
	}
	t.Log(o.stdout)
}

func TestChecksGatesAlwaysJudge(t *testing.T) {
	hostOnly(t)
	const line = "ncclrun check -e 64K --json r.json"
	base := run(t, 2, line).exits(0)
	run(t, 2, line+" --baseline "+base.scaled(1e-6)).exits(7).says("slower")
	run(t, 1, line+" --baseline "+base.path("r.json")).exits(7).says("no stage in common")
	run(t, 1, line+" --min-busbw 1").exits(7).says("nothing to judge")
}
