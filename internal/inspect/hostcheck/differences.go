package hostcheck

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// scope says what a fact or finding belongs to. With perHost, a rank stands for its host. Messages use the values.
type scope string

const (
	perRank scope = "rank"
	perHost scope = "host"
)

// variant is a set of ranks that have all the same facts.
type variant struct {
	ranks []int
	facts map[string]string
}

// differences gives a finding for each fact on which the variants differ, in order of name.
func differences(world Hosts, variants []variant, s scope) []result.Finding {
	names := map[string]bool{}
	for _, v := range variants {
		for name := range v.facts {
			names[name] = true
		}
	}

	var findings []result.Finding
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if ranksWith := ranksByValue(name, variants, s); len(ranksWith) > 1 {
			findings = append(findings, describeDifference(world, name, ranksWith, s))
		}
	}
	return findings
}

// ranksByValue lists, in order, the ranks that have each value of a fact.
//
// A rank that lacks the fact has the value "", as a variable that is not set is a difference. A host that lacks it is
// left out: the fact could not be read there, and its topic says so.
func ranksByValue(name string, variants []variant, s scope) map[string][]int {
	ranksWith := map[string][]int{}
	for _, v := range variants {
		value, known := v.facts[name]
		if known || s == perRank {
			ranksWith[value] = append(ranksWith[value], v.ranks...)
		}
	}
	for _, ranks := range ranksWith {
		slices.Sort(ranks)
	}
	return ranksWith
}

// maxShownValues is how many unusual values of a fact a message spells out.
const maxShownValues = 4

// describeDifference makes the finding for a fact that has several values. It blames those that lack the commonest
// value. If no value is the commonest, none can be called the right one, so it blames all.
func describeDifference(world Hosts, name string, ranksWith map[string][]int, s scope) result.Finding {
	values := slices.SortedFunc(maps.Keys(ranksWith), func(a, b string) int {
		return commonestFirst(ranksWith[a], ranksWith[b])
	})

	unusual := values
	var contrast string
	if count := len(ranksWith[values[0]]); count > len(ranksWith[values[1]]) {
		unusual = values[1:]
		contrast = fmt.Sprintf(", but %s on %s", showValue(name, values[0]), human.Count(count, "other "+string(s)))
	}

	var blamed []int
	var parts []string
	for i, value := range unusual {
		blamed = append(blamed, ranksWith[value]...)
		if i < maxShownValues {
			parts = append(parts, showValue(name, value)+" on "+describePlace(world, ranksWith[value], s))
		}
	}
	if more := len(unusual) - maxShownValues; more > 0 {
		parts = append(parts, "and has "+human.Count(more, "more value"))
	}
	slices.Sort(blamed)

	finding := result.Finding{
		Severity: result.Warning,
		Kind:     "differs",
		Message:  name + " is " + strings.Join(parts, "; ") + contrast,
		Fix:      fixForDifference(name),
		Hosts:    hostsOf(world, blamed),
	}
	if s == perRank {
		finding.Ranks = blamed
	}
	return finding
}

// isVariable tells the facts that are NCCL's variables from those with names such as "the NCCL version".
func isVariable(name string) bool { return strings.HasPrefix(name, "NCCL_") }

func showValue(name, value string) string {
	switch {
	case isVariable(name) && value == "":
		return "not set"
	case isVariable(name):
		return fmt.Sprintf("%.80q", value)
	case value == "":
		return "missing"
	}
	return value
}

func fixForDifference(name string) string {
	if isVariable(name) {
		return "Give every rank the same value: pass it with mpirun -x, and compare the hosts' nccl.conf. " +
			"Ranks that disagree can hang."
	}
	return "Install and set up every host alike, or leave the odd ones out."
}

// attribute adds to a finding, and to its message, the ranks or hosts on which it was made.
func attribute(world Hosts, f result.Finding, ranks []int, s scope) result.Finding {
	f.Message = describePlace(world, ranks, s) + ": " + f.Message
	f.Hosts = hostsOf(world, ranks)
	if s == perRank {
		f.Ranks = ranks
	}
	return f
}

// describePlace gives a text such as "node0, node1" for hosts, or "ranks 0-2 (node0, node1)" for ranks.
func describePlace(world Hosts, ranks []int, s scope) string {
	hosts := human.List(hostsOf(world, ranks))
	if s == perHost {
		return hosts
	}
	return human.Ranks(ranks) + " (" + hosts + ")"
}

// hostsOf names the hosts of ranks, once each.
func hostsOf(world Hosts, ranks []int) []string {
	var hosts []string
	seen := map[string]bool{}
	for _, rank := range ranks {
		name := world.Host(rank).ShortName()
		if !seen[name] {
			seen[name] = true
			hosts = append(hosts, name)
		}
	}
	return hosts
}
