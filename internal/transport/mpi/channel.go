package mpi

import (
	"context"
	"encoding/binary"
	"slices"
	"sync"
	"time"

	raw "github.com/ncclrun/ncclrun/internal/sys/mpi"
	"github.com/ncclrun/ncclrun/internal/transport"
)

// channel carries point-to-point messages over one MPI communicator. It polls, since a blocking MPI call cannot be
// cancelled. MPI's own tags have only 15 bits, so each message starts with a header that holds the whole transport.Tag.
type channel struct {
	id raw.Channel

	// mutex guards the fields below, and keeps MPI from finishing during a call.
	mutex    sync.Mutex
	closed   bool
	outgoing []*raw.Outgoing
	// incoming is the messages that have begun to arrive, in MPI's order.
	incoming []*raw.Incoming
	mailbox  transport.Mailbox
}

// A header is one byte of kind and eight of id.
const headerBytes = 9

func withHeader(tag transport.Tag, data []byte) []byte {
	header := binary.LittleEndian.AppendUint64([]byte{byte(tag.Kind)}, tag.ID)
	return append(header, data...)
}

func cutHeader(message []byte) (transport.Tag, []byte) {
	tag := transport.Tag{Kind: transport.Kind(message[0]), ID: binary.LittleEndian.Uint64(message[1:])}
	return tag, message[headerBytes:]
}

// pollInterval is how long a wait sleeps between looks.
func pollInterval(kind transport.Kind) time.Duration {
	switch kind {
	case transport.Question: // This is too seldom to show in a benchmark, and still quick beside any timeout.
		return 40 * time.Millisecond
	case transport.Answer:
		return time.Millisecond
	case transport.Control:
		return 2 * time.Millisecond
	}
	return 0
}

func (c *channel) send(ctx context.Context, to int, tag transport.Tag, data []byte) error {
	message, err := c.post(to, withHeader(tag, data))
	if err != nil || tag.Kind != transport.Exchange {
		return err
	}
	// A long message moves only while its sender is in MPI, so the sender stays until it has left.
	return c.pollUntil(ctx, tag.Kind, func() bool { return !slices.Contains(c.outgoing, message) })
}

func (c *channel) post(to int, data []byte) (*raw.Outgoing, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.closed {
		return nil, transport.ErrClosed
	}
	message, err := raw.StartSend(c.id, to, data)
	if err == nil {
		c.outgoing = append(c.outgoing, message)
	}
	return message, err
}

func (c *channel) receive(ctx context.Context, from int, tag transport.Tag) (message transport.Message, err error) {
	err = c.pollUntil(ctx, tag.Kind, func() (found bool) {
		message, found = c.mailbox.Take(from, tag)
		return found
	})
	return message, err
}

// pollUntil moves messages along until done, which is called with the mutex held, reports true.
func (c *channel) pollUntil(ctx context.Context, kind transport.Kind, done func() bool) error {
	for {
		finished, err := c.poll(done)
		if finished || err != nil {
			return err
		}
		if err := context.Cause(ctx); err != nil {
			return err
		}
		time.Sleep(pollInterval(kind))
	}
}

func (c *channel) poll(done func() bool) (bool, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.closed {
		return false, transport.ErrClosed
	}
	if done() {
		return true, nil
	}
	sendErr := c.finishSends()
	if err := c.startReceives(); err != nil {
		return false, err
	}
	if err := c.finishReceives(); err != nil {
		return false, err
	}
	// One rank that cannot be sent to must not keep a roll call from hearing the others.
	if sendErr != nil && c.id == raw.Exchanges {
		return false, sendErr
	}
	return done(), nil
}

// finishSends forgets the messages that have left or failed, and gives the last failure.
func (c *channel) finishSends() (failure error) {
	c.outgoing = slices.DeleteFunc(c.outgoing, func(message *raw.Outgoing) bool {
		done, err := message.Done()
		if err != nil {
			failure = err
		}
		return done || err != nil
	})
	return failure
}

func (c *channel) startReceives() error {
	for {
		message, err := raw.StartReceive(c.id)
		if message == nil {
			return err
		}
		c.incoming = append(c.incoming, message)
	}
}

// finishReceives puts whole messages into the mailbox, and gives the last failure. A message that is still arriving
// holds back the later ones of its sender, which keeps their order, and those of no other.
func (c *channel) finishReceives() (failure error) {
	heldBack := map[int]bool{}
	c.incoming = slices.DeleteFunc(c.incoming, func(message *raw.Incoming) bool {
		if heldBack[message.From] {
			return false
		}
		whole, done, err := message.Done()
		switch {
		case err != nil:
			failure = err
			return true
		case !done:
			heldBack[message.From] = true
			return false
		}
		tag, data := cutHeader(whole)
		c.mailbox.Put(tag, transport.Message{From: message.From, Data: data})
		return true
	})
	return failure
}

func (c *channel) close() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.closed = true
}
