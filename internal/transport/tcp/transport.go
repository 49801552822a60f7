package tcp

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"github.com/ncclrun/ncclrun/internal/transport"
	"github.com/ncclrun/ncclrun/internal/transport/tcp/wire"
)

const (
	// abortTimeout is how long Abort tries to reach a process, which may be stopped or cut off.
	abortTimeout = 1500 * time.Millisecond
	// envelopeBytes is more than a wire.Delivery adds to its data.
	envelopeBytes = 128
)

// Transport implements transport.Transport, transport.Introducer and transport.Partial.
type Transport struct {
	key jobKey
	roster
	// server is nil in a job of one process.
	server *server
	// exit ends the process, when another aborts the job.
	exit func(code int)

	// open ends with Close.
	open      context.Context
	markClose context.CancelFunc

	// mutex guards the fields below, and those of the links.
	mutex   sync.Mutex
	mailbox transport.Mailbox
	links   map[int]*link
	// changed is closed and replaced whenever a waiting Receive should look again.
	changed chan struct{}
	// aborted says that the process is about to exit, so that the others' leaving is no news.
	aborted bool
}

func newTransport(config Config, key jobKey) *Transport {
	// In a job of several, Join replaces this.
	alone := roster{size: 1, introductions: func() []byte { return config.Introduction }}
	t := &Transport{
		key:     key,
		roster:  alone,
		exit:    os.Exit,
		links:   map[int]*link{},
		changed: make(chan struct{}),
	}
	t.open, t.markClose = context.WithCancel(context.Background())
	return t
}

func (t *Transport) serve(listener net.Listener) {
	t.server = new(newServer(t.key, t.size, MaxMessageBytes+envelopeBytes))
	wire.RegisterRankServer(t.server, rankService{t: t})
	t.server.start(listener)
}

func (t *Transport) Rank() int { return t.rank }
func (t *Transport) Size() int { return t.size }

func (t *Transport) Introductions() []byte { return t.introductions() }

func (t *Transport) Absences() []transport.Absence { return t.absences }

// Send of an Exchange message returns once it is in the receiver's mailbox.
func (t *Transport) Send(ctx context.Context, to int, tag transport.Tag, data []byte) error {
	if len(data) > MaxMessageBytes {
		return fmt.Errorf("a message of %d bytes is over the limit of %d", len(data), MaxMessageBytes)
	}
	if t.open.Err() != nil {
		return transport.ErrClosed
	}
	if to == t.rank {
		t.put(tag, transport.Message{From: to, Data: bytes.Clone(data)})
		return nil
	}

	t.mutex.Lock()
	l, err := t.linkTo(to)
	t.mutex.Unlock()
	if err != nil {
		return err
	}
	delivery := &wire.Delivery{Job: t.job, From: int64(t.rank), Kind: uint32(tag.Kind), Id: tag.ID, Data: data}
	if tag.Kind == transport.Exchange {
		return l.deliver(ctx, delivery)
	}
	delivery.Data = bytes.Clone(data)
	l.deliverLater(delivery)
	return nil
}

func (t *Transport) Receive(ctx context.Context, from int, tag transport.Tag) (transport.Message, error) {
	for {
		message, changed, err := t.tryReceive(from, tag)
		if changed == nil {
			return message, err
		}
		select {
		case <-changed:
		case <-t.open.Done():
		case <-ctx.Done():
			return transport.Message{}, context.Cause(ctx)
		}
	}
}

// tryReceive gives a message, an error, or else a channel on which to wait before trying again.
func (t *Transport) tryReceive(from int, tag transport.Tag) (transport.Message, <-chan struct{}, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.open.Err() != nil {
		return transport.Message{}, nil, transport.ErrClosed
	}
	if message, found := t.mailbox.Take(from, tag); found {
		return message, nil, nil
	}
	if from != transport.AnyRank && from != t.rank {
		// Having a link is how this process learns that the sender has gone.
		if _, err := t.linkTo(from); err != nil {
			return transport.Message{}, nil, err
		}
	}
	return transport.Message{}, t.changed, nil
}

func (t *Transport) put(tag transport.Tag, message transport.Message) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.mailbox.Put(tag, message)
	t.wake()
}

// wake has every waiting Receive look again. The caller holds t.mutex.
func (t *Transport) wake() {
	close(t.changed)
	t.changed = make(chan struct{})
}

// Abort tells every process itself, since any other that might pass the word on could be the one that is stuck.
func (t *Transport) Abort(code int) {
	if t.size == 1 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), abortTimeout)
	defer cancel()

	var calls sync.WaitGroup
	t.mutex.Lock()
	t.aborted = true
	for rank := range t.size {
		if rank == t.rank {
			continue
		}
		if l, err := t.linkTo(rank); err == nil {
			calls.Go(func() { l.abort(ctx, code) })
		}
	}
	t.mutex.Unlock()
	calls.Wait()
	t.exit(code)
}

// Close does not wait for the others. All that this process sent in an exchange is in their mailboxes already.
func (t *Transport) Close() error {
	t.mutex.Lock()
	t.markClose()
	links := t.links
	t.mutex.Unlock()

	for _, l := range links {
		_ = l.conn.Close() // It fails only if it was closed before.
	}
	if t.server != nil {
		t.server.stop(stopTimeout)
	}
	return nil
}
