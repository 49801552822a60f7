package coordinator

import (
	"context"
	"encoding/json"
	"slices"
)

// Loss says how a process was lost.
type Loss int

// The ways.
const (
	NotLost Loss = iota
	// Absent never joined.
	Absent
	// Died closed its connection.
	Died
	// Silent sent no heartbeat: it is stopped or cut off, or its host is down.
	Silent
)

// Leader is the coordinator's means of giving orders. One goroutine uses it at a time, and begins with RollCall.
// Its methods fail only when ctx ends.
type Leader struct {
	requests chan *request
	// Losses is by rank. It is as of the last call, so it changes only inside one.
	Losses []Loss

	// The fields below belong to Run's goroutine.
	p          *process
	losses     []Loss
	quietBeats []int
	// calls and rollCalls count the requests so far, and pending is the current one.
	calls, rollCalls int
	pending          *request
}

// Groups says which orders of a call are carried out together. When one member of a group fails or is lost, the others'
// orders are cancelled, since they would wait in vain. Its zero value has no groups.
type Groups struct {
	Ranks [][]int
	// Failed is called from Run's goroutine.
	Failed func(reply json.RawMessage) bool
}

// request is a call of one of Leader's methods.
type request struct {
	kind kind
	// orders is by rank. parting is the data of a dismissal.
	orders  map[int]json.RawMessage
	parting json.RawMessage
	groups  Groups
	// groupOf has the group of each rank whose group has not been cancelled.
	groupOf map[int][]int

	awaited map[int]bool
	replies map[int]json.RawMessage
	losses  []Loss
	done    chan struct{}
}

func newLeader(p *process) *Leader {
	size := p.Transport.Size()
	l := &Leader{requests: make(chan *request), p: p, losses: make([]Loss, size), quietBeats: make([]int, size)}
	for _, rank := range p.Absent {
		l.losses[rank] = Absent
	}
	return l
}

// RollCall returns once every member has answered or is lost.
func (l *Leader) RollCall(ctx context.Context) error {
	return l.ask(ctx, &request{kind: heartbeat})
}

// Call sends each rank its order, and gives the replies once all are in. A rank that has none is lost.
//
// After any loss it takes a roll call. Otherwise a coordinator whose own link had failed would learn of only the first
// few losses, and blame those hosts.
func (l *Leader) Call(
	ctx context.Context, orders map[int]json.RawMessage, groups Groups,
) (map[int]json.RawMessage, error) {
	before := l.Losses
	r := &request{kind: order, orders: orders, groups: groups}
	if err := l.ask(ctx, r); err != nil {
		return nil, err
	}
	for !slices.Equal(before, l.Losses) {
		before = l.Losses
		if err := l.RollCall(ctx); err != nil {
			return nil, err
		}
	}
	return r.replies, nil
}

// Dismiss has Run return parting on every member that is not lost, and then on this process.
func (l *Leader) Dismiss(ctx context.Context, parting json.RawMessage) {
	_ = l.ask(ctx, &request{kind: dismissal, parting: parting}) // Run's return also ends ctx.
}

func (l *Leader) ask(ctx context.Context, r *request) error {
	r.done = make(chan struct{})
	select {
	case l.requests <- r:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	select {
	case <-r.done:
		l.Losses = r.losses
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// begin sends the messages of a request.
func (l *Leader) begin(r *request) {
	l.pending = r
	r.awaited = map[int]bool{}
	r.replies = map[int]json.RawMessage{}
	if r.kind == heartbeat {
		l.rollCalls++
	} else {
		l.calls++
	}

	for rank, loss := range l.losses {
		data, hasOrder := r.orders[rank]
		switch {
		case loss != NotLost:
		case r.kind == heartbeat:
			r.awaited[rank] = true
			l.sendHeartbeat(rank)
		case r.kind == dismissal && rank != l.p.rank:
			r.awaited[rank] = true
			l.send(rank, message{Kind: dismissal, Number: l.calls, Data: r.parting})
		case hasOrder:
			r.awaited[rank] = true
			l.send(rank, message{Kind: order, Number: l.calls, Data: data})
		}
	}

	// A cancellation must follow its order, so the groups count only now.
	r.groupOf = map[int][]int{}
	for _, group := range r.groups.Ranks {
		for _, rank := range group {
			r.groupOf[rank] = group
		}
	}
	for rank, loss := range l.losses {
		if loss != NotLost {
			l.cancelGroupOf(rank)
		}
	}
}

// cancelGroupOf cancels the orders of a rank's group, once.
func (l *Leader) cancelGroupOf(rank int) {
	r := l.pending
	group := r.groupOf[rank]
	for _, member := range group {
		delete(r.groupOf, member)
	}
	for _, member := range group {
		if r.awaited[member] {
			l.send(member, message{Kind: cancellation, Number: l.calls})
		}
	}
}

// finishRequest ends the pending request if it waits for no one, and reports whether that was a dismissal.
func (l *Leader) finishRequest() (parting json.RawMessage, dismissed bool) {
	r := l.pending
	if r == nil || len(r.awaited) > 0 {
		return nil, false
	}
	l.pending = nil
	r.losses = slices.Clone(l.losses)
	close(r.done)
	return r.parting, r.kind == dismissal
}

func (l *Leader) beat() {
	for rank, loss := range l.losses {
		if loss != NotLost {
			continue
		}
		l.quietBeats[rank]++
		if l.quietBeats[rank] > l.p.silentBeats && rank != l.p.rank {
			l.lose(rank, Silent)
			continue
		}
		l.sendHeartbeat(rank)
	}
}

func (l *Leader) sendHeartbeat(rank int) {
	l.send(rank, message{Kind: heartbeat, Number: l.rollCalls, Busy: l.pending != nil})
}

func (l *Leader) send(rank int, m message) {
	m.Term = l.p.term
	if gone := l.p.send(rank, m); gone {
		l.lose(rank, Died)
	}
}

func (l *Leader) lose(rank int, loss Loss) {
	l.losses[rank] = loss
	if l.pending != nil {
		delete(l.pending.awaited, rank)
		l.cancelGroupOf(rank)
	}
}

// hear takes a member's message.
func (l *Leader) hear(m message) {
	l.quietBeats[m.from] = 0
	r := l.pending
	if r == nil || !r.awaited[m.from] {
		return
	}
	switch {
	case m.Kind == presence && r.kind == heartbeat && m.Number == l.rollCalls:
		delete(r.awaited, m.from)
	case m.Kind == reply && r.kind != heartbeat && m.Number == l.calls:
		delete(r.awaited, m.from)
		r.replies[m.from] = m.Data
		if r.groupOf[m.from] != nil && r.groups.Failed(m.Data) {
			l.cancelGroupOf(m.from)
		}
	}
}
