package benchmark

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// judgeMovement adds a finding if no row moved any data. It is an error if fails is set, and otherwise a warning.
func judgeMovement(report *result.Report, fails bool) {
	if slices.ContainsFunc(report.Results, result.Row.DidWork) {
		return
	}
	finding := result.Finding{
		Severity: result.Warning,
		Kind:     result.NothingMoved,
		Message:  "no data moved, since every size rounds down to 0 bytes",
		Fix:      "Raise -e. A size must hold one element or, where it is shared out, 16 bytes for each rank.",
		Action:   result.Configure,
	}
	if fails {
		finding.Severity = result.Error
	}
	report.Findings = append(report.Findings, finding)
}

// slowGroup is the kind of the warning that a group takes at least slowFactor times as long as others of its shape.
const (
	slowGroup  = "slow_group"
	slowFactor = 1.5
)

// shape is what groups must share for their times to be comparable.
type shape struct{ ranks, hosts int }

// contest is one series, as the groups of one shape ran it.
type contest struct {
	series result.Series
	shape  shape
}

// slowdown is a group's time in a contest, over that of the others.
type slowdown struct {
	factor float64
	row    result.Row
}

// warnOfSlowGroups adds a warning for each group that is much slower than the others of its shape. It goes by the
// largest size, where the links set the time, and by both placements, so that one disturbed timing names no one.
func warnOfSlowGroups(report *result.Report) {
	ranksOf := map[int][]result.Rank{}
	for _, rank := range report.Ranks {
		ranksOf[rank.Group] = append(ranksOf[rank.Group], rank)
	}

	slowdowns := slowdownsOf(report.Results, ranksOf)
	for _, group := range slices.Sorted(maps.Keys(slowdowns)) {
		var worst slowdown
		for _, collective := range slices.Sorted(maps.Keys(slowdowns[group])) {
			all := slowdowns[group][collective]
			slices.SortFunc(all, func(a, b slowdown) int { return cmp.Compare(a.factor, b.factor) })
			if typical := all[(len(all)-1)/2]; typical.factor > worst.factor {
				worst = typical
			}
		}
		if worst.factor < slowFactor {
			continue
		}

		finding := result.Blame(ranksOf[group], slowGroup, fmt.Sprintf(
			"group %d takes %.1f times as long as the other groups of its size, in %s at %s: it has %s",
			group, worst.factor, worst.row.Collective, human.Bytes(worst.row.Bytes), result.NameRanks(ranksOf[group])))
		finding.Severity = result.Warning
		finding.Fix = "Run ncclrun check on those hosts to find the slow part."
		report.Findings = append(report.Findings, finding)
	}
}

// slowdownsOf gives a slowdown for each series of each group, by group and collective. A group with no like has 1.
func slowdownsOf(rows []result.Row, ranksOf map[int][]result.Rank) map[int]map[string][]slowdown {
	contests := map[contest][]result.Row{}
	for _, curve := range result.Curves(rows) {
		ranks := ranksOf[curve.Group]
		hosts := (&result.Report{Ranks: ranks}).Hosts()
		key := contest{series: curve.Series, shape: shape{ranks: len(ranks), hosts: len(hosts)}}
		key.series.Group = 0
		if largest := curve.Points[len(curve.Points)-1]; largest.Bytes > 0 {
			contests[key] = append(contests[key], largest.Typical())
		}
	}

	slowdowns := map[int]map[string][]slowdown{}
	for _, entrants := range contests {
		slices.SortFunc(entrants, func(a, b result.Row) int { return cmp.Compare(a.TimeUS, b.TimeUS) })
		standard := entrants[(len(entrants)-1)/2].TimeUS
		for _, row := range entrants {
			if slowdowns[row.Group] == nil {
				slowdowns[row.Group] = map[string][]slowdown{}
			}
			own := slowdowns[row.Group]
			own[row.Collective] = append(own[row.Collective], slowdown{factor: row.TimeUS / standard, row: row})
		}
	}
	return slowdowns
}
