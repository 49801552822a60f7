package judge

import (
	"cmp"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// otherHosts names the ports that are in no inferred group.
const otherHosts = "the other hosts"

// pathsOf sums up the wanted flows between cleared ports by the groups of their ends. It gives none if no group is
// known or inferred.
func (s *survey) pathsOf(wanted func(flow) bool) []result.Path {
	if !s.hasLeaves && len(s.groups) == 0 {
		return nil
	}
	names := map[*group]string{}
	for _, g := range s.groups {
		names[g] = uplinkPart([]*group{g}).Name
	}
	endsOf := func(f flow) [2]string {
		var ends [2]string
		for i, at := range f.ends {
			ends[i] = cmp.Or(names[at.group], otherHosts)
			if s.hasLeaves {
				ends[i] = cmp.Or(at.leaf, otherHosts)
			}
		}
		return [2]string{min(ends[0], ends[1]), max(ends[0], ends[1])}
	}

	var flows []flow
	for _, p := range filter(s.pools, (*pool).judgesSpeed) {
		flows = append(flows, filter(p.flows, func(f flow) bool { return wanted(f) && f.isBetweenCleared() })...)
	}
	return collect(grouping.By(flows, endsOf), func(alike []flow) result.Path {
		ends := endsOf(alike[0])
		rates := collect(alike, func(f flow) float64 { return f.rate })
		path := result.Path{
			From: ends[0], To: ends[1], Median: median(rates), Lowest: slices.Min(rates), Flows: len(rates),
			Grade: result.Good,
		}
		switch {
		case path.Median == 0:
			path.Grade = result.Broken
		case path.From != path.To && (s.areAllUplinksSlow || slices.ContainsFunc(alike, flow.takesFaultyUplink)):
			path.Grade = result.Slow
		}
		return path
	})
}

func (f flow) takesFaultyUplink() bool {
	return slices.ContainsFunc(f.ends[:], func(at *port) bool { return at.group != nil && at.group.isAtFault })
}
