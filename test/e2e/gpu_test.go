package e2e

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// gpuWith starts a GPU test, and reports whether NCCL is of at least this release.
func gpuWith(t *testing.T, release collectives.Version) bool {
	t.Helper()
	testenv.NeedGPU(t)
	t.Parallel()
	library, err := collectives.Load("")
	if err != nil {
		t.Fatal(err)
	}
	return library.Version >= release
}

// sharing is the first release whose ranks can reach each other's memory on one GPU.
const sharing = 23000

func TestGPUOptions(t *testing.T) {
	gpuWith(t, 0)
	each(t, []string{
		"-G 2", "-G 2 -m 2 -R 1", "-R 2", "-R 2 -x 2", "-y 1 -p 1 -x 1", "--comm-blocking 0", "--comm-split --comm-split-share",
		"--comm-ids 2 --comm-min-ctas 2 --comm-max-ctas 4 --comm-cluster-size 0 --comm-name x --comm-net Socket --comm-traffic-class 0",
	}, func(t *testing.T, options string) {
		run(t, 2, "ncclrun all -b 1M -e 1M -n 2 --json r.json "+options).verified(22)
	})
}

func TestSeveralGPUsInAProcess(t *testing.T) {
	if !gpuWith(t, sharing) {
		refused(t, 0, refusal{"ncclrun -g 2 --share-gpu", 5, "2.30"})
		return
	}
	type layout struct {
		processes int
		options   string
	}
	each(t, []layout{{0, "-g 2"}, {0, "-t 2 -p 1 -z 1 -I 1"}, {2, "-g 2"}, {0, "-t 2 -g 2"}, {0, "-g 2 -G 2"}}, func(t *testing.T, l layout) {
		run(t, l.processes, "ncclrun all -b 1K -e 1M -f 1024 -n 2 --share-gpu --json r.json "+l.options).verified(44)
	})
}

func TestGPURefusals(t *testing.T) {
	gpuWith(t, 0)
	each(t, []refusal{
		{"ncclrun -g 64", 5, "--share-gpu"},
		{"CUDA_VISIBLE_DEVICES=none ncclrun", 5, "CUDA_VISIBLE_DEVICES"},
		{"ncclrun --nccl-lib /no/such", 5, `cannot load NCCL \(libnccl\.so\.2\)\. Tried /no/such`},
		{"ncclrun gather -R 2 -D 1", 5, "no device kernel 1"},
		{"ncclrun tune", 5, "one rank"},
		{"NCCL_SOCKET_IFNAME=nosuch ncclrun", 3, "NCCL_SOCKET_IFNAME"},
	}, func(t *testing.T, r refusal) { run(t, 0, r.line).exits(r.code).says(r.says) })
}

func TestCountsPastFourBillion(t *testing.T) {
	gpuWith(t, 0)
	if row := run(t, 0, "ncclrun -b 5G -e 5G -d int8 -n 1 --json r.json").verified(2).Results[0]; row.Count != 5<<30 {
		t.Errorf("%+v", row)
	}
}

// Before 2.29.7, NCCL's scaled sum on one rank rounds each block's share down, and so leaves the last elements unwritten.
func TestARealFaultOfNCCLIsCaught(t *testing.T) {
	mended := gpuWith(t, 22907)
	if o := run(t, 0, "ncclrun -e 40000 -d double -o mulsum -n 1 --json r.json"); mended {
		o.verified(2)
	} else {
		o.exits(7).says("2 wrong elements, first at index 4998")
	}
}

func TestOneSided(t *testing.T) {
	const line = "ncclrun put_pingpong,put_alltoall,signal_barrier -b 8 -e 2M -f 512 -n 3 -c 2 --json r.json"
	if !gpuWith(t, 22900) {
		refused(t, 2, refusal{line, 5, "2.29"})
		return
	}
	each(t, []int{2, 4}, func(t *testing.T, ranks int) { run(t, ranks, line).verified(7) })
}

func TestDeviceKernels(t *testing.T) {
	const sweep = " -R 2 -b 12 -e 7M -f 729 -n 1 -w 0 --json r.json"
	if !gpuWith(t, sharing) {
		refused(t, 1, refusal{"ncclrun -D 1" + sweep, 6, "make kernels|symmetric windows"})
		return
	}
	type kernel struct {
		ranks   int
		options string
		series  int
	}
	const types = " -d int8,uint8,int32,uint32,int64,uint64,half,float,double,bfloat16"
	each(t, []kernel{
		{2, "all_reduce,alltoall,all_gather -D 1 -d int8,bfloat16,double", 9}, {3, "all_reduce,alltoall -D 2" + types, 20}, {2, "all_reduce,alltoall -D 2 -u 1 -V 3 -G 2", 2},
		{3, "all_reduce -D 5 -d all -u 1", 6},
	}, func(t *testing.T, k kernel) { run(t, k.ranks, "ncclrun "+k.options+sweep).verified(k.series * 6) })
	each(t, []refusal{
		{"ncclrun -D 3" + sweep, 6, "multimem is not available"}, {"ncclrun alltoall -D 3" + sweep, 6, "GIN"},
	}, func(t *testing.T, r refusal) { run(t, 2, r.line).exits(r.code).says(r.says) })
}

