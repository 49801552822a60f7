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

// secret is the value of variables that must never reach the results.
const secret = "hunter2"

// This is the job that runs when no flag chooses another: an all-reduce of 128 MiB.
func TestTheMainJob(t *testing.T) {
	t.Parallel()
	const settings = "NCCL_MY_TOKEN=" + secret + " API_KEY=" + secret + " NCCL_BUFFSIZE=4194304"
	o := run(t, 2, settings+" ncclrun --json r.json --csv r.csv --prometheus r.prom")
	report := o.verified(2)
	o.says(backendName()+" back end", `128 MiB \|`, "peak busbw", "PASSED: 2 of 2")
	const colour = "\x1b"
	wantNoText(o, "standard output, which is no terminal", o.stdout, colour)

	row := report.Results[0]
	wantEqual(o, "the collective", row.Collective, "all_reduce")
	wantEqual(o, "the count", row.Count, 32<<20)
	wantEqual(o, "the type", row.Type, "float")
	wantEqual(o, "the operator", row.Op, "sum")
	// Between two ranks, an all-reduce's bus bandwidth is its size over its time.
	if want := float64(row.Bytes) / (row.TimeUS * 1e3); math.Abs(row.BusBW/want-1) > 1e-9 {
		o.fail("the bus bandwidth: got %v, want %v", row.BusBW, want)
	}

	host, err := hosthash.Local()
	if err != nil {
		t.Fatal(err)
	}
	for i, rank := range report.Ranks {
		wantEqual(o, "the rank", rank.Rank, i)
		wantEqual(o, "the local rank", rank.LocalRank, i)
		wantEqual(o, "the host hash", rank.HostHash, fmt.Sprintf("%016x", host.Hash()))
		wantEqual(o, "whether the rank has a GPU's UUID", rank.GPUUUID != "", testenv.OnGPU())
	}

	wantEqual(o, "NCCL_BUFFSIZE in the report", report.Environment["NCCL_BUFFSIZE"], "4194304")
	wantNoText(o, "r.json", o.file("r.json"), secret)
	wantNoText(o, "standard output", o.stdout, secret)

	lines, err := csv.NewReader(strings.NewReader(o.file("r.csv"))).ReadAll()
	if err != nil {
		o.fail("r.csv: %v", err)
	}
	wantEqual(o, "lines of r.csv", len(lines), 3)
	wantEqual(o, "the back end in r.csv", lines[1][0], backendName())
	wantText(o, "r.prom", o.file("r.prom"), "all_reduce")

	if testenv.OnGPU() {
		wantEqual(o, "whether the GPU was shared", report.SharedGPU, true)
		wantNonZero(o, "NCCL's algorithm", row.Algorithm)
		wantNonZero(o, "NCCL's channels", row.Channels)
		wantNonZero(o, "the number of NCCL's transports", len(report.Software.Transports))
	}
}

func TestEveryCollective(t *testing.T) {
	t.Parallel()
	each(t, []int{1, 2, 3, 4}, func(t *testing.T, ranks int) {
		o := run(t, ranks, "ncclrun all -b 12 -e 3M -f 500 -n 2 -r all --json r.json")

		// Seven collectives have no root. The other four run once for each root.
		series := 7 + 4*ranks
		switch ranks {
		case 1:
			o.says("one rank measures no link")
		case 3:
			o.says("Left out: hypercube")
			series--
		}
		const sizes, placements = 3, 2
		o.verified(series * sizes * placements)
	})
}

func TestEveryTypeAndOperator(t *testing.T) {
	t.Parallel()
	each(t, []int{1, 2, 3, 4}, func(t *testing.T, ranks int) {
		const line = "ncclrun all_reduce,reduce_scatter,alltoallv -e %d -d all -o all -n 1 -w 0 -u 1 --json r.json"
		o := run(t, ranks, fmt.Sprintf(line, 13001*ranks))

		// Two of the collectives reduce, and so run with each operator.
		const reducing, operators, types, placements = 2, 6, 12, 2
		series := (reducing*operators + 1) * types
		if ranks == 1 && testenv.OnGPU() {
			o.says("NCCL has no avg of f8e4m3 for a single rank")
			const scalingOperators, fp8Types = 2, 2
			series -= reducing * scalingOperators * fp8Types
		}
		o.verified(series * placements)
	})
}

