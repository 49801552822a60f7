package nccl

import (
	"errors"
	"maps"
	"os"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/internal/inspect/ncclenv"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/sys/environ"
)

func TestSharingVariables(t *testing.T) {
	for _, test := range []struct {
		sharing sharing
		version collectives.Version
		want    map[string]string
	}{
		{
			sharing: sharing{process: 3, shared: true, oneHost: true},
			version: 22803,
			want:    map[string]string{"NCCL_HOSTID": "ncclrun-3", "NCCL_SOCKET_IFNAME": "lo"},
		}, {
			sharing: sharing{process: 3, shared: true},
			version: 22803,
			want:    map[string]string{"NCCL_HOSTID": "ncclrun-3"},
		}, {
			sharing: sharing{oneHost: true},
			version: 22803,
			want:    map[string]string{"NCCL_SOCKET_IFNAME": "lo"},
		}, {
			sharing: sharing{shared: true, inProcess: true},
			version: 23007,
			want:    map[string]string{"NCCL_MULTI_RANK_GPU_ENABLE": "1"},
		},
	} {
		got, err := test.sharing.variables(test.version)
		if err != nil {
			t.Errorf("%+v on %s: %v", test.sharing, test.version, err)
		}
		if !maps.Equal(got, test.want) {
			t.Errorf("%+v on %s: got %v, want %v", test.sharing, test.version, got, test.want)
		}
	}
}

func TestAnOldReleaseCannotShareWithinAProcess(t *testing.T) {
	_, err := sharing{shared: true, inProcess: true}.variables(22907)
	if !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("got %v, want ErrUnsupported", err)
	}
}

// unsetForTest unsets variables, for Go and for C, until the test ends.
func unsetForTest(t *testing.T, names ...string) {
	t.Helper()
	for _, name := range names {
		t.Setenv(name, "")
		if err := os.Unsetenv(name); err != nil {
			t.Fatal(err)
		}
	}
}

func TestRanksOfOneProcessGetMoreHardwareQueues(t *testing.T) {
	unsetForTest(t, queuesVariable)
	for _, test := range []struct {
		devices plan.Devices
		want    string
	}{
		{devices: plan.Devices{Threads: 1, PerThread: 2, Share: true}, want: "32"},
		{devices: plan.Devices{Threads: 1, PerThread: 1, Share: true}},
		{devices: plan.Devices{Threads: 1, PerThread: 2}},
	} {
		if got := PrepareEnvironment(test.devices)[queuesVariable]; got != test.want {
			t.Errorf("%+v: got %q, want %q", test.devices, got, test.want)
		}
	}

	t.Setenv(queuesVariable, "4")
	if got := PrepareEnvironment(plan.Devices{Threads: 1, PerThread: 2, Share: true}); len(got) > 0 {
		t.Errorf("with the user's own setting: got %v, want nothing", got)
	}
}

func TestNCCLSeesOurVariablesUnlessTheUserChose(t *testing.T) {
	unsetForTest(t, multiRankVariable, hostIDVariable)
	t.Setenv(interfaceVariable, "eth7")
	PrepareEnvironment(plan.Devices{Threads: 1, PerThread: 1, Share: true})
	if value, isSet := environ.Lookup(hostIDVariable); isSet {
		t.Errorf("before the GPUs are chosen, %s is %q, want it unset", hostIDVariable, value)
	}

	before := os.Environ()
	conf := &fstest.MapFile{Data: []byte(multiRankVariable + "=0\n")}
	sources := ncclenv.Sources{Environ: before, Root: fstest.MapFS{"etc/nccl.conf": conf}}
	ours := map[string]string{hostIDVariable: "ncclrun-3", interfaceVariable: "lo", multiRankVariable: "1"}
	if err := setUnlessChosen(ours, sources); err != nil {
		t.Fatal(err)
	}

	want := map[string]string{hostIDVariable: "ncclrun-3", interfaceVariable: "eth7", multiRankVariable: ""}
	for name, value := range want {
		if got, _ := environ.Lookup(name); got != value {
			t.Errorf("NCCL sees %s=%q, want %q", name, got, value)
		}
	}
	if !slices.Equal(os.Environ(), before) {
		t.Error("Go's environment changed, so setenv was called")
	}
}
