package hostcheck

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// variant is ranks that have all the same facts.
type variant struct {
	ranks []int
	facts map[string]string
}

// oddOnes has a finding for each fact that not all share. With byHost, each rank stands for its host.
func oddOnes(world World, variants []variant, byHost bool) []result.Finding {
	names := map[string]bool{}
	for _, v := range variants {
		for name := range v.facts {
			names[name] = true
		}
	}
	var findings []result.Finding
	for _, name := range slices.Sorted(maps.Keys(names)) {
		holders := map[string][]int{}
		for _, v := range variants {
			// A host lacks a fact that could not be read, which is reported as such.
			if value, known := v.facts[name]; known || !byHost {
				holders[value] = append(holders[value], v.ranks...)
			}
		}
		if len(holders) > 1 {
			findings = append(findings, difference(world, name, holders, byHost))
		}
	}
	return findings
}

func difference(world World, name string, holders map[string][]int, byHost bool) result.Finding {
	const shown = 4
	for _, ranks := range holders {
		slices.Sort(ranks)
	}
	values := slices.SortedFunc(maps.Keys(holders), func(a, b string) int { return commonestFirst(holders[a], holders[b]) })
	f := result.Finding{Severity: result.Warning, Kind: "differs", Fix: "Install and set up every host alike, or leave the odd ones out."}
	word := func(value string) string { return value }
	absent, unit := "missing", map[bool]string{false: "rank", true: "host"}[byHost]
	if strings.HasPrefix(name, "NCCL_") {
		f.Fix = "Give every rank the same value: pass it with mpirun -x, and compare the hosts' nccl.conf. Ranks that disagree can hang."
		word, absent = func(value string) string { return fmt.Sprintf("%.80q", value) }, "not set"
	}
	is := func(value string) string {
		if value == "" {
			return absent
		}
		return word(value)
	}
	// With no commonest value, none can be called the right one.
	var usual string
	if len(holders[values[0]]) > len(holders[values[1]]) {
		usual, values = fmt.Sprintf(", but %s on %s", is(values[0]), human.Count(len(holders[values[0]]), "other "+unit)), values[1:]
	}
	var parts []string
	for i, value := range values {
		if f.Ranks = append(f.Ranks, holders[value]...); i < shown {
			parts = append(parts, is(value)+" on "+where(world, holders[value], byHost))
		}
	}
	if len(values) > shown {
		parts = append(parts, "and has "+human.Count(len(values)-shown, "more value"))
	}
	slices.Sort(f.Ranks)
	f.Message, f.Hosts = name+" is "+strings.Join(parts, "; ")+usual, hostsOf(world, f.Ranks)
	if byHost {
		f.Ranks = nil
	}
	return f
}

func where(world World, ranks []int, byHost bool) string {
	hosts := human.List(hostsOf(world, ranks))
	if byHost {
		return hosts
	}
	return human.Ranks(ranks) + " (" + hosts + ")"
}

func hostsOf(world World, ranks []int) []string {
	var hosts []string
	seen := map[string]bool{}
	for _, rank := range ranks {
		if name := world.Host(rank).ShortName(); !seen[name] {
			seen[name], hosts = true, append(hosts, name)
		}
	}
	return hosts
}

// blame says on which ranks a finding was made.
func blame(world World, f result.Finding, ranks []int) result.Finding {
	f.Hosts, f.Ranks, f.Message = hostsOf(world, ranks), ranks, where(world, ranks, false)+": "+f.Message
	return f
}