func TestSixtyFourRanks(t *testing.T) {
	skipOnGPU(t)
	run(t, 64, "ncclrun all -b 64K -e 64K -n 2 --json r.json").says(`ranks 0-63 +64 x host memory`).verified(22)
}

func TestTimingModes(t *testing.T) {
	t.Parallel()
	modes := []string{"-z 1 -a 0", "-z 2 -m 3 -a 2", "-z 3 -I 1 -K 1 -a 3", "-I 1 -m 2 -C 1 -S 1 -M 1 -c 3"}
	each(t, modes, func(t *testing.T, mode string) {
		o := run(t, 2, "ncclrun all_gather -b 1K -e 3K -i 1K -n 4 -N 2 --json r.json "+mode)
		for _, row := range o.verified(12).Results {
			wantAtLeast(o, "the time, against the fastest rank's", row.TimeUS, row.FastestUS)
			wantAtLeast(o, "the slowest rank's time", row.SlowestUS, row.TimeUS)
			if strings.Contains(mode, "-a 2") {
				wantEqual(o, "the time, which -a 2 takes from the fastest rank", row.TimeUS, row.FastestUS)
			}
			if strings.Contains(mode, "-a 3") {
				wantEqual(o, "the time, which -a 3 takes from the slowest rank", row.TimeUS, row.SlowestUS)
			}
			wantEqual(o, "whether each iteration has a sample", len(row.SamplesUS) == 4, strings.Contains(mode, "-I"))
		}
	})
}

func TestNothingCheckedIsNoPass(t *testing.T) {
	t.Parallel()
	o := run(t, 0, "ncclrun -e 1K -c 0 --json r.json").exits(0).says("Nothing was checked", "UNCHECKED")
	wantNoText(o, "standard output", o.stdout, "PASSED")
	if wrong := o.report().Results[0].Wrong; wrong != nil {
		o.fail("the count of wrong elements: got %d, want null", *wrong)
	}
}

func TestRowsThatMoveNothingAreNoPass(t *testing.T) {
	hostOnly(t)
	run(t, 3, "ncclrun all_gather -b 8 -e 32 -f 2").exits(exitBadVerdict).says("empty", "no data moved")
}

func TestSplitGroupsAreReportedOneByOne(t *testing.T) {
	t.Parallel()
	o := run(t, 3, "NCCL_TESTS_SPLIT=MOD2 ncclrun all_gather -b 1K -e 1K -n 2 --json r.json").says("group +size")
	rows := o.verified(4).Results
	wantEqual(o, "the first row's group", rows[0].Group, 0)
	wantEqual(o, "the count in the group of two", rows[0].Count, 128)
	wantEqual(o, "the second row's group", rows[1].Group, 1)
	wantEqual(o, "the count in the group of one", rows[1].Count, 256)
}

func TestWrongDataIsNamed(t *testing.T) {
	t.Parallel()
	each(t, []string{"all_reduce", "gather", "alltoallv"}, func(t *testing.T, collective string) {
		o := run(t, 3, "NCCLRUN_DRILL=corrupt:2:check ncclrun -b 1K -e 1K -n 1 --json r.json "+collective)
		o.exits(exitBadVerdict).says("WRONG", "FAILED").blames(2)
		o.saysOnce(`rank 2 on \S+.* has 1 wrong element, first at index \d+.*: wanted \S+, got \S+`)
		if testenv.OnGPU() {
			o.says(`rank 2 on \S+ \(GPU 0, \S+, GPU-`)
		}
	})
}

func TestAMatrixAsPeopleSaveIt(t *testing.T) {
	t.Parallel()
	const (
		plain       = "0 1024\n4096 160\n"
		spreadsheet = "\ufeff0,1024\r\n\r\n4096,\t160\r\n"
		settings    = "NCCL_TESTS_ALLTOALLV_MATRIX_FILE=m NCCL_TESTS_ALLTOALLV_PRINT_SUMMARY=1"
	)
	each(t, []string{plain, spreadsheet}, func(t *testing.T, matrix string) {
		cmd := command(t, 2, settings+" ncclrun alltoallv -b 1M -e 1M -n 2 --json r.json")
		testenv.WriteFile(t, cmd.Dir+"/m", matrix, 0o644)

		o := finish(t, cmd, nil).says("rank=1 send_bytes=4256 recv_bytes=1184")
		wantEqual(o, "the row's size", o.verified(2).Results[0].Bytes, 4256)
	})
}
