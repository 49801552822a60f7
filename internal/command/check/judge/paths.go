package judge

import "slices"

// path is the way between two hosts of a rail, with the tries of that pair.
type path struct {
	ends pair // the lower number first
	summary
}

// suspectPaths lists the paths that failed once or were always slow, although both their hosts are good.
func (p *pairing) suspectPaths() []path {
	threshold := p.threshold(median(p.scores))
	isGood := func(host int) bool { return p.scores[host] > 0 && p.scores[host] >= threshold }

	var paths []path
	for host, tries := range p.tries {
		if !isGood(host) {
			continue
		}

		// Each try is under both its hosts, so only the lower one looks at it.
		var badWith []int
		for _, try := range tries {
			isSuspect := try.partner > host && isGood(try.partner) && try.Bandwidth < threshold
			if isSuspect && !slices.Contains(badWith, try.partner) {
				badWith = append(badWith, try.partner)
			}
		}

		for _, partner := range badWith {
			candidate := p.pathBetween(host, partner)
			if candidate.Failure != "" || candidate.Bandwidth < threshold {
				paths = append(paths, candidate)
			}
		}
	}
	return paths
}

func (p *pairing) pathBetween(host, partner int) path {
	between := path{ends: pair{host, partner}}
	for _, try := range p.tries[host] {
		if try.partner == partner {
			between.add(try.Outcome)
		}
	}
	return between
}

// pathRetests gives as many of the slow paths as can run at once. A path that failed is not tried again.
func (p *pairing) pathRetests() []pair {
	var pairs []pair
	busy := make([]bool, len(p.scores))
	for _, suspect := range p.suspectPaths() {
		a, b := suspect.ends[0], suspect.ends[1]
		if suspect.Failure != "" || suspect.tries >= maxTries || busy[a] || busy[b] {
			continue
		}
		busy[a] = true
		busy[b] = true
		pairs = append(pairs, suspect.ends)
	}
	return pairs
}
