package host

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"

	"github.com/ncclrun/ncclrun/internal/transport"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// A transport's mailbox has no limit, so a sender paces itself: it stops when a window of its data is unread, until the
// receiver sends a credit.
const (
	// pieceBytes is the most data in one message. It is a multiple of every element's size.
	pieceBytes = 1 << 20
	// creditBytes is how much a receiver reads for each credit that it sends.
	creditBytes = 2 * pieceBytes
	// windowBytes exceeds a credit by two pieces, so a sender waits only for a receiver that has pieces left to read.
	windowBytes = creditBytes + 2*pieceBytes
	// minCostBytes is what a shorter message counts as, which limits the number of unread ones too.
	minCostBytes = 64 << 10
)

// A Send returns only after a reply, which may queue behind the receiver's own data. So Sends run in the background,
// and the link need not idle. Pieces that are sent at once may arrive in any order, so they differ in their tags.
const (
	sendsAtOnce = 2
	// The tags of a communicator are numbered. Pieces take turns at those below creditTag.
	creditTag = sendsAtOnce
)

// links passes pieces of data between the members of one communicator. One goroutine uses it at a time.
type links struct {
	over       transport.Transport
	peers      []peer
	firstTagID uint64

	// open ends with close, or with the first Send that fails.
	open context.Context
	stop context.CancelCauseFunc
	// background counts all running Sends. sending has a channel for each of the latest pieces, closed once it is sent.
	background sync.WaitGroup
	sending    []chan struct{}
}

// peer is what has passed between this member and another.
type peer struct {
	rank                   int // in the world
	piecesSent, piecesRead int
	// unconfirmed counts the bytes sent to it that no credit has covered, and uncredited those read from it.
	unconfirmed, uncredited int
}

// openLinks is called by every member of team. The first draws the tags at random, so they differ from all others in
// the job, whatever communicators each member has made or given up on.
func openLinks(ctx context.Context, over transport.Transport, team exchange.Team) (*links, error) {
	var drawn [8]byte
	_, _ = rand.Read(drawn[:]) // It never fails.
	if err := team.Broadcast(ctx, 0, drawn[:]); err != nil {
		return nil, err
	}

	l := &links{over: over, firstTagID: binary.LittleEndian.Uint64(drawn[:])}
	for _, rank := range team.Members() {
		l.peers = append(l.peers, peer{rank: rank})
	}
	l.open, l.stop = context.WithCancelCause(context.Background())
	return l, nil
}

func (l *links) tag(number int) transport.Tag {
	return transport.Tag{Kind: transport.Exchange, ID: l.firstTagID + uint64(number)}
}

// pieceAt gives the piece of data that starts at an offset. It is empty past the end.
func pieceAt(data []byte, offset int) []byte {
	return data[min(offset, len(data)):min(offset+pieceBytes, len(data))]
}

// use calls transfer with a context that a failed Send also ends. When it returns, no Send is reading a piece.
// An error closes the links, since the members are then out of step.
func (l *links) use(ctx context.Context, transfer func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	unwatch := context.AfterFunc(l.open, func() { cancel(context.Cause(l.open)) })
	defer unwatch()

	err := transfer(ctx)
	if err == nil {
		err = l.awaitSends(ctx, 0)
	}
	if err != nil {
		l.close()
	}
	return err
}

// startSend begins to pass a piece to a member. The piece must not change until the member has it.
// An empty piece takes no message.
func (l *links) startSend(ctx context.Context, to int, piece []byte) error {
	if len(piece) == 0 {
		return nil
	}
	p := &l.peers[to]
	if err := l.reserve(ctx, p, max(len(piece), minCostBytes)); err != nil {
		return fmt.Errorf("waiting for the other ranks: %w", err)
	}
	if err := l.awaitSends(ctx, sendsAtOnce-1); err != nil {
		return err
	}

	tag := l.tag(p.piecesSent % sendsAtOnce)
	p.piecesSent++
	sent := make(chan struct{})
	l.sending = append(l.sending, sent)
	l.background.Go(func() {
		defer close(sent)
		if err := l.over.Send(l.open, p.rank, tag, piece); err != nil {
			l.stop(fmt.Errorf("sending to rank %d: %w", p.rank, err))
		}
	})
	return nil
}

// send is startSend that waits. The piece then has the link to itself, and can be passed on the sooner.
func (l *links) send(ctx context.Context, to int, piece []byte) error {
	if err := l.startSend(ctx, to, piece); err != nil {
		return err
	}
	return l.awaitSends(ctx, 0)
}

// reserve waits until the window to a peer has room, and takes that room.
func (l *links) reserve(ctx context.Context, p *peer, cost int) error {
	if ctx.Err() != nil { // A transport need not look at ctx until it has to wait.
		return context.Cause(ctx)
	}
	for p.unconfirmed+cost > windowBytes {
		if _, err := l.over.Receive(ctx, p.rank, l.tag(creditTag)); err != nil {
			return err
		}
		p.unconfirmed -= creditBytes
	}
	p.unconfirmed += cost
	return nil
}

// awaitSends waits until all pieces but so many of the latest are sent.
func (l *links) awaitSends(ctx context.Context, except int) error {
	for len(l.sending) > except {
		select {
		case <-l.sending[0]:
			l.sending = l.sending[1:]
		case <-ctx.Done():
			return fmt.Errorf("waiting for the other ranks: %w", context.Cause(ctx))
		}
	}
	return context.Cause(l.open)
}

// receive gives a member's next piece, which must have this length. The caller may change it.
func (l *links) receive(ctx context.Context, from, length int) ([]byte, error) {
	if length == 0 {
		return nil, nil
	}
	p := &l.peers[from]
	message, err := l.over.Receive(ctx, p.rank, l.tag(p.piecesRead%sendsAtOnce))
	if err != nil {
		// The sender is not named, since it may itself be waiting for another.
		return nil, fmt.Errorf("waiting for the other ranks: %w", err)
	}
	if len(message.Data) != length {
		return nil, fmt.Errorf("rank %d sent %d bytes, but this rank expects %d", p.rank, len(message.Data), length)
	}

	p.piecesRead++
	p.uncredited += max(length, minCostBytes)
	if p.uncredited >= creditBytes {
		p.uncredited -= creditBytes
		l.background.Go(func() { l.sendCredit(p.rank) })
	}
	return message.Data, nil
}

// receiveInto copies a member's next piece to where it belongs.
func (l *links) receiveInto(ctx context.Context, from int, piece []byte) error {
	data, err := l.receive(ctx, from, len(piece))
	copy(piece, data)
	return err
}

// sendCredit takes a lost rank for no error: that may have sent all it had to, and left.
func (l *links) sendCredit(rank int) {
	err := l.over.Send(l.open, rank, l.tag(creditTag), nil)
	if _, isLost := errors.AsType[*transport.LostError](err); err != nil && !isLost {
		l.stop(fmt.Errorf("sending to rank %d: %w", rank, err))
	}
}

// close ends the running Sends. After a whole transfer those are only credits, for members that have sent everything.
// It also takes out of the mailbox what has come and will never be read.
func (l *links) close() {
	l.stop(errCommClosed)
	l.background.Wait()

	for number := range creditTag + 1 {
		for {
			// The context has ended, so this does not wait.
			if _, err := l.over.Receive(l.open, transport.AnyRank, l.tag(number)); err != nil {
				break
			}
		}
	}
}
