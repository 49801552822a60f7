package collectives

import (
	"errors"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/sys/recorded"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
	"github.com/ncclrun/ncclrun/internal/testutil/testranks"
)

func TestAnOldReleaseRefusesOnlyWhatItLacks(t *testing.T) {
	other := testenv.Tool(t, "nccl-2.27.3")
	withoutGPU(t, 2, func(p *process) {
		ids := must(ShareIDs(p.ctx, p.world, 2))(p)
		if ids[0] == ids[1] {
			t.Error("the two ids are the same")
		}
		all := must(p.world.AllGather(p.ctx, slices.Concat(ids[0][:], ids[1][:])))(p)
		if !slices.Equal(all[0], all[1]) {
			t.Error("the ranks hold different ids")
		}

		_, err := Config{}.InitRank(p.ctx, nil, 2, 0, ids...)
		p.tooOld(err, 22300)
		_, err = Config{}.InitRank(p.ctx, nil, 2, 2, ids[0])
		p.refused(err, ErrInvalid)

		c := unconnectedComm(2)
		_, err = c.Shrink(p.ctx, []int{1}, WhenIdle)
		p.tooOld(err, 22700)
		p.tooOld(PutSignal(c, offDevice{}, Peer{}, nil, 0, nil), 22900)
		p.ok(Group(p.ctx, func() error { return Group(p.ctx, func() error { return nil }) }))

		_, err = Load(other)
		p.refused(err, ErrInvalid)
	})
}

func TestEveryRankHearsThatTheIDCouldNotBeMade(t *testing.T) {
	withoutGPU(t, 2, func(p *process) {
		t.Setenv("NCCL_SOCKET_IFNAME", "=absent")
		_, err := Connect(p.ctx, p.world, nil)
		p.says(err, "no socket interface found")
	})
}

func TestNCCLsErrorsHaveThePublicType(t *testing.T) {
	withoutGPU(t, 1, func(p *process) {
		endNoGroup := loaded.Load().GroupEnd
		calls := must(recorded.Record(endNoGroup))(p)

		for how, err := range map[string]error{"called": endNoGroup(), "replayed": calls.Replay(0, 0, 1)} {
			failed, ok := errors.AsType[*Error](err)
			if !ok {
				t.Fatalf("%s: got %T, want a *collectives.Error", how, err)
			}
			if failed.Code != CodeInvalidUsage {
				t.Errorf("%s: the code is %d, want CodeInvalidUsage", how, failed.Code)
			}
			if code := exit.CodeOf(err); code != exit.NCCL {
				t.Errorf("%s: the exit code is %d, want %d", how, code, exit.NCCL)
			}
			p.says(err, "ncclGroupEnd: invalid usage: ncclGroupEnd: not in a group call.")
		}
	})
}

func TestLoadRefusesAnUnsupportedReleaseWithAVersionError(t *testing.T) {
	testranks.Run(t, 1, time.Minute, func(*testranks.World) {
		source := filepath.Join(t.TempDir(), "old.c")
		library := source + ".so"
		testenv.WriteFile(t, source, "int ncclGetVersion(int *version) { *version = 21403; return 0; }", 0o644)
		if out, err := exec.Command("cc", "-shared", "-fPIC", "-o", library, source).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}

		_, err := Load(library)
		p := &process{T: t, version: 21403}
		p.tooOld(err, 21800)
		p.says(err, library+": this program needs NCCL 2.18 or later, and 2.14.3 is loaded")
	})
}
