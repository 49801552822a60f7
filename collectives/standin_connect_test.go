package collectives_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/ncclrun/ncclrun/bootstrap"
	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/testutil/standin"
)

func TestStandInLoadFindsTheLibraryOnTheLoadersPath(t *testing.T) {
	standin.Run(t, standInWith(22707, "NCCL_HOME="), func(host *standin.Host) {
		want := collectives.Library{Path: filepath.Join(host.LibraryFolder(), "libnccl.so.2"), Version: 22707}
		standin.WantEqual(t, "the library", standin.Must(collectives.Load("")), want)
		standin.WantEqual(t, "the same by its folder", standin.Must(collectives.Load(host.LibraryFolder())), want)
	})
}

func TestStandInAnUnusableLibraryIsRefused(t *testing.T) {
	t.Parallel()
	for release, want := range map[int]string{0: "cannot load NCCL", 21701: "needs NCCL 2.18 or later, and 2.17.1"} {
		t.Run(fmt.Sprint(release), func(t *testing.T) {
			standin.Run(t, standInWith(release), func(*standin.Host) {
				standin.WantError(t, standin.ErrorOf(collectives.NewID()), errors.ErrUnsupported, want)
			})
		})
	}
}

func TestStandInEachRankJoinsOnItsOwnGPU(t *testing.T) {
	machine := standin.EightGPUs()
	machine.CUDAOrder = []int{3, 2, 1, 0, 7, 6, 5, 4}
	standInBothModes(t, machine, func(t *testing.T, host *standin.Host, config collectives.Config) {
		config.IDs = 3
		config.Name = "eight"
		config.MinCTAs = 4
		ranks := make([]standInRank, 8)
		standin.Processes(t, 4, func(world *bootstrap.World) {
			devices := standin.Must(gpu.ChooseN(t.Context(), world, gpu.Choice{Count: 2}))
			for _, dev := range devices {
				t.Cleanup(func() { standin.WantOK(t, dev.Close()) })
			}
			for _, comm := range standin.Must(config.ConnectAll(t.Context(), world, devices)) {
				ranks[comm.Rank()] = standInAdopt(t, comm)
			}
		})
		standInEach(ranks, func(r standInRank) { r.wantSum(1<<r.Rank(), 255) })

		gpus := make([]int, 8)
		for _, call := range host.Calls("ncclCommInitRankScalable") {
			gpus[call.Rank] = call.GPU
			got := []string{call.Args["ids"], call.Args["name"], call.Args["minCTAs"], call.Args["maxCTAs"]}
			standin.WantEqual(t, "ids, name, least and most CTAs", got, []string{"3", "eight", "4", "64"})
		}
		standin.WantEqual(t, "the GPU of each rank", gpus, machine.CUDAOrder)
	})
}

func TestStandInEveryProcessLearnsThatTheIDFailed(t *testing.T) {
	standin.Run(t, standin.EightGPUs(), func(host *standin.Host) {
		host.Inject(standin.Fault{Call: "ncclGetUniqueId", Code: collectives.CodeSystemError})
		devices := standInDevices(t, 3)
		standin.Processes(t, 3, func(world *bootstrap.World) {
			_, err := collectives.Connect(t.Context(), world, devices[world.Rank()])
			standin.WantError(t, err, nil, "ncclGetUniqueId: stand-in error 2: a fault fired")
		})
	})
}

func TestStandInAFailedInitLeavesNothingOpen(t *testing.T) {
	standInBothModes(t, standin.EightGPUs(), func(t *testing.T, _ *standin.Host, config collectives.Config) {
		devices := standInDevices(t, 2)
		_, err := config.InitAll(t.Context(), []*gpu.Device{devices[0], devices[1], devices[0]})
		standin.WantError(t, err, nil, "making a communicator: ", "ranks 0 and 2 are on one GPU")
		standInWantCode(t, err, collectives.CodeInvalidUsage)
		standin.WantEqual(t, "the last warning", collectives.LastWarning(), "ranks 0 and 2 are on one GPU")

		standInRanks(t, config, 2)
		standin.WantEqual(t, "the last warning after a good init", collectives.LastWarning(), "")
	})
}

func standInWantCode(t *testing.T, err error, want int) {
	t.Helper()
	failed, ok := errors.AsType[*collectives.Error](err)
	if !ok {
		t.Errorf("got the error %v, want a *collectives.Error", err)
		return
	}
	standin.WantEqual(t, "the error's code", failed.Code, want)
}

