package judge

import (
	"cmp"
	"slices"
)

// record is all the tries of one trial.
type record struct {
	Outcome // the best figures, and the first failure
	tries   int
}

func (r *record) add(o Outcome) {
	r.tries++
	r.Bandwidth, r.Failure = max(r.Bandwidth, o.Bandwidth), cmp.Or(r.Failure, o.Failure)
	if o.LatencyUS > 0 && (r.LatencyUS == 0 || o.LatencyUS < r.LatencyUS) {
		r.LatencyUS = o.LatencyUS
	}
}

// path is the way between two hosts.
type path struct {
	ends pair
	record
}

// doubtfulPaths lists the paths that were slow or failed although both their hosts are good.
func (t *tournament) doubtfulPaths() []path {
	limit := t.limit(median(t.best))
	good := func(host int) bool { return t.best[host] > 0 && t.best[host] >= limit }
	var paths []path
	for host, meetings := range t.meetings {
		first := len(paths)
		for _, m := range meetings {
			if m.partner < host || !good(host) || !good(m.partner) || m.Bandwidth >= limit {
				continue
			}
			ends := pair{host, m.partner}
			if !slices.ContainsFunc(paths[first:], func(p path) bool { return p.ends == ends }) {
				paths = append(paths, t.path(ends))
			}
		}
	}
	return slices.DeleteFunc(paths, func(p path) bool { return p.Failure == "" && p.Bandwidth >= limit })
}

func (t *tournament) path(ends pair) path {
	p := path{ends: ends}
	for _, m := range t.meetings[ends[0]] {
		if m.partner == ends[1] {
			p.add(m.Outcome)
		}
	}
	return p
}

// pathRetests gives as many of the slow paths as can run at once.
func (t *tournament) pathRetests() []pair {
	var pairs []pair
	busy := make([]bool, len(t.best))
	for _, p := range t.doubtfulPaths() {
		if a, b := p.ends[0], p.ends[1]; p.Failure == "" && p.tries < maxTries && !busy[a] && !busy[b] {
			busy[a], busy[b] = true, true
			pairs = append(pairs, p.ends)
		}
	}
	return pairs
}
