package tune

import (
	"cmp"
	"slices"

	"github.com/ncclrun/ncclrun/internal/command/tune/plugin"
)

// channelCounts are tried in this order.
var channelCounts = []int{plugin.MaxChannels, 32, 24, 16, 8, 4, 2, 1}

// search looks for the fastest choice at one size.
type search struct {
	measurer measurer
	bytes    int64
	// candidates are the usable choices that have been timed, and not yet dropped.
	candidates []candidate
}

type candidate struct {
	plugin.Choice
	us float64
}

// findFastest tries each algorithm and protocol on offer, and then channel counts for the best two.
// It gives the fastest choice and the number that it timed. If that number is zero, there is no choice.
func findFastest(m measurer, bytes int64, offered []plugin.Choice, nodes int) (plugin.Choice, int, error) {
	s := &search{measurer: m, bytes: bytes}
	for _, choice := range offered {
		if _, err := s.try(choice); err != nil {
			return plugin.Choice{}, 0, err
		}
	}
	if len(s.candidates) == 0 {
		return plugin.Choice{}, 0, nil
	}

	s.sort()
	bestTwo := slices.Clone(s.candidates[:min(2, len(s.candidates))])
	for _, base := range bestTwo {
		if err := s.tryChannels(base, nodes); err != nil {
			return plugin.Choice{}, 0, err
		}
	}

	tried := len(s.candidates)
	err := s.narrow()
	return s.candidates[0].Choice, tried, err
}

// try makes a choice a candidate, and gives its time. It gives 0 if the choice is not usable, or there is no time left.
func (s *search) try(choice plugin.Choice) (float64, error) {
	if late, err := s.measurer.outOfTime(); err != nil || late {
		return 0, err
	}
	if usable, err := s.measurer.usable(choice, s.bytes); err != nil || !usable {
		return 0, err
	}
	us, err := s.measurer.timeUS(choice, s.bytes)
	if err != nil {
		return 0, err
	}
	s.candidates = append(s.candidates, candidate{Choice: choice, us: us})
	return us, nil
}

// tryChannels tries the algorithm and protocol of base with fewer and fewer channels.
func (s *search) tryChannels(base candidate, nodes int) error {
	if !base.TakesChannels(nodes) {
		return nil
	}
	for _, channels := range channelCounts {
		choice := base.Choice
		choice.Channels = channels
		us, err := s.try(choice)
		if err != nil {
			return err
		}
		if us > 2*base.us {
			break // So few channels are far too slow, and fewer would be slower still.
		}
	}
	return nil
}

// narrow drops the slower half of the candidates and times the rest again, until one is left or the time is up.
// It leaves the fastest first.
func (s *search) narrow() error {
	const mostKept = 4
	s.sort()
	for len(s.candidates) > 1 {
		if late, err := s.measurer.outOfTime(); err != nil || late {
			return err
		}
		s.candidates = s.candidates[:min(len(s.candidates)/2, mostKept)]
		for i, c := range s.candidates {
			us, err := s.measurer.timeUS(c.Choice, s.bytes)
			if err != nil {
				return err
			}
			s.candidates[i].us = (c.us + us) / 2
		}
		s.sort()
	}
	return nil
}

func (s *search) sort() {
	slices.SortStableFunc(s.candidates, func(a, b candidate) int { return cmp.Compare(a.us, b.us) })
}