func TestStandInTheVariableOverridesTheBlockingMode(t *testing.T) {
	t.Parallel()
	for _, value := range []string{"0", "1"} {
		t.Run(value, func(t *testing.T) {
			machine := standInWith(23203, "NCCL_COMM_BLOCKING="+value)
			standInBothModes(t, machine, func(t *testing.T, _ *standin.Host, config collectives.Config) {
				standInEach(standInRanks(t, config, 2), func(r standInRank) {
					child := standInAdopt(t, standin.Must(r.Split(t.Context(), 0, 0, &config)))
					standin.WantEqual(t, "non-blocking", r.NonBlocking(), value == "0")
					standin.WantEqual(t, "the child is non-blocking", child.NonBlocking(), value == "0")
					r.wantSum(1, 2)
					child.wantSum(2, 4)
				})
			})
		})
	}
}

func TestStandInACancelledNonBlockingInitIsAborted(t *testing.T) {
	standin.Run(t, standin.EightGPUs(), func(host *standin.Host) {
		config, id := collectives.Config{NonBlocking: true}, standin.Must(collectives.NewID())
		_, err := config.InitRank(standin.Briefly(t), standInDevices(t, 1)[0], 2, 0, id)
		standin.WantError(t, err, context.DeadlineExceeded)
		standin.WantEqual(t, "aborts", len(host.Calls("ncclCommAbort")), 1)
	})
}

func TestStandInACancelledBlockingInitIsAbortedWhenItReturns(t *testing.T) {
	machine := standInWith(23203, "NCCL_COMM_BLOCKING=1")
	standInBothModes(t, machine, func(t *testing.T, host *standin.Host, config collectives.Config) {
		devices, id := standInDevices(t, 2), standin.Must(collectives.NewID())
		_, err := config.InitRank(standin.Briefly(t), devices[0], 2, 0, id)
		standin.WantError(t, err, context.DeadlineExceeded)
		standin.WantEqual(t, "aborts while it blocks", len(host.Calls("ncclCommAbort")), 0)

		standInAdopt(t, standin.Must(config.InitRank(t.Context(), devices[1], 2, 1, id)))
		host.AwaitCall("ncclCommAbort")
	})
}

// Under "ulimit -s unlimited", the C library gives a new thread only 2 MiB, which is too little for NCCL's init.
func TestStandInInitHasALargeStackWhenTheLimitIsUnlimited(t *testing.T) {
	machine := standin.EightGPUs()
	machine.UnlimitedStack = true
	standInBothModes(t, machine, func(t *testing.T, host *standin.Host, config collectives.Config) {
		standInEach(standInRanks(t, config, 4), func(r standInRank) {
			standInAdopt(t, standin.Must(r.Split(t.Context(), 0, 0, nil)))
		})
		calls := host.Calls("ncclCommInitRankConfig", "ncclCommSplit", "thread")
		standin.WantEqual(t, "calls and threads", len(calls), 16)
		for _, call := range calls {
			if stack := call.Int("stack"); stack < 8<<20 {
				t.Errorf("%s of rank %d has a stack of %d bytes, want 8 MiB or more", call.Name, call.Rank, stack)
			}
		}
	})
}

func TestStandInSplitOrdersRanksByKey(t *testing.T) {
	standInBothModes(t, standin.EightGPUs(), func(t *testing.T, _ *standin.Host, config collectives.Config) {
		colors := []int{0, 1, 0, 1, 0, collectives.NoColor}
		places := make([][2]int, len(colors))
		standInEach(standInRanks(t, config, len(colors)), func(r standInRank) {
			color := colors[r.Rank()]
			child := standin.Must(r.Split(t.Context(), color, -r.Rank(), nil))
			places[r.Rank()] = [2]int{child.Rank(), child.Size()}
			if color != collectives.NoColor {
				standInAdopt(t, child).wantSum(int32(r.Rank()), []int32{0 + 2 + 4, 1 + 3}[color])
				return
			}
			standin.WantOK(t, errors.Join(child.Finalize(t.Context()), child.Abort(), child.Close()))
			standin.WantError(t, collectives.Send(child, r.buffer(1), 0, r.stream), collectives.ErrInvalid)
		})
		standin.WantEqual(t, "ranks and sizes", places, [][2]int{{2, 3}, {1, 2}, {1, 3}, {0, 2}, {0, 3}, {-1, 0}})
	})
}

func TestStandInFinalizeReleasesAllAndAllowsOnlyClose(t *testing.T) {
	standInBothModes(t, standin.EightGPUs(), func(t *testing.T, host *standin.Host, config collectives.Config) {
		standInEach(standInRanks(t, config, 2), func(r standInRank) {
			registration := standin.Must(r.Register(r.buffer(1)))
			standin.WantOK(t, r.Finalize(t.Context()))
			standin.WantError(t, r.queueSum(), collectives.ErrClosed)
			standin.WantOK(t, errors.Join(r.Close(), r.Close(), r.Abort(), registration.Close()))
		})
		for call, want := range map[string]int{"ncclCommDeregister": 2, "ncclCommDestroy": 2, "ncclCommAbort": 0} {
			standin.WantEqual(t, "calls of "+call, len(host.Calls(call)), want)
		}
	})
}
