package tune

import (
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/ncclrun/ncclrun/internal/command/tune/plugin"
)

// model is a measurer in which the default takes 100 us, and a choice what cost says. Its noise is 3%.
type model struct {
	random *rand.Rand
	cost   func(choice plugin.Choice, bytes int64) float64
	// broken is a choice that is not usable.
	broken plugin.Choice
	late   bool
	// calls counts the calls so far. The one numbered failAt, from 1, gives errMeasuring.
	calls, failAt int
}

var errMeasuring = errors.New("the measurement failed")

func newModel(seed uint64, cost func(plugin.Choice, int64) float64) *model {
	return &model{random: rand.New(rand.NewPCG(seed, 0)), cost: cost}
}

func (m *model) countCall() error {
	m.calls++
	if m.calls == m.failAt {
		return errMeasuring
	}
	return nil
}

func (m *model) usable(choice plugin.Choice, _ int64) (bool, error) {
	return choice != m.broken, m.countCall()
}

func (m *model) outOfTime() (bool, error) { return m.late, m.countCall() }

func (m *model) timeUS(choice plugin.Choice, bytes int64) (float64, error) {
	us := 100.0
	if choice != (plugin.Choice{}) {
		us = m.cost(choice, bytes)
	}
	return us * (1 + 0.03*m.random.NormFloat64()), m.countCall()
}

var (
	offered = plugin.Pairs()[:6]
	winner  = plugin.Choice{Algorithm: "ring", Protocol: "ll128", Channels: 8}

	oneSize   = sizeRange{low: 1, bytes: 1, high: 1}
	wideRange = sizeRange{low: 500, bytes: 1000, high: 2000}
)

// oneWinner is a cost by which only winner beats the default, and only below 1500 bytes.
func oneWinner(choice plugin.Choice, bytes int64) float64 {
	switch {
	case choice == winner && bytes < 1500:
		return 60
	case choice.Algorithm == winner.Algorithm && choice.Protocol == winner.Protocol:
		return 110
	}
	return 140
}

func TestAWinnerIsFoundAndReachesOnlyWhereItWins(t *testing.T) {
	want := plugin.Rule{MinBytes: 500, MaxBytes: 1000, Choice: winner}
	for seed := range uint64(200) {
		size, rule, err := tuneSize(newModel(seed, oneWinner), wideRange, offered, 1)
		switch {
		case err != nil:
			t.Fatalf("seed %d: %v", seed, err)
		case rule == nil:
			t.Fatalf("seed %d: no rule was found", seed)
		case *rule != want:
			t.Fatalf("seed %d: the rule is %#v, want %#v", seed, *rule, want)
		case size.TunedUS > 65:
			t.Fatalf("seed %d: the winner took %v us, want about 60", seed, size.TunedUS)
		}
	}
}

func TestLuckIsNoWin(t *testing.T) {
	sameAsDefault := func(plugin.Choice, int64) float64 { return 100 }
	wins := 0
	for seed := range uint64(1000) {
		_, rule, err := tuneSize(newModel(seed, sameAsDefault), oneSize, offered, 1)
		if err != nil {
			t.Fatal(err)
		}
		if rule != nil {
			wins++
		}
	}
	if wins > 10 {
		t.Errorf("%d false wins in 1000, want at most 10", wins)
	}
}

func TestWhatIsWrongOrLateIsNotChosen(t *testing.T) {
	wrong, late := newModel(1, oneWinner), newModel(1, oneWinner)
	wrong.broken = winner
	late.late = true

	for name, m := range map[string]*model{"wrong": wrong, "late": late} {
		size, rule, err := tuneSize(m, oneSize, offered, 1)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if rule != nil {
			t.Errorf("%s: got the rule %#v, want none", name, *rule)
		}
		if size.Winner != nil {
			t.Errorf("%s: got the winner %+v, want none", name, *size.Winner)
		}
		if size.DefaultUS == 0 {
			t.Errorf("%s: the default was not timed", name)
		}
	}
}

func TestAnErrorEndsTheSearchAtOnce(t *testing.T) {
	whole := newModel(1, oneWinner)
	if _, _, err := tuneSize(whole, wideRange, offered, 1); err != nil {
		t.Fatal(err)
	}

	for failAt := 1; failAt <= whole.calls; failAt++ {
		m := newModel(1, oneWinner)
		m.failAt = failAt
		if _, _, err := tuneSize(m, wideRange, offered, 1); !errors.Is(err, errMeasuring) {
			t.Errorf("call %d failed, and the search gave %v", failAt, err)
		}
		if m.calls != failAt {
			t.Errorf("call %d failed, and the search went on to call %d", failAt, m.calls)
		}
	}
}
