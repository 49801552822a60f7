package tune

import (
	"math/rand/v2"
	"testing"

	"github.com/ncclrun/ncclrun/internal/command/tune/plugin"
)

// model takes 100 us by default, and with a choice what cost says. Its noise is 3%.
type model struct {
	random *rand.Rand
	cost   func(plugin.Choice, int64) float64
	broken plugin.Choice
	late   bool
}

func (m model) admit(choice plugin.Choice, _ int64) bool { return choice != m.broken }
func (m model) outOfTime() bool                          { return m.late }

func (m model) time(choice plugin.Choice, bytes int64) float64 {
	us := 100.0
	if choice != (plugin.Choice{}) {
		us = m.cost(choice, bytes)
	}
	return us * (1 + 0.03*m.random.NormFloat64())
}

var (
	offered = plugin.Pairs()[:6]
	best    = plugin.Choice{Algorithm: "ring", Protocol: "ll128", Channels: 8}
)

// oneWinner is best below 1500 bytes.
func oneWinner(choice plugin.Choice, bytes int64) float64 {
	switch {
	case choice == best && bytes < 1500:
		return 60
	case choice.Algorithm == best.Algorithm && choice.Protocol == best.Protocol:
		return 110
	}
	return 140
}

func TestAWinnerIsFoundAndReachesOnlyWhereItWins(t *testing.T) {
	for seed := range uint64(200) {
		size, rule := tuneSize(model{random: rand.New(rand.NewPCG(seed, 0)), cost: oneWinner}, 500, 1000, 2000, offered, 1)
		if rule == nil || rule.Choice != best || rule.MinBytes != 500 || size.TunedUS > 65 {
			t.Fatalf("seed %d: %+v, %+v", seed, size, rule)
		}
		if rule.MaxBytes != 1000 {
			t.Fatalf("seed %d: it reaches %d, where it is slower", seed, rule.MaxBytes)
		}
	}
}

func TestLuckIsNoWin(t *testing.T) {
	wins := 0
	for seed := range uint64(1000) {
		m := model{random: rand.New(rand.NewPCG(seed, 0)), cost: func(plugin.Choice, int64) float64 { return 100 }}
		if _, rule := tuneSize(m, 1, 1, 1, offered, 1); rule != nil {
			wins++
		}
	}
	if wins > 10 {
		t.Errorf("%d false wins in 1000", wins)
	}
}

func TestWhatIsWrongOrLateIsNotChosen(t *testing.T) {
	for _, m := range []model{{broken: best}, {late: true}} {
		m.random, m.cost = rand.New(rand.NewPCG(1, 0)), oneWinner
		if size, rule := tuneSize(m, 1, 1, 1, offered, 1); rule != nil || size.Winner != nil || size.DefaultUS == 0 {
			t.Errorf("%+v, %+v", size, rule)
		}
	}
}
