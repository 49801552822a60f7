package tcp

import (
	"bytes"
	"context"
	"errors"
	"net/netip"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/transport"
	"github.com/ncclrun/ncclrun/internal/transport/tree"
)

func TestMessagesOfOneSenderAndTagArriveWholeAndInOrder(t *testing.T) {
	t.Parallel()
	ranks := joinAll(t, configsOf(3))
	type route struct {
		from, to int
		tag      transport.Tag
	}
	rapid.Check(t, func(t *rapid.T) {
		sent := map[route][][]byte{}
		for range rapid.IntRange(1, 20).Draw(t, "messages") {
			r := route{from: rapid.IntRange(0, 2).Draw(t, "from"), to: rapid.IntRange(0, 2).Draw(t, "to")}
			r.tag.Kind = transport.Kind(rapid.IntRange(0, 2).Draw(t, "kind"))
			r.tag.ID = rapid.Uint64Range(0, 1).Draw(t, "id")
			data := rapid.SliceOf(rapid.Byte()).Draw(t, "data")
			sent[r] = append(sent[r], bytes.Clone(data))
			if err := ranks[r.from].Send(t.Context(), r.to, r.tag, data); err != nil {
				t.Fatal(err)
			}
			clear(data) // Send must have taken a copy.
		}
		for r, messages := range sent {
			for i, want := range messages {
				got, err := ranks[r.to].Receive(t.Context(), r.from, r.tag)
				if err != nil || got.From != r.from || !bytes.Equal(got.Data, want) {
					t.Fatalf("message %d of %+v: got %v and %v, want %v", i, r, got, err, want)
				}
			}
		}
	})
}

// Each rank closes as soon as it is done, while others still wait for what it sent.
func TestARankThatFinishesFirstIsNoLossToTheOthers(t *testing.T) {
	t.Parallel()
	members := []int{0, 1, 2, 3, 4, 5, 6}
	for range 20 {
		var all sync.WaitGroup
		for _, rank := range joinAll(t, configsOf(len(members))) {
			all.Go(func() {
				defer rank.Close()
				sum := []float64{float64(rank.Rank())}
				err := tree.New(rank, members, "").Reduce(t.Context(), transport.Sum, sum)
				if err != nil || sum[0] != 21 {
					t.Errorf("rank %d has the sum %v and the error %v, want 21", rank.Rank(), sum[0], err)
				}
			})
		}
		all.Wait()
	}
}

func TestARankThatHasGoneIsAnError(t *testing.T) {
	t.Parallel()
	ranks := joinAll(t, configsOf(4))
	tag := transport.Tag{}
	if err := ranks[3].Send(t.Context(), 0, tag, []byte("last")); err != nil {
		t.Fatal(err)
	}
	ranks[3].server.Stop() // As when its process is killed.

	if message, err := ranks[0].Receive(t.Context(), 3, tag); err != nil || string(message.Data) != "last" {
		t.Errorf("what it sent before: got %q and %v", message.Data, err)
	}
	_, afterMessages := ranks[0].Receive(t.Context(), 3, tag)
	_, neverConnected := ranks[1].Receive(t.Context(), 3, tag)
	for _, err := range []error{afterMessages, neverConnected, ranks[2].Send(t.Context(), 3, tag, nil)} {
		wantError(t, err, exit.Timeout, "rank 3 has left the job")
	}
	if err := ranks[0].Send(t.Context(), 1, tag, nil); err != nil {
		t.Errorf("between the others: %v", err)
	}
}

// silence makes rank 0 reach the last rank at a port that never answers, like that of a stopped process.
func silence(t *testing.T, ranks []*Transport) {
	var all []netip.AddrPort
	for rank := range len(ranks) - 1 {
		all = append(all, ranks[0].addresses.of(rank))
	}
	ranks[0].addresses.table = addressTable(append(all, addressOf(occupy(t, 0).Addr())))
}

func TestASilentRankIsWaitedForUntilTheContextEnds(t *testing.T) {
	t.Parallel()
	ranks := joinAll(t, configsOf(2))
	silence(t, ranks)
	if err := ranks[0].Send(t.Context(), 1, transport.Tag{Kind: transport.Question}, nil); err != nil {
		t.Errorf("a question gave %v, want no wait and no error", err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	sendErr := ranks[0].Send(ctx, 1, transport.Tag{}, nil)
	_, receiveErr := ranks[0].Receive(ctx, 1, transport.Tag{})
	if !errors.Is(sendErr, context.DeadlineExceeded) || !errors.Is(receiveErr, context.DeadlineExceeded) {
		t.Errorf("got %v and %v, want the context's error twice", sendErr, receiveErr)
	}
}

func TestAbortEndsAllThatCanBeReached(t *testing.T) {
	t.Parallel()
	ranks := joinAll(t, configsOf(4))
	silence(t, ranks)
	codes := make(chan int, len(ranks))
	for _, rank := range ranks {
		rank.mutex.Lock()
		rank.exit = func(code int) { codes <- code }
		rank.mutex.Unlock()
	}
	ranks[0].Abort(7)
	for range 3 {
		if code := <-codes; code != 7 {
			t.Errorf("a rank exited with %d, want 7", code)
		}
	}
}

func TestCloseEndsEveryCall(t *testing.T) {
	t.Parallel()
	rank := joinAll(t, configsOf(2))[0]
	time.AfterFunc(10*time.Millisecond, func() { _ = rank.Close() })
	_, receiveErr := rank.Receive(t.Context(), transport.AnyRank, transport.Tag{})
	sendErr := rank.Send(t.Context(), 1, transport.Tag{}, nil)
	if !errors.Is(receiveErr, transport.ErrClosed) || !errors.Is(sendErr, transport.ErrClosed) {
		t.Errorf("got %v and %v, want ErrClosed twice", receiveErr, sendErr)
	}
}

func TestTheSizeLimit(t *testing.T) {
	ranks := joinAll(t, configsOf(2))
	data := make([]byte, MaxMessageBytes+1)
	wantError(t, ranks[0].Send(t.Context(), 1, transport.Tag{}, data), exit.Internal, "over the limit")
	if err := ranks[0].Send(t.Context(), 1, transport.Tag{}, data[1:]); err != nil {
		t.Errorf("a message at the limit: %v", err)
	}
}
