package worker

import (
	"context"
	"fmt"
	"net/rpc"
	"sync/atomic"
	"time"

	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/job/inject"
	"github.com/ncclrun/ncclrun/internal/measure"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/sys/calltrace"
	"github.com/ncclrun/ncclrun/internal/transport"
)

// A child has no part in the job's transport or watchdog. Its parent passes on its messages and its progress.

// tickEvery is how often a child reports its progress.
const tickEvery = 100 * time.Millisecond

// ParentService is what a child calls. It and the types of its methods are exported only because net/rpc needs that.
type ParentService struct {
	peers   transport.Transport
	current atomic.Pointer[currentOrder]
}

// currentOrder is the order that the child is carrying out. Its context ends with it, and so do the child's waits.
type currentOrder struct {
	ctx     context.Context
	watcher measure.Watcher
}

// Entry is the arguments of measure.Watcher's Enter.
type Entry struct {
	Phase  job.Phase
	Detail string
}

// Letter is a message between a child and another rank.
type Letter struct {
	Rank int
	Tag  transport.Tag
	Data []byte
	// Failure and Code describe the error of a call, since net/rpc would keep only its text.
	Failure string
	Code    exit.Code
}

// Enter reports a new phase.
func (s *ParentService) Enter(entry Entry, _ *bool) error {
	var detail fmt.Stringer
	if entry.Detail != "" {
		detail = text(entry.Detail)
	}
	s.current.Load().watcher.Enter(entry.Phase, detail)
	return nil
}

type text string

func (t text) String() string { return string(t) }

// Tick reports progress.
func (s *ParentService) Tick(bool, *bool) error {
	s.current.Load().watcher.Tick()
	return nil
}

// AwaitGiveUp returns, with the cause, once the current order is over or is to be given up.
func (s *ParentService) AwaitGiveUp(_ bool, cause *string) error {
	ctx := s.current.Load().ctx
	<-ctx.Done()
	*cause = context.Cause(ctx).Error()
	return nil
}

// Injected asks whether an injected fault is due.
func (s *ParentService) Injected(action inject.Action, isDue *bool) error {
	*isDue = s.current.Load().watcher.Injected(action)
	return nil
}

// Send passes a message to another rank.
func (s *ParentService) Send(letter Letter, outcome *Letter) error {
	outcome.setFailure(s.peers.Send(s.current.Load().ctx, letter.Rank, letter.Tag, letter.Data))
	return nil
}

// Receive waits for a message from another rank.
func (s *ParentService) Receive(wanted Letter, letter *Letter) error {
	message, err := s.peers.Receive(s.current.Load().ctx, wanted.Rank, wanted.Tag)
	letter.Rank = message.From
	letter.Data = message.Data
	letter.setFailure(err)
	return nil
}

func (l *Letter) setFailure(err error) {
	if err != nil {
		l.Failure = err.Error()
		l.Code = exit.CodeOf(err)
	}
}

// parentProxy is a child's measure.Watcher and tree.Messenger. A call fails only if the parent has ended, and the child
// is then about to.
type parentProxy struct {
	client *rpc.Client
	rank   int
	// stallLimit is that of the current order.
	stallLimit time.Duration
	moved      atomic.Bool
}

func (p *parentProxy) Enter(phase job.Phase, detail fmt.Stringer) {
	entry := Entry{Phase: phase}
	if detail != nil {
		entry.Detail = detail.String()
	}
	calltrace.EnterPhase(string(phase), detail)
	_ = p.client.Call("ParentService.Enter", entry, nil)
}

// Tick makes no call, since it is in the timed loop.
func (p *parentProxy) Tick() { p.moved.Store(true) }

func (p *parentProxy) passOnTicks() {
	for range time.Tick(tickEvery) {
		if p.moved.Swap(false) {
			_ = p.client.Call("ParentService.Tick", true, nil)
		}
	}
}

func (p *parentProxy) Timeout() time.Duration { return p.stallLimit }

// beginOrder gives a context that ends when the parent's for this order does.
func (p *parentProxy) beginOrder(order Order) context.Context {
	p.stallLimit = order.StallLimit
	ctx, cancel := context.WithCancelCause(context.Background())
	go func() {
		var cause string
		_ = p.client.Call("ParentService.AwaitGiveUp", true, &cause)
		cancel(exit.Errorf(exit.Timeout, "%s", cause))
	}()
	return ctx
}

func (p *parentProxy) Injected(action inject.Action) (isDue bool) {
	_ = p.client.Call("ParentService.Injected", action, &isDue)
	return isDue
}

func (p *parentProxy) Rank() int { return p.rank }

func (p *parentProxy) Send(ctx context.Context, to int, tag transport.Tag, data []byte) error {
	_, err := p.pass(ctx, "ParentService.Send", Letter{Rank: to, Tag: tag, Data: data})
	return err
}

func (p *parentProxy) Receive(ctx context.Context, from int, tag transport.Tag) (transport.Message, error) {
	letter, err := p.pass(ctx, "ParentService.Receive", Letter{Rank: from, Tag: tag})
	return transport.Message{From: letter.Rank, Data: letter.Data}, err
}

func (p *parentProxy) pass(ctx context.Context, method string, letter Letter) (Letter, error) {
	outcome := new(Letter)
	select {
	case <-ctx.Done():
		return Letter{}, context.Cause(ctx)
	case call := <-p.client.Go(method, letter, outcome, nil).Done:
		if call.Error == nil && outcome.Failure != "" {
			return Letter{}, exit.Errorf(outcome.Code, "%s", outcome.Failure)
		}
		return *outcome, call.Error
	}
}
