package nccl

import (
	"errors"
	"maps"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/internal/model/element"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/plan"
)

const gib = 1 << 30

func TestRoomFitsAndWastesLittle(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		free, sharers := rapid.Int64Range(0, 300*gib).Draw(t, "free"), rapid.Int64Range(1, 16).Draw(t, "sharers")
		spare := free/sharers - 2*room(free, int(sharers))
		if spare < min(gib, free/sharers/2) || spare > 4*gib+4<<20 {
			t.Fatalf("each rank leaves %d bytes", spare)
		}
	})
}

// nccl-tests keeps back 5 GiB of a large card, and needs a third buffer to check.
func TestRoomBeatsThreeBuffers(t *testing.T) {
	for _, total := range []int64{80 * gib, 140 * gib} {
		if got, peer := room(total-2*gib, 1), (total-5*gib)/3; float64(got) < 1.4*float64(peer) {
			t.Errorf("%d GiB: room for %d against %d", total/gib, got, peer)
		}
	}
}

func TestSharingVariables(t *testing.T) {
	for _, test := range []struct {
		sharing
		version collectives.Version
		want    map[string]string
	}{
		{sharing{process: 3, shared: true, oneHost: true}, 22803, map[string]string{"NCCL_HOSTID": "ncclrun-3", "NCCL_SOCKET_IFNAME": "lo"}},
		{sharing{process: 3, shared: true}, 22803, map[string]string{"NCCL_HOSTID": "ncclrun-3"}},
		{sharing{oneHost: true}, 22803, map[string]string{"NCCL_SOCKET_IFNAME": "lo"}},
		{sharing{shared: true, inProcess: true}, 23007, map[string]string{"NCCL_MULTI_RANK_GPU_ENABLE": "1"}},
	} {
		if got, err := test.variables(test.version); err != nil || !maps.Equal(got, test.want) {
			t.Errorf("%+v: got %v, %v", test, got, err)
		}
	}
	if _, err := (sharing{shared: true, inProcess: true}).variables(22907); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("two ranks of one process on an old release: %v", err)
	}
}

func with(version collectives.Version) *Backend {
	return &Backend{library: collectives.Library{Version: version}}
}

func TestConfigFollowsTheRelease(t *testing.T) {
	ring := plan.Comm{CTAPolicy: -1, RingOnly: true}
	chosen := plan.Comm{CTAPolicy: 0, RingOnly: true, Config: plan.CommConfig{NVLinkCentric: new(false), MaxP2PPeers: 5}}
	for _, test := range []struct{ got, want collectives.Config }{
		{with(22703).config(ring), collectives.Config{}},
		{with(22803).config(ring), collectives.Config{NVLinkCentric: new(true)}},
		{with(23007).config(ring), collectives.Config{NVLinkCentric: new(true), MaxP2PPeers: 2}},
		{with(23007).config(chosen), collectives.Config{NVLinkCentric: new(false), MaxP2PPeers: 5, CTAPolicy: new(collectives.DefaultCTAs)}},
		{(&Backend{mostSharers: 4}).config(ring), collectives.Config{MaxCTAs: 8}},
	} {
		if diff := cmp.Diff(test.want, test.got); diff != "" {
			t.Error(diff)
		}
	}
}

func TestRefusals(t *testing.T) {
	plain := plan.Default().Comm
	for _, test := range []struct {
		version collectives.Version
		series  plan.Series
		options plan.Comm
		want    exit.Code
	}{
		{22304, plan.Series{Type: element.Float8E5M2}, plain, exit.Unsupported},
		{22403, plan.Series{Type: element.Float8E5M2}, plain, exit.OK},
		{21806, plan.Series{}, plan.Comm{CTAPolicy: -1, Register: plan.Local}, exit.Unsupported},
		{22703, plan.Series{}, plan.Comm{CTAPolicy: 2}, exit.Unsupported},
		{22803, plan.Series{}, plan.Comm{CTAPolicy: 2}, exit.OK},
		{22803, plan.Series{}, plan.Comm{CTAPolicy: 9}, exit.Usage},
	} {
		if err := with(test.version).Refuses(test.series, test.options); exit.CodeOf(err) != test.want {
			t.Errorf("%+v: got %v", test, err)
		}
	}
}
