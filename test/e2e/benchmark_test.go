package e2e

import (
	"encoding/csv"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/hosthash"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

func TestTheMainJob(t *testing.T) {
	t.Parallel()
	o := run(t, 2, "NCCL_MY_TOKEN=hunter2 API_KEY=hunter2 NCCL_BUFFSIZE=4194304 ncclrun --json r.json --csv r.csv --prometheus r.prom")
	report := o.says(backendName()+" back end", `128 MiB \|`, "peak busbw", "PASSED: 2 of 2").verified(2)
	if row := report.Results[0]; row.Collective != "all_reduce" || row.Count != 32<<20 || row.Type != "float" || row.Op != "sum" ||
		math.Abs(row.BusBW*row.TimeUS*1e3/float64(row.Bytes)-1) > 1e-9 {
		t.Errorf("%+v", row)
	}
	host, _ := hosthash.Local()
	for i, rank := range report.Ranks {
		if rank.Rank != i || rank.LocalRank != i || rank.HostHash != fmt.Sprintf("%016x", host.Hash()) || (rank.GPUUUID != "") != testenv.OnGPU() {
			t.Errorf("%+v", rank)
		}
	}
	if strings.Contains(read(t, o.path("r.json"))+o.stdout, "hunter2") || report.Environment["NCCL_BUFFSIZE"] != "4194304" {
		t.Errorf("environment %v", report.Environment)
	}
	if lines, err := csv.NewReader(strings.NewReader(read(t, o.path("r.csv")))).ReadAll(); err != nil || len(lines) != 3 || lines[1][0] != backendName() {
		t.Errorf("%v, %v", lines, err)
	}
	if !strings.Contains(read(t, o.path("r.prom")), "all_reduce") || strings.Contains(o.stdout, "\x1b") {
		o.fail("no metrics, or colour in a pipe")
	}
	if row := report.Results[0]; testenv.OnGPU() && (!report.SharedGPU || row.Algorithm == "" || row.Channels == 0 || len(report.Software.Transports) == 0) {
		t.Errorf("shared %v, %+v, %+v", report.SharedGPU, row.Choice, report.Software)
	}
}

func TestEveryCollective(t *testing.T) {
	t.Parallel()
	each(t, []int{1, 2, 3, 4}, func(t *testing.T, ranks int) {
		o, collectives := run(t, ranks, "ncclrun all -b 12 -e 3M -f 500 -n 2 -r all --json r.json"), 7+4*ranks
		if ranks == 3 {
			o.says("Left out: hypercube")
			collectives--
		}
		if o.verified(collectives * 3 * 2); ranks == 1 {
			o.says("one rank measures no link")
		}
	})
}

func TestEveryTypeAndOperator(t *testing.T) {
	t.Parallel()
	each(t, []int{1, 2, 3, 4}, func(t *testing.T, ranks int) {
		bytes := 13001 * ranks
		o, series := run(t, ranks, fmt.Sprint("ncclrun all_reduce,reduce_scatter,alltoallv -e ", bytes)+" -d all -o all -n 1 -w 0 -u 1 --json r.json"), (2*6+1)*12
		if ranks == 1 && testenv.OnGPU() {
			o.says("NCCL has no avg of f8e4m3 for a single rank")
			series -= 2 * 2 * 2
		}
		o.verified(2 * series)
	})
}

func TestSixtyFourRanks(t *testing.T) {
	if testenv.OnGPU() {
		t.Skip("runs on the host back end")
	}
	run(t, 64, "ncclrun all -b 64K -e 64K -n 2 --json r.json").says(`ranks 0-63 +64 x host memory`).verified(22)
}

func TestTimingModes(t *testing.T) {
	t.Parallel()
	modes := []string{"-z 1 -a 0", "-z 2 -m 3 -a 2", "-z 3 -I 1 -K 1 -a 3", "-I 1 -m 2 -C 1 -S 1 -M 1 -c 3"}
	each(t, modes, func(t *testing.T, mode string) {
		for _, row := range run(t, 2, "ncclrun all_gather -b 1K -e 3K -i 1K -n 4 -N 2 --json r.json "+mode).verified(12).Results {
			switch {
			case row.TimeUS < row.FastestUS || row.TimeUS > row.SlowestUS,
				strings.Contains(mode, "-a 2") && row.TimeUS != row.FastestUS,
				strings.Contains(mode, "-a 3") && row.TimeUS != row.SlowestUS,
				strings.Contains(mode, "-I") != (len(row.SamplesUS) == 4):
				t.Errorf("%+v", row)
			}
		}
	})
}

func TestNothingCheckedIsNoPass(t *testing.T) {
	t.Parallel()
	o := run(t, 0, "ncclrun -e 1K -c 0 --json r.json").exits(0).says("Nothing was checked", "UNCHECKED")
	if o.report().Results[0].Wrong != nil || strings.Contains(o.stdout, "PASSED") {
		o.fail("it passed")
	}
}

func TestRowsThatMoveNothingAreNoPass(t *testing.T) {
	hostOnly(t)
	run(t, 3, "ncclrun all_gather -b 8 -e 32 -f 2").exits(0).says("empty", "UNCHECKED")
}

func TestSplitGroupsAreReportedOneByOne(t *testing.T) {
	t.Parallel()
	rows := run(t, 3, "NCCL_TESTS_SPLIT=MOD2 ncclrun all_gather -b 1K -e 1K -n 2 --json r.json").says("group +size").verified(4).Results
	if rows[0].Group != 0 || rows[0].Count != 128 || rows[1].Group != 1 || rows[1].Count != 256 {
		t.Errorf("%+v", rows)
	}
}

func TestWrongDataIsNamed(t *testing.T) {
	t.Parallel()
	each(t, []string{"all_reduce", "gather", "alltoallv"}, func(t *testing.T, collective string) {
		o := run(t, 3, "NCCLRUN_DRILL=corrupt:2:check ncclrun -b 1K -e 1K -n 1 --json r.json "+collective)
		o.exits(7).saysOnce(`rank 2 on \S+.* has 1 wrong element, first at index \d+.*: wanted \S+, got \S+`).says("WRONG", "FAILED").blames(2)
		if testenv.OnGPU() {
			o.says(`rank 2 on \S+ \(GPU 0, \S+, GPU-`)
		}
	})
}

func TestAMatrixAsPeopleSaveIt(t *testing.T) {
	t.Parallel()
	each(t, []string{"0 1024\n4096 160\n", "\ufeff0,1024\r\n\r\n4096,\t160\r\n"}, func(t *testing.T, matrix string) {
		cmd := command(t, 2, "NCCL_TESTS_ALLTOALLV_MATRIX_FILE=m NCCL_TESTS_ALLTOALLV_PRINT_SUMMARY=1 ncclrun alltoallv -b 1M -e 1M -n 2 --json r.json")
		testenv.WriteFile(t, cmd.Dir+"/m", matrix, 0o644)
		if row := finish(t, cmd, nil).says("rank=1 send_bytes=4256 recv_bytes=1184").verified(2).Results[0]; row.Bytes != 4256 {
			t.Errorf("%+v", row)
		}
	})
}
