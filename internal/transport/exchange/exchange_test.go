package exchange_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ncclrun/ncclrun/bootstrap"
	"github.com/ncclrun/ncclrun/hosthash"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
	"github.com/ncclrun/ncclrun/internal/transport/memory"
)

// onTeam runs work on five ranks at once.
func onTeam(t *testing.T, work func(team exchange.Team) error) {
	network := memory.NewNetwork(5)
	var running sync.WaitGroup
	for rank := range 5 {
		running.Go(func() {
			world, err := bootstrap.Over(t.Context(), network.Transport(rank), hosthash.Host{})
			if err == nil {
				err = work(world)
			}
			if err != nil {
				t.Errorf("rank %d: %v", rank, err)
			}
		})
	}
	running.Wait()
}

func TestBroadcastCarriesAnyLength(t *testing.T) {
	want := strings.Repeat("long", 10_000)
	onTeam(t, func(team exchange.Team) error {
		mine := "ignored"
		if team.Rank() == 3 {
			mine = want
		}
		got, err := exchange.Broadcast(t.Context(), team, 3, mine)
		if err == nil && got != want {
			return fmt.Errorf("got %d bytes, want %d", len(got), len(want))
		}
		return err
	})
}

func TestGatherGivesOnlyTheFirstMemberTheValues(t *testing.T) {
	onTeam(t, func(team exchange.Team) error {
		var want []int
		if team.Rank() == 0 {
			want = []int{0, 10, 20, 30, 40}
		}
		got, err := exchange.Gather(t.Context(), team, 10*team.Rank())
		if err == nil && !slices.Equal(got, want) {
			return fmt.Errorf("got %v, want %v", got, want)
		}
		return err
	})
}

func TestAgreeDecidesOnceAndOnlyAfterAFailure(t *testing.T) {
	var decisions atomic.Int32
	describe := func(failures []*string) (text string) {
		decisions.Add(1)
		for member, failure := range failures {
			if failure != nil {
				text += fmt.Sprintf("%d:%q ", member, *failure)
			}
		}
		return text
	}
	onTeam(t, func(team exchange.Team) error {
		if verdict, err := exchange.Agree(t.Context(), team, nil, describe); verdict != nil || err != nil {
			return fmt.Errorf("with no failure, got verdict %v and error %w", verdict, err)
		}
		failure := map[int]*string{1: new("broken"), 4: new("")}[team.Rank()]
		verdict, err := exchange.Agree(t.Context(), team, failure, describe)
		if want := `1:"broken" 4:"" `; err == nil && *verdict != want {
			return fmt.Errorf("the verdict is %q, want %q", *verdict, want)
		}
		return err
	})
	if decisions.Load() != 1 {
		t.Errorf("decide was called %d times, want once", decisions.Load())
	}
}
