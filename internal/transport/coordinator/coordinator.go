// Package coordinator runs a job in which one process gives orders, every process carries them out, and any process
// may be lost. Unlike an exchange over a tree, no message passes through a third process, so a loss holds up no other.
//
// The lowest process that is alive is the coordinator. It and each member send each other a heartbeat. A member that
// falls silent is lost for good. If the coordinator does, the next takes over and starts its work from the beginning.
// Each takeover begins a new term, and messages of an earlier term are ignored.
package coordinator

import (
	"context"
	"encoding/json"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/transport"
)

// errGroupFailed has the code of a wait in vain, which is what it cuts short.
var errGroupFailed = exit.Errorf(exit.Timeout, "another rank failed or was lost")

// Config is one process's part.
type Config struct {
	Transport transport.Transport
	// Absent lists the ranks that are lost from the start.
	Absent []int
	// Silence is how long a process may send nothing before it is lost. With 0, only a broken connection counts.
	Silence time.Duration

	// Lead is called if this process is or becomes the coordinator. ctx ends if another takes its place.
	// It must not return before then, unless it has called Leader.Dismiss.
	Lead func(ctx context.Context, leader *Leader)
	// Serve carries out an order and gives the reply. Calls never overlap. ctx ends if the coordinator changes,
	// or if another member of the order's group fails.
	Serve func(ctx context.Context, coordinator int, order json.RawMessage) json.RawMessage
	// Beat is called at every heartbeat, and stops this process's part for as long as it blocks. idle says that the
	// coordinator is alive but waits for no one, which is a hang if it lasts.
	Beat func(idle bool)
}

// process is the state of Run. Only Run's goroutine changes it, apart from lastToSelf.
type process struct {
	Config
	// running ends when Run returns.
	running context.Context
	rank    int
	inbox   chan message
	// lastToSelf is closed when the last message that this process sent to itself is in the inbox.
	lastToSelf atomic.Pointer[chan struct{}]
	// interval is the time between heartbeats. Silence is counted in those, so that a process which was itself
	// suspended does not find everyone silent.
	interval    time.Duration
	silentBeats int

	term, coordinator int
	// termContext ends with the term.
	termContext context.Context
	endTerm     context.CancelFunc
	// hadOrder says that the coordinator has given an order, and so has won its term.
	hadOrder bool
	// rollCall is the number of the coordinator's last roll call.
	rollCall int
	// quietBeats counts the heartbeats since the coordinator's last message, and busy is what its last one said.
	quietBeats int
	busy       bool
	// coordinatorLoss is set while the coordinator seems lost. takeOver then fires when it is this process's turn.
	coordinatorLoss Loss
	takeOver        <-chan time.Time

	// served is closed when the last order has been carried out.
	served chan struct{}
	// lastOrder is that order's number, and cancelOrder ends its context.
	lastOrder   int
	cancelOrder context.CancelCauseFunc
	// leader is nil unless this process is the coordinator.
	leader *Leader
}

// Run takes part in the job until the coordinator dismisses it, and gives the coordinator's parting message.
func Run(ctx context.Context, config Config) (json.RawMessage, error) {
	running, stop := context.WithCancel(ctx)
	defer stop()
	p := newProcess(running, config)
	go p.listen()
	ticker := time.NewTicker(p.interval)
	defer ticker.Stop()

	for {
		var requests chan *request
		if p.leader != nil {
			requests = p.leader.requests
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-ticker.C:
			p.beat()
		case <-p.takeOver:
			p.Beat(false)
			p.beginTerm(p.term+1, p.rank)
		case r := <-requests:
			p.leader.begin(r)
		case m := <-p.inbox:
			if dismissed := p.handle(m); dismissed {
				return m.Data, nil
			}
		}
		if p.leader != nil {
			if parting, dismissed := p.leader.finishRequest(); dismissed {
				return parting, nil
			}
		}
	}
}

