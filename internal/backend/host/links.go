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

// links passes pieces of data between the members of one communicator. One goroutine uses it at a time.
type links struct {
	over               transport.Transport
	members            []int
	dataTag, creditTag transport.Tag
	// For each member, unconfirmed counts the bytes sent to it that no credit has covered, and uncredited those read
	// from it.
	unconfirmed, uncredited []int

	// Credits are sent in the background. A Send takes a round trip, whose reply may queue behind the peer's data.
	crediting     sync.WaitGroup
	creditContext context.Context
	stopCredits   context.CancelCauseFunc
}

// openLinks is called by every member of team. The first draws the tags at random, so they differ from all others in
// the job, whatever communicators each member has made or given up on.
func openLinks(ctx context.Context, over transport.Transport, team exchange.Team) (*links, error) {
	var drawn [8]byte
	_, _ = rand.Read(drawn[:]) // It never fails.
	if err := team.Broadcast(ctx, 0, drawn[:]); err != nil {
		return nil, err
	}
	id := binary.LittleEndian.Uint64(drawn[:])

	l := &links{
		over:        over,
		members:     team.Members(),
		dataTag:     transport.Tag{Kind: transport.Exchange, ID: id},
		creditTag:   transport.Tag{Kind: transport.Exchange, ID: ^id},
		unconfirmed: make([]int, team.Size()),
		uncredited:  make([]int, team.Size()),
	}
	l.creditContext, l.stopCredits = context.WithCancelCause(context.Background())
	return l, nil
}

// pieceAt gives the piece of data that starts at an offset. It is empty past the end.
func pieceAt(data []byte, offset int) []byte {
	return data[min(offset, len(data)):min(offset+pieceBytes, len(data))]
}

// send passes one piece to a member. An empty piece takes no message.
func (l *links) send(ctx context.Context, to int, piece []byte) error {
	if len(piece) == 0 {
		return nil
	}
	err := l.reserve(ctx, to, max(len(piece), minCostBytes))
	if err == nil {
		err = l.over.Send(ctx, l.members[to], l.dataTag, piece)
	}
	if err != nil {
		return fmt.Errorf("sending to rank %d: %w", l.members[to], err)
	}
	return nil
}

// reserve waits until the window to a member has room, and takes that room.
func (l *links) reserve(ctx context.Context, to, cost int) error {
	if ctx.Err() != nil { // A transport need not look at ctx until it has to wait.
		return context.Cause(ctx)
	}
	for l.unconfirmed[to]+cost > windowBytes {
		if _, err := l.over.Receive(ctx, l.members[to], l.creditTag); err != nil {
			return err
		}
		l.unconfirmed[to] -= creditBytes
	}
	l.unconfirmed[to] += cost
	return nil
}

// receive gives a member's next piece, which must have this length. The caller may change it.
func (l *links) receive(ctx context.Context, from, length int) ([]byte, error) {
	if length == 0 {
		return nil, nil
	}
	if err := context.Cause(l.creditContext); err != nil {
		return nil, err
	}
	message, err := l.over.Receive(ctx, l.members[from], l.dataTag)
	if err != nil {
		// The sender is not named, since it may itself be waiting for another.
		return nil, fmt.Errorf("waiting for the other ranks: %w", err)
	}
	if len(message.Data) != length {
		return nil, fmt.Errorf("rank %d sent %d bytes, but this rank expects %d",
			l.members[from], len(message.Data), length)
	}

	l.uncredited[from] += max(length, minCostBytes)
	if l.uncredited[from] >= creditBytes {
		l.uncredited[from] -= creditBytes
		l.crediting.Go(func() { l.sendCredit(l.members[from]) })
	}
	return message.Data, nil
}

// receiveInto copies a member's next piece to where it belongs.
func (l *links) receiveInto(ctx context.Context, from int, piece []byte) error {
	data, err := l.receive(ctx, from, len(piece))
	copy(piece, data)
	return err
}

// sendCredit leaves its error for the next receive. A lost rank is none: it may have sent all it had to, and left.
func (l *links) sendCredit(rank int) {
	err := l.over.Send(l.creditContext, rank, l.creditTag, nil)
	if _, isLost := errors.AsType[*transport.LostError](err); err != nil && !isLost {
		l.stopCredits(fmt.Errorf("sending to rank %d: %w", rank, err))
	}
}

// close drops the credits that are on their way, which a member that has sent everything does not need.
// It also takes out of the mailbox what has come and will never be read.
func (l *links) close() {
	l.stopCredits(errCommClosed)
	l.crediting.Wait()

	for _, tag := range []transport.Tag{l.dataTag, l.creditTag} {
		for {
			// The context has ended, so this does not wait.
			if _, err := l.over.Receive(l.creditContext, transport.AnyRank, tag); err != nil {
				break
			}
		}
	}
}