func TestLoop(t *testing.T) {
	windows := gpuWith(t, sharing)
	type shape struct {
		ranks   int
		options string
	}
	each(t, []shape{{1, "--rows 1000 --columns 1000"}, {2, ""}, {3, "--rows 3 --columns 5000001"}, {2, "--rows 700001 --columns 3"}}, func(t *testing.T, s shape) {
		o := run(t, s.ranks, "ncclrun loop -n 105 --json r.json "+s.options).exits(0)
		if ways := o.report().Loop.Ways; len(ways) != 3 && (windows || s.ranks == 1 || !strings.Contains(o.stdout, "Left out the persistent")) {
			o.fail("%+v", ways)
		}
	})
	run(t, 1, "NCCLRUN_DRILL=corrupt:0:check ncclrun loop -n 5").exits(7).says("1 value differ")
}

func TestTune(t *testing.T) {
	gpuWith(t, 0)
	o := run(t, 2, "ncclrun tune all_reduce,all_gather -b 64K -e 1M -f 16 --budget 10 -o table --json r.json").exits(0).says("nccl.conf|defaults are best")
	tune := o.report().Tune
	if len(tune.Sizes) != 4 || tune.Sizes[0].Tried == 0 || read(t, o.path("table")) != tune.Table {
		o.fail("%+v", tune)
	}
	testenv.WriteFile(t, o.path("slow"), "allreduce,0,99999999,tree,ll,1,-1,-1,-1,-1\n", 0o644)
	slowed := run(t, 2, "NCCL_TUNER_PLUGIN="+tune.Plugin+" NCCL_TUNER_CONFIG_FILE="+o.path("slow")+" ncclrun -e 1M -n 2 --json r.json")
	if choice := slowed.verified(2).Results[0].Choice; choice != (result.Choice{Algorithm: "tree", Protocol: "ll", Channels: 1}) {
		t.Errorf("%+v", choice)
	}
}

// More sizes than one pass hears, and a table that changes NCCL's choice within the second pass.
func TestEachRowHasTheChoiceOfItsOwnSize(t *testing.T) {
	gpuWith(t, 0)
	table := filepath.Join(t.TempDir(), "table")
	testenv.WriteFile(t, table, "allreduce,0,67584,tree,ll,1,-1,-1,-1,-1\nallreduce,67585,99999,ring,simple,1,-1,-1,-1,-1\n", 0o644)
	line := "NCCL_TUNER_PLUGIN=" + program(t, "libnccl-tuner-ncclrun.so") + " NCCL_TUNER_CONFIG_FILE=" + table
	for _, row := range run(t, 2, line+" ncclrun -b 1K -e 68K -i 1K -n 1 --json r.json").verified(2 * 68).Results {
		want := result.Choice{Algorithm: "tree", Protocol: "ll", Channels: 1}
		if row.Bytes > 66<<10 {
			want = result.Choice{Algorithm: "ring", Protocol: "simple", Channels: 1}
		}
		if row.Choice != want {
			t.Errorf("%+v", row)
		}
	}
}

func TestTuningNothingIsNoPass(t *testing.T) {
	gpuWith(t, 0)
	refused(t, 2, refusal{"ncclrun tune all_gather -b 8 -e 8", 255, "nothing could be tried"})
}

func TestFaultStatusNamesAStoppedRank(t *testing.T) {
	gpuWith(t, 0)
	const address = "NCCL_RAS_ADDR=localhost:28471 "
	cmd := command(t, 2, address+"NCCLRUN_DRILL=hang:1:collective:8 ncclrun -e 1K -n 2 -N 0 -T 0")
	finish(t, cmd, func(stdout func() string) {
		defer func() { _ = cmd.Process.Signal(syscall.SIGTERM) }()
		await(t, "a row", func() bool { return strings.Contains(stdout(), "1 KiB |") })
		await(t, "the job to be called stuck", func() bool {
			return run(t, 0, address+"ncclrun status --interval 1").says("2 processes").code == 7
		})
		run(t, 0, address+"ncclrun status --interval 1").exits(7).says("MISMATCH", `rank 1\b`)
	})
}

// It times sockets, so it does not run beside the other tests.
func TestCheckOverNCCLNamesASlowedHost(t *testing.T) {
	testenv.NeedGPU(t)
	for range 6 { // rivals for the one core that rank 2 is given
		burner := exec.CommandContext(t.Context(), "taskset", "-c", "0", "sh", "-c", "while :; do :; done")
		if err := burner.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = burner.Wait() })
	}
	cmd := command(t, 4, "NCCL_SOCKET_IFNAME=lo ncclrun check -e 8M --tolerance 50 --json r.json")
	asHost := `r=$OMPI_COMM_WORLD_RANK; hostname node$r; [ $r != 2 ] || set -- taskset -c 0 "$@"; exec "$@"`
	cmd.Args = slices.Insert(cmd.Args, len(mpirun)+2, "unshare", "--uts", "sh", "-c", asHost, "sh")
	// The doctor rightly objects to hosts that meet on loopback, so only the measured faults are counted.
	finish(t, cmd, nil).exits(7).says("node2 is slow on the network").saysOnce(`error: \S+ (is slow|fails|has a)`)
}
