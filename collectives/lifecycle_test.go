package collectives

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"
)

func TestConfigurations(t *testing.T) {
	onRanks(t, 2, oneHost, func(p *process) {
		p.run("several ids", func(p *process) { p.sumOfProcesses(p.connect(Config{IDs: 2}), 11) })
		p.run("every setting", func(p *process) {
			config := Config{NetName: "Socket", MinCTAs: 2, ClusterSize: new(0), SplitShare: true}
			if p.version >= 22800 {
				config.Name, config.CTAPolicy, config.NVLSCTAs, config.TrafficClass = "all", new(EfficientCTAs), 2, new(0)
				config.CollNet, config.ShrinkShare, config.ChannelsPerNetPeer, config.NVLinkCentric = true, true, 1, new(false)
			}
			if p.version >= 23200 {
				config.GraphUsage, config.GraphStreamOrdering, config.ImplicitLaunchOrder = new(1), new(true), new(true)
				config.RMAContexts, config.RMASignals, config.RMAEagerInit = new(2), 2, true
				config.MaxP2PPeers, config.NVLSHostMode, config.HostCFTMode = 2, new(1), 2
			}
			p.sumOfProcesses(p.connect(config), 11)
		})
		p.run("a failed init says why", func(p *process) {
			for _, nonBlocking := range []bool{false, true} {
				_, err := Config{NetName: "carrier pigeon", NonBlocking: nonBlocking}.Connect(p.ctx, p.world, p.dev)
				if failed, ok := errors.AsType[*Error](err); !ok || failed.Detail == "" {
					p.Errorf("non-blocking %t: got %v", nonBlocking, err)
				}
				p.Log(err)
			}
		})
		p.run("finalize and close", func(p *process) {
			for _, nonBlocking := range []bool{false, true} {
				c, b := p.connect(Config{NonBlocking: nonBlocking}), p.blank(1)
				p.sumOfProcesses(c, 11)
				p.ok(c.Finalize(p.ctx))
				p.refused(AllReduce(c, b, b, Sum, p.stream), ErrClosed)
				p.ok(errors.Join(c.Close(), c.Close(), c.Abort()))
				p.refused(c.Wait(p.ctx, p.stream), ErrClosed)
				_, err := c.Split(p.ctx, 0, 0, nil)
				p.refused(err, ErrClosed)
			}
		})
	})
}

func TestSplitAndShrink(t *testing.T) {
	onRanks(t, 3, oneHost, func(p *process) {
		for _, nonBlocking := range []bool{false, true} {
			p.run(map[bool]string{false: "blocking", true: "non-blocking"}[nonBlocking], func(p *process) {
				c := p.connect(Config{NonBlocking: nonBlocking})
				half := p.closeAtEnd(must(c.Split(p.ctx, p.rank%2, -p.rank, nil))(p))
				if want := []int{1, 0, 0}[p.rank]; half.Rank() != want || half.Size() != 2-p.rank%2 {
					p.Errorf("rank %d of %d, want rank %d", half.Rank(), half.Size(), want)
				}
				p.sumOfProcesses(half, []float32{101, 10, 101}[p.rank])

				rest := must(c.Split(p.ctx, []int{NoColor, 7, 7}[p.rank], 0, &Config{NonBlocking: nonBlocking, MaxCTAs: 2}))(p)
				if p.rank > 0 {
					p.sumOfProcesses(p.closeAtEnd(rest), 110)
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
			})
		}
	})
}

func (p *process) briefly() context.Context {
	ctx, cancel := context.WithTimeout(p.ctx, 500*time.Millisecond)
	p.Cleanup(cancel)
	return ctx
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
			p.ok(errors.Join(p.world.Barrier(p.ctx), c.Abort()))
		})
		p.run("abort ends another goroutine's wait", func(p *process) {
			c, b := p.connect(Config{NonBlocking: true}), p.blank(1)
			p.sumOfProcesses(c, 11)
			p.ok(p.world.Barrier(p.ctx)) // an abort would fail a peer that is still in the sum
			if p.rank == 0 {
				p.ok(AllReduce(c, b, b, Sum, p.stream))
				waited := make(chan error)
				go func() { waited <- c.Wait(p.ctx, p.stream) }()
				p.ok(c.Abort())
				p.refused(<-waited, ErrClosed)
				p.ok(p.stream.Wait(p.ctx))
			}
			p.ok(errors.Join(p.world.Barrier(p.ctx), c.Abort()))
		})
		p.run("a lost peer is an async error", func(p *process) {
			c, b := p.connect(Config{NonBlocking: true}), p.blank(1)
			p.sumOfProcesses(c, 11)
			p.ok(p.world.Barrier(p.ctx))
			if p.rank == 1 {
				p.ok(c.Abort())
			}
			p.ok(p.world.Barrier(p.ctx))
			if p.rank == 0 {
				err := errors.Join(AllReduce(c, b, b, Sum, p.stream), c.Wait(p.ctx, p.stream))
				if _, ok := errors.AsType[*Error](err); !ok || c.Err() == nil {
					p.Errorf("got %v, then %v", err, c.Err())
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
		// stall has rank 2 leave out an operation.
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
			next, failures, err := Restart(p.ctx, p.world, c, stall(p, c), func(ctx context.Context) (*Comm, error) {
				return config.Connect(ctx, p.world, p.dev)
			})
			p.ok(err)
			if len(failures) != 2 || failures[1].Process != 1 || !strings.Contains(failures[1].Message, "deadline") {
				p.Errorf("failures: %v", failures)
			}
			p.sumOfProcesses(p.closeAtEnd(next), 111)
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
			p.ok(errors.Join(p.world.Barrier(p.ctx), c.Abort()))
		})
	})
}
