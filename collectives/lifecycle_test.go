package collectives

import (
	"context"
	"errors"
	"slices"
	"testing"
)

func TestConfigurations(t *testing.T) {
	onRanks(t, 2, oneHost, func(p *process) {
		p.run("several ids", func(p *process) { p.sumOfProcesses(p.connect(Config{IDs: 2}), 11) })
		p.run("every setting", func(p *process) {
			config := Config{NetName: "Socket", MinCTAs: 2, ClusterSize: new(0), SplitShare: true}
			if p.version >= 22800 {
				config.Name = "all"
				config.CTAPolicy = new(EfficientCTAs)
				config.NVLSCTAs = 2
				config.TrafficClass = new(0)
				config.CollNet = true
				config.ShrinkShare = true
				config.ChannelsPerNetPeer = 1
				config.NVLinkCentric = new(false)
			}
			if p.version >= 23200 {
				config.GraphUsage = new(1)
				config.GraphStreamOrdering = new(true)
				config.ImplicitLaunchOrder = new(true)
				config.RMAContexts = new(2)
				config.RMASignals = 2
				config.RMAEagerInit = true
				config.MaxP2PPeers = 2
				config.NVLSHostMode = new(1)
				config.HostCFTMode = 2
			}
			p.sumOfProcesses(p.connect(config), 11)
		})
		p.run("a failed init says why", func(p *process) {
			for _, nonBlocking := range []bool{false, true} {
				_, err := Config{NetName: "carrier pigeon", NonBlocking: nonBlocking}.Connect(p.ctx, p.world, p.dev)
				failed, ok := errors.AsType[*Error](err)
				switch {
				case !ok:
					p.Errorf("non-blocking %t: got %v, want an *Error", nonBlocking, err)
				case failed.Detail == "":
					p.Errorf("non-blocking %t: the error lacks NCCL's warning: %v", nonBlocking, err)
				}
				p.Log(err)
			}
		})
		p.run("finalize and close", func(p *process) {
			for _, nonBlocking := range []bool{false, true} {
				c := p.connect(Config{NonBlocking: nonBlocking})
				b := p.blank(1)
				p.sumOfProcesses(c, 11)
				p.ok(c.Finalize(p.ctx))
				p.refused(AllReduce(c, b, b, Sum, p.stream), ErrClosed)
				p.ok(c.Close())
				p.ok(c.Close())
				p.ok(c.Abort())
				p.refused(c.Wait(p.ctx, p.stream), ErrClosed)
				_, err := c.Split(p.ctx, 0, 0, nil)
				p.refused(err, ErrClosed)
			}
		})
	})
}

func TestSplitAndShrink(t *testing.T) {
	onRanks(t, 3, oneHost, func(p *process) {
		p.run("blocking", func(p *process) { p.splitAndShrink(false) })
		p.run("non-blocking", func(p *process) { p.splitAndShrink(true) })
	})
}

func (p *process) splitAndShrink(nonBlocking bool) {
	c := p.connect(Config{NonBlocking: nonBlocking})

	// The keys reverse the order of the ranks.
	half := p.closeAtEnd(must(c.Split(p.ctx, p.rank%2, -p.rank, nil))(p))
	if want := []int{1, 0, 0}[p.rank]; half.Rank() != want {
		p.Errorf("this is rank %d of its half, want %d", half.Rank(), want)
	}
	if want := []int{2, 1, 2}[p.rank]; half.Size() != want {
		p.Errorf("the half has %d ranks, want %d", half.Size(), want)
	}
	if half.NonBlocking() != nonBlocking {
		p.Errorf("the half's NonBlocking() = %t, want %t", half.NonBlocking(), nonBlocking)
	}
	p.sumOfProcesses(half, []float32{101, 10, 101}[p.rank])

	// Rank 0 closes the nil that it gets.
	color := []int{NoColor, 7, 7}[p.rank]
	rest := p.closeAtEnd(must(c.Split(p.ctx, color, 0, &Config{NonBlocking: nonBlocking, MaxCTAs: 2}))(p))
	if p.rank > 0 {
		p.sumOfProcesses(rest, 110)
	} else if rest != nil {
		p.Error("a rank with no color got a communicator")
	}

	shrunk, err := c.Shrink(p.ctx, []int{2}, WhenIdle)
	if p.rank == 2 {
		p.refused(err, ErrInvalid)
	} else if !p.tooOld(err, 22700) {
		p.sumOfProcesses(p.closeAtEnd(shrunk), 11)
	}
	p.ok(p.world.Barrier(p.ctx))
}

