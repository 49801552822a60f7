package collectives

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
	"github.com/ncclrun/ncclrun/internal/testutil/testranks"
)

// expectMode checks that a communicator made with config works and has the given mode, and so do its children.
func (p *process) expectMode(config Config, nonBlocking bool) {
	parent := p.connect(config)
	inherited := p.closeAtEnd(must(parent.Split(p.ctx, 0, 0, nil))(p))
	configured := p.closeAtEnd(must(parent.Split(p.ctx, 0, 0, &config))(p))

	for i, c := range []*Comm{parent, inherited, configured} {
		if c.NonBlocking() != nonBlocking {
			p.Errorf("communicator %d: NonBlocking() = %t, want %t", i, c.NonBlocking(), nonBlocking)
		}
		p.sumOfProcesses(c, 11)
	}
}

func TestNCCLsFileMakesCommunicatorsNonBlocking(t *testing.T) {
	testenv.NeedGPU(t)
	testranks.Run(t, 2, gpuTestLimit, func(world *testranks.World) {
		file := filepath.Join(t.TempDir(), "nccl.conf")
		testenv.WriteFile(t, file, "NCCL_COMM_BLOCKING=0\n", 0o644)
		t.Setenv("NCCL_CONF_FILE", file)

		newProcess(t, world, oneHost).expectMode(Config{}, true)
	})
}

func TestTheVariableMakesCommunicatorsBlocking(t *testing.T) {
	testenv.NeedGPU(t)
	testranks.Run(t, 2, gpuTestLimit, func(world *testranks.World) {
		t.Setenv("NCCL_COMM_BLOCKING", "1")
		p := newProcess(t, world, separateHosts)
		config := Config{NonBlocking: true}

		p.run("they work", func(p *process) { p.expectMode(config, false) })
		p.run("an init with no peer still returns", func(p *process) {
			_, err := config.InitRank(p.briefly(), p.dev, 2, 0, must(NewID())(p))
			p.refused(err, context.DeadlineExceeded)
		})
	})
}

// The sizes of the stacks are tested in the binding, with no GPU.
func TestInitAndSplitUnderAnUnlimitedStack(t *testing.T) {
	testenv.NeedGPU(t)
	testranks.Run(t, 2, gpuTestLimit, func(world *testranks.World) {
		testranks.UnlimitStack(t)
		newProcess(t, world, oneHost).expectMode(Config{}, false)
	})
}
