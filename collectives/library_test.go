package collectives

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
	"github.com/ncclrun/ncclrun/internal/testutil/testranks"
)

func TestConfigCheck(t *testing.T) {
	for want, config := range map[string]Config{
		"":                                       {MinCTAs: 4, ClusterSize: new(0), NonBlocking: true, NetName: "IB", SplitShare: true},
		"maxCTAs is 2, and must be from 4":       {MinCTAs: 4, MaxCTAs: 2},
		"minCTAs is -1":                          {MinCTAs: -1},
		"maxCTAs is 4294967297":                  {MaxCTAs: 1<<32 + 1},
		"cgaClusterSize is 9":                    {ClusterSize: new(9)},
		"trafficClass needs NCCL 2.26 or later":  {TrafficClass: new(0)},
		"commName needs NCCL 2.27":               {Name: "x"},
		"nvlinkCentricSched needs NCCL 2.28":     {NVLinkCentric: new(false)},
		"init with several ids needs NCCL 2.23":  {IDs: 2},
		"graphStreamOrdering needs NCCL 2.30.5 ": {GraphStreamOrdering: new(true)},
	} {
		if err := config.Check(21806); (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnOldReleaseRefusesOnlyWhatItLacks(t *testing.T) {
	old, other := testenv.Tool(t, "nccl-2.22.3"), testenv.Tool(t, "nccl-2.27.3")
	testranks.Run(t, 2, time.Minute, func(world *testranks.World) {
		p := &process{T: t, version: must(Load(old))(&process{T: t}).Version}
		ids := must(ShareIDs(t.Context(), world, 2))(p)
		all := must(world.AllGather(t.Context(), slices.Concat(ids[0][:], ids[1][:])))(p)
		if ids[0] == ids[1] || !slices.Equal(all[0], all[1]) {
			t.Error("the ranks do not hold the same two ids")
		}
		_, err := Config{}.InitRank(t.Context(), nil, 2, 0, ids...)
		p.tooOld(err, 22300)
		_, err = Config{}.InitRank(t.Context(), nil, 2, 2, ids[0])
		p.refused(err, ErrInvalid)

		c := &Comm{raw: loaded.Load().NewComm(0), size: 2}
		_, err = c.Shrink(t.Context(), []int{1}, WhenIdle)
		p.tooOld(err, 22700)
		p.tooOld(PutSignal(c, offDevice{}, Peer{}, nil, 0, nil), 22900)
		p.ok(Group(t.Context(), func() error { return Group(t.Context(), func() error { return nil }) }))

		_, err = Load(other)
		p.refused(err, ErrInvalid)
	})
}

func TestEveryRankHearsThatTheIDCouldNotBeMade(t *testing.T) {
	library := testenv.Tool(t, "nccl-2.22.3")
	testranks.Run(t, 2, time.Minute, func(world *testranks.World) {
		t.Setenv("NCCL_SOCKET_IFNAME", "=absent")
		if _, err := Load(library); err != nil {
			t.Fatal(err)
		}
		if _, err := Connect(t.Context(), world, nil); !strings.Contains(fmt.Sprint(err), "no socket interface found") {
			t.Errorf("got %v", err)
		}
	})
}

type fakeComm struct {
	aborted bool
	refusal error
}

func (f *fakeComm) Abort() error {
	f.aborted = true
	return f.refusal
}

func TestRestartActsAlikeOnEveryRank(t *testing.T) {
	testranks.Run(t, 2, time.Minute, func(world *testranks.World) {
		var silent, refusal error
		if world.Rank() == 1 {
			silent, refusal = errors.New(""), os.ErrPermission
		}
		first, second := new(fakeComm), &fakeComm{refusal: refusal}
		connect := func(context.Context) (*fakeComm, error) { return second, nil }
		if got, failures, err := Restart(t.Context(), world, first, nil, connect); got != first || first.aborted || failures != nil || err != nil {
			t.Errorf("with no failure: %v, %v, %v", got, failures, err)
		}
		if got, failures, err := Restart(t.Context(), world, first, silent, connect); got != second || !first.aborted || !slices.Equal(failures, []Failure{{1, ""}}) || err != nil {
			t.Errorf("with a failure: %v, %v, %v", got, failures, err)
		}
		if got, _, err := Restart(t.Context(), world, second, silent, connect); got != nil || !strings.Contains(fmt.Sprint(err), "process 1 could not abort") {
			t.Errorf("with a failed abort: %v, %v", got, err)
		}
	})
}

func TestACallThatIsLeftBehindIsUndone(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	release, undone := make(chan struct{}), make(chan struct{})
	err := cancellable(ctx, false, func() error {
		cancel()
		<-release
		return nil
	}, func() { close(undone) })
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	close(release)
	<-undone
}