func TestCancellation(t *testing.T) {
	onRanks(t, 2, separateHosts, func(p *process) {
		p.run("split with no peer", func(p *process) {
			c := p.connect(Config{NonBlocking: true})
			if p.rank == 0 {
				_, err := c.Split(p.briefly(), 0, 0, nil)
				p.refused(err, context.DeadlineExceeded)
				p.ok(c.Abort())
			}
			p.ok(p.world.Barrier(p.ctx))
			p.ok(c.Abort())
		})
		p.run("abort ends another goroutine's wait", func(p *process) {
			c := p.connect(Config{NonBlocking: true})
			b := p.blank(1)
			p.sumOfProcesses(c, 11)
			p.ok(p.world.Barrier(p.ctx)) // An abort would fail a peer that is still in the sum.
			if p.rank == 0 {
				p.ok(AllReduce(c, b, b, Sum, p.stream))
				waited := make(chan error)
				go func() { waited <- c.Wait(p.ctx, p.stream) }()
				p.ok(c.Abort())
				p.refused(<-waited, ErrClosed)
				p.ok(p.stream.Wait(p.ctx))
			}
			p.ok(p.world.Barrier(p.ctx))
			p.ok(c.Abort())
		})
		p.run("a lost peer is an async error", func(p *process) {
			c := p.connect(Config{NonBlocking: true})
			b := p.blank(1)
			p.sumOfProcesses(c, 11)
			p.ok(p.world.Barrier(p.ctx))
			if p.rank == 1 {
				p.ok(c.Abort())
			}
			p.ok(p.world.Barrier(p.ctx))
			if p.rank == 0 {
				err := errors.Join(AllReduce(c, b, b, Sum, p.stream), c.Wait(p.ctx, p.stream))
				if _, ok := errors.AsType[*Error](err); !ok {
					p.Errorf("got %v, want an *Error", err)
				}
				if c.Err() == nil {
					p.Error("Err is nil after the peer was lost")
				}
			}
		})
		p.run("init with no peer", func(p *process) {
			_, err := Config{NonBlocking: p.rank == 0}.InitRank(p.briefly(), p.dev, 2, 0, must(NewID())(p))
			p.refused(err, context.DeadlineExceeded)
		})
	})
}

func TestRecovery(t *testing.T) {
	onRanks(t, 3, separateHosts, func(p *process) {
		config := Config{NonBlocking: true}
		// stall has rank 2 leave out an operation, and gives the error of the others' wait.
		stall := func(p *process, c *Comm) error {
			b := p.blank(1)
			p.sumOfProcesses(c, 111)
			if p.rank == 2 {
				return nil
			}
			p.ok(AllReduce(c, b, b, Sum, p.stream))
			err := c.Wait(p.briefly(), p.stream)
			p.refused(err, context.DeadlineExceeded)
			return err
		}
		p.run("restart", func(p *process) {
			c := p.connect(config)
			stepErr := stall(p, c)
			next, failures, err := Restart(p.ctx, p.world, c, stepErr, func(ctx context.Context) (*Comm, error) {
				return config.Connect(ctx, p.world, p.dev)
			})
			p.ok(err)
			p.sumOfProcesses(p.closeAtEnd(next), 111)

			timedOut := context.DeadlineExceeded.Error()
			want := []Failure{{Process: 0, Message: timedOut}, {Process: 1, Message: timedOut}}
			if !slices.Equal(failures, want) {
				p.Errorf("the failures are %v, want %v", failures, want)
			}
		})
		p.run("shrink", func(p *process) {
			c := p.connect(config)
			if stall(p, c) != nil {
				shrunk, err := c.Shrink(p.ctx, []int{2}, AbortWork)
				p.ok(c.Abort())
				if !p.tooOld(err, 22700) {
					p.sumOfProcesses(p.closeAtEnd(shrunk), 11)
				}
			}
			p.ok(p.world.Barrier(p.ctx))
			p.ok(c.Abort())
		})
	})
}