func newProcess(running context.Context, config Config) *process {
	const (
		beatsInSilence  = 40
		longestInterval = 250 * time.Millisecond
		// perProcess keeps the heartbeats of a large job from taking all of the coordinator's time.
		perProcess = 100 * time.Microsecond
	)
	p := &process{
		Config:      config,
		running:     running,
		rank:        config.Transport.Rank(),
		inbox:       make(chan message),
		interval:    longestInterval,
		silentBeats: math.MaxInt,
		endTerm:     func() {},
		served:      make(chan struct{}),
	}
	close(p.served)
	if config.Silence > 0 {
		p.interval = min(longestInterval, max(config.Silence/beatsInSilence, time.Millisecond))
		p.silentBeats = max(beatsInSilence, int(config.Silence/p.interval))
	}
	p.interval += time.Duration(config.Transport.Size()) * perProcess

	first := 0
	for slices.Contains(config.Absent, first) {
		first++
	}
	p.beginTerm(0, first)
	return p
}

// beginTerm follows a new coordinator, which may be this process.
func (p *process) beginTerm(term, coordinator int) {
	p.endTerm()
	p.termContext, p.endTerm = context.WithCancel(p.running)
	p.term = term
	p.hadOrder = false
	p.rollCall = 0

	p.leader = nil
	if coordinator == p.rank {
		p.leader = newLeader(p)
		if term > 0 {
			p.leader.lose(p.coordinator, p.coordinatorLoss)
		}
		go p.Lead(p.termContext, p.leader)
	}
	p.coordinator = coordinator
	p.heardCoordinator()
}

func (p *process) heardCoordinator() {
	p.quietBeats = 0
	p.coordinatorLoss = NotLost
	p.takeOver = nil
}

// beat sends this process's heartbeats, and notes whose have stopped.
func (p *process) beat() {
	const lateBeats = 2
	p.Beat(!p.busy && p.quietBeats < lateBeats)
	if p.leader != nil {
		p.leader.beat()
	}

	p.quietBeats++
	gone := p.sendPresence()
	switch {
	case p.leader != nil || p.coordinatorLoss != NotLost:
	case gone:
		p.awaitTurn(Died)
	case p.quietBeats > p.silentBeats:
		p.awaitTurn(Silent)
	}
}

func (p *process) sendPresence() (gone bool) {
	return p.send(p.coordinator, message{Kind: presence, Term: p.term, Number: p.rollCall})
}

// awaitTurn has this process take over, unless a lower one does so first. The further it is from the lost coordinator,
// the longer it waits, so that few processes claim the term.
func (p *process) awaitTurn(loss Loss) {
	p.coordinatorLoss = loss
	p.takeOver = time.After(time.Duration(2 * float64(p.interval) * math.Log2(float64(p.rank-p.coordinator))))
}

// handle acts on a message, and reports whether it dismisses this process.
func (p *process) handle(m message) (dismissed bool) {
	if m.Kind == presence || m.Kind == reply {
		if p.leader != nil && m.Term == p.term {
			p.leader.hear(m)
		}
		return false
	}
	if m.Term != p.term || m.from != p.coordinator {
		if !p.accepts(m) {
			return false
		}
		p.beginTerm(m.Term, m.from)
	}

	p.heardCoordinator()
	switch m.Kind {
	case heartbeat:
		p.busy = m.Busy
		if m.Number > p.rollCall {
			p.rollCall = m.Number
			p.sendPresence()
		}
	case order:
		p.hadOrder = true
		p.serve(m)
	case cancellation:
		if p.hadOrder && m.Number == p.lastOrder {
			p.cancelOrder(errGroupFailed)
		}
	default:
		p.send(m.from, message{Kind: reply, Term: m.Term, Number: m.Number})
		return true
	}
	return false
}

// accepts reports whether the sender of a message should replace the coordinator. A process that was cut off from a
// healthy coordinator also claims the next term, and is ignored.
func (p *process) accepts(m message) bool {
	switch {
	case m.from > p.rank: // This process's own turn comes first.
		return false
	case m.Term == p.term: // Two have claimed the term.
		return m.from < p.coordinator && !p.hadOrder
	}
	return m.Term > p.term && (p.coordinatorLoss != NotLost || p.quietBeats > p.silentBeats/2)
}

// serve carries out an order in the background, after any earlier one.
func (p *process) serve(m message) {
	ctx, cancel := context.WithCancelCause(p.termContext)
	p.lastOrder = m.Number
	p.cancelOrder = cancel
	previous, done := p.served, make(chan struct{})
	p.served = done
	go func() {
		defer close(done)
		defer cancel(nil)
		<-previous
		data := p.Serve(ctx, m.from, m.Data)
		p.send(m.from, message{Kind: reply, Term: m.Term, Number: m.Number, Data: data})
	}()
}
