// Package memory is a transport between goroutines of one process. It lets tests run a job of many ranks with no
// launcher, cut ranks off, and count the messages.
package memory

import (
	"bytes"
	"context"
	"runtime"
	"sync"

	"github.com/ncclrun/ncclrun/internal/transport"
)

// Network joins a fixed number of ranks.
type Network struct {
	mutex     sync.Mutex
	endpoints []*endpoint
	aborted   chan struct{}
	abortCode int
	splits    int
}

// Traffic counts what one rank has sent.
type Traffic struct{ Messages, Bytes int }

// endpoint is the Transport of one rank. The network's mutex guards its fields.
type endpoint struct {
	network *Network
	rank    int
	mailbox transport.Mailbox
	// changed is closed whenever a waiting Receive should look again. It is nil while none waits.
	changed chan struct{}
	sent    Traffic
	// side is the same for the ranks that no Split has parted.
	side   int
	cutOff bool
	closed bool
}

// NewNetwork makes a network of size ranks.
func NewNetwork(size int) *Network {
	n := &Network{aborted: make(chan struct{})}
	for rank := range size {
		n.endpoints = append(n.endpoints, &endpoint{network: n, rank: rank})
	}
	return n
}

// Transport gives a rank's connection.
func (n *Network) Transport(rank int) transport.Transport { return n.endpoints[rank] }

// CutOff drops every later message to or from a rank, and tells no one. So it is with a stopped process or a dead link.
func (n *Network) CutOff(rank int) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	n.endpoints[rank].cutOff = true
}

// Split drops every later message between some ranks and the rest, and tells no one. Each side still works.
func (n *Network) Split(ranks ...int) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	n.splits++
	for _, rank := range ranks {
		n.endpoints[rank].side = n.splits
	}
}

// Sent gives what a rank has sent so far.
func (n *Network) Sent(rank int) Traffic {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	return n.endpoints[rank].sent
}

// Total gives what all ranks have sent so far, whether or not it arrived.
func (n *Network) Total() (total Traffic) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	for _, e := range n.endpoints {
		total.Messages += e.sent.Messages
		total.Bytes += e.sent.Bytes
	}
	return total
}

// Aborted is closed when a rank that is not cut off calls Abort. The test then does what a launcher would.
func (n *Network) Aborted() <-chan struct{} { return n.aborted }

// AbortCode is the code of the first Abort. It is valid once Aborted is closed.
func (n *Network) AbortCode() int { return n.abortCode }

func (e *endpoint) Rank() int { return e.rank }
func (e *endpoint) Size() int { return len(e.network.endpoints) }

func (e *endpoint) Send(_ context.Context, to int, tag transport.Tag, data []byte) error {
	e.network.mutex.Lock()
	defer e.network.mutex.Unlock()
	receiver := e.network.endpoints[to]
	if e.closed {
		return transport.ErrClosed
	}
	if e.seesLost(to) {
		return &transport.LostError{Rank: to}
	}
	e.sent.Messages++
	e.sent.Bytes += len(data)
	if e.reaches(receiver) {
		receiver.mailbox.Put(tag, transport.Message{From: e.rank, Data: bytes.Clone(data)})
		receiver.wake()
	}
	return nil
}

func (e *endpoint) Receive(ctx context.Context, from int, tag transport.Tag) (transport.Message, error) {
	for {
		message, changed, err := e.tryReceive(from, tag)
		if changed == nil {
			return message, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return transport.Message{}, context.Cause(ctx)
		}
	}
}

// tryReceive gives a message, an error, or else a channel on which to wait before trying again.
func (e *endpoint) tryReceive(from int, tag transport.Tag) (transport.Message, <-chan struct{}, error) {
	e.network.mutex.Lock()
	defer e.network.mutex.Unlock()
	if e.closed {
		return transport.Message{}, nil, transport.ErrClosed
	}
	if message, found := e.mailbox.Take(from, tag); found {
		return message, nil, nil
	}
	if from != transport.AnyRank && e.seesLost(from) {
		return transport.Message{}, nil, &transport.LostError{Rank: from}
	}
	if e.changed == nil {
		e.changed = make(chan struct{})
	}
	return transport.Message{}, e.changed, nil
}

func (e *endpoint) reaches(other *endpoint) bool {
	return !e.cutOff && !other.cutOff && e.side == other.side
}

// seesLost reports whether a rank has closed, and news of that can reach this one.
func (e *endpoint) seesLost(rank int) bool {
	other := e.network.endpoints[rank]
	return other.closed && other.reaches(e)
}

func (e *endpoint) wake() {
	if e.changed != nil {
		close(e.changed)
		e.changed = nil
	}
}

// Abort ends the calling goroutine, in place of a process.
func (e *endpoint) Abort(code int) {
	n := e.network
	n.mutex.Lock()
	defer n.mutex.Unlock()
	select {
	case <-n.aborted:
	default:
		if !e.cutOff {
			n.abortCode = code
			close(n.aborted)
		}
	}
	runtime.Goexit()
}

// Close does not wait for the others, to which this rank is now lost.
func (e *endpoint) Close() error {
	e.network.mutex.Lock()
	defer e.network.mutex.Unlock()
	e.closed = true
	e.wake()
	if e.cutOff {
		return nil
	}
	for _, other := range e.network.endpoints {
		other.wake()
	}
	return nil
}
