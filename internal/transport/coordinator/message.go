package coordinator

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/ncclrun/ncclrun/internal/transport"
)

// kind is the purpose of a message.
type kind int

const (
	// From the coordinator. A heartbeat's Number is that of the last roll call.
	heartbeat kind = iota
	order
	cancellation
	dismissal
	// From a member. presence is its heartbeat, and repeats the coordinator's Number.
	presence
	reply
)

type message struct {
	from   int
	Kind   kind
	Term   int
	Number int
	// Busy says that the coordinator is waiting for its members.
	Busy bool            `json:",omitempty"`
	Data json.RawMessage `json:",omitempty"`
}

func controlTag() transport.Tag { return transport.Tag{Kind: transport.Control} }

// send never waits, and any goroutine may call it. It reports whether the receiver is known to be gone.
// Any other failure shows as the receiver's silence.
func (p *process) send(to int, m message) (gone bool) {
	if to == p.rank {
		m.from = to
		p.deliverInOrder(m)
		return false
	}
	data, err := json.Marshal(m)
	if err == nil {
		err = p.Transport.Send(p.running, to, controlTag(), data)
	}
	_, gone = errors.AsType[*transport.LostError](err)
	return gone
}

// deliverInOrder delivers in the background, after the earlier messages that this process sent to itself.
func (p *process) deliverInOrder(m message) {
	done := make(chan struct{})
	previous := p.lastToSelf.Swap(&done)
	go func() {
		defer close(done)
		if previous != nil {
			<-*previous
		}
		p.deliver(m)
	}()
}

func (p *process) deliver(m message) {
	select {
	case p.inbox <- m:
	case <-p.running.Done():
	}
}

// listen passes the other processes' messages to the inbox.
func (p *process) listen() {
	for p.Transport.Size() > 1 && p.running.Err() == nil {
		received, err := p.Transport.Receive(p.running, transport.AnyRank, controlTag())
		if errors.Is(err, transport.ErrClosed) {
			return
		}
		m := message{from: received.From}
		if err != nil || json.Unmarshal(received.Data, &m) != nil {
			time.Sleep(10 * time.Millisecond) // An error with one process must not hide the others.
			continue
		}
		p.deliver(m)
	}
}
