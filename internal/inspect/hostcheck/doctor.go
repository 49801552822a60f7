// Package hostcheck examines hosts for what makes NCCL fail or run slowly, and compares the ranks of a job.
// It needs no working GPU, and changes nothing.
package hostcheck

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/hosthash"
	"github.com/ncclrun/ncclrun/internal/inspect/ncclenv"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Options say what the hosts are examined for.
type Options struct {
	Host    bool   // the host back end, for which a missing GPU or NCCL is no fault
	NCCLLib string // as --nccl-lib gives it
	MPI     string // the library of this process
	// Sources are the user's settings, as they were before the job set variables of its own.
	Sources ncclenv.Sources
}

// Exam is the outcome. Only rank 0's has anything in it.
type Exam struct {
	result.Doctor
	Software  result.Software
	Findings  []result.Finding // errors first
	Unchecked []string         // what could not be checked, as sentences
}

// Run is called by every rank, before it opens a GPU: else the ranks would find each other as other processes.
func Run(ctx context.Context, world World, options Options) (*Exam, error) {
	if options.Sources.Root == nil {
		options.Sources = ncclenv.Local()
	}
	return run(ctx, world, thisMachine(options.Sources), options)
}

func run(ctx context.Context, world World, m machine, options Options) (*Exam, error) {
	e := examine(m, options, place{world.LocalRank(), world.LocalSize(), world.LocalSize() < world.Size()})
	e.software.MPI = options.MPI
	differences, err := compare(ctx, world, processFacts(m, e.software, e.settings))
	if err != nil {
		return nil, err
	}
	mine, _ := json.Marshal(e.notes) // plain data
	texts, err := world.Gather(ctx, mine)
	if err != nil || world.Rank() != 0 {
		return &Exam{}, err
	}
	all := make([]notes, len(texts))
	for rank, text := range texts {
		if err := json.Unmarshal(text, &all[rank]); err != nil {
			return nil, fmt.Errorf("rank %d runs another version of ncclrun: %w", rank, err)
		}
	}
	exam := &Exam{Software: e.software, Findings: append(foldFindings(world, all), differences...)}
	var hosts []variant
	for _, ranks := range ranksByHost(world) {
		exam.Hosts = append(exam.Hosts, foldHost(world.Host(ranks[0]).ShortName(), ranks, all))
		hosts = append(hosts, variant{ranks[:1], all[ranks[0]].Facts})
	}
	exam.Findings = append(exam.Findings, oddOnes(world, hosts, true)...)
	slices.SortStableFunc(exam.Findings, func(a, b result.Finding) int { return cmp.Compare(a.Severity, b.Severity) })
	exam.Unchecked = unchecked(exam.Hosts)
	return exam, nil
}

// grouping collects values by key, and keeps the order in which the keys came.
type grouping[K, V comparable] struct {
	keys   []K
	values map[K][]V
}

func (g *grouping[K, V]) add(key K, value V) {
	if g.values == nil {
		g.values = map[K][]V{}
	}
	earlier := g.values[key]
	if earlier == nil {
		g.keys = append(g.keys, key)
	}
	if earlier == nil || earlier[len(earlier)-1] != value {
		g.values[key] = append(earlier, value)
	}
}

func ranksByHost(world World) [][]int {
	var hosts grouping[hosthash.Host, int]
	for rank := range world.Size() {
		host := world.Host(rank)
		hosts.add(hosthash.Host{Name: host.ShortName(), BootID: host.BootID}, rank)
	}
	var ranks [][]int
	for _, host := range hosts.keys {
		ranks = append(ranks, hosts.values[host])
	}
	return ranks
}

// foldFindings makes one finding of those that read the same on several ranks or hosts.
func foldFindings(world World, all []notes) []result.Finding {
	type key struct {
		severity           result.Severity
		kind, message, fix string
		ofHost             bool
	}
	var alike grouping[key, int]
	for rank, n := range all {
		for i, f := range slices.Concat(n.HostFindings, n.Findings) {
			alike.add(key{f.Severity, f.Kind, f.Message, f.Fix, i < len(n.HostFindings)}, rank)
		}
	}
	var findings []result.Finding
	for _, k := range alike.keys {
		f, ranks := result.Finding{Severity: k.severity, Kind: k.kind, Message: k.message, Fix: k.fix}, alike.values[k]
		if k.ofHost {
			f.Hosts, f.Message = hostsOf(world, ranks), where(world, ranks, true)+": "+f.Message
		} else {
			f = blame(world, f, ranks)
		}
		findings = append(findings, f)
	}
	return findings
}

func foldHost(name string, ranks []int, all []notes) result.ExaminedHost {
	type key struct {
		topic, text string
		outcome     result.Outcome
	}
	first := all[ranks[0]]
	host := result.ExaminedHost{Name: name, Ranks: ranks, Checks: first.HostChecks, Settings: append([]result.Variable{}, first.Settings...), Links: first.Links}
	var alike grouping[key, int]
	for _, rank := range ranks {
		for _, c := range all[rank].Checks {
			alike.add(key{c.Topic, c.Text, c.Outcome}, rank)
		}
	}
	for _, k := range alike.keys {
		check := result.HostCheck{Topic: k.topic, Outcome: k.outcome, Text: k.text}
		if len(alike.values[k]) < len(ranks) {
			check.Ranks = alike.values[k]
		}
		host.Checks = append(host.Checks, check)
	}
	slices.SortStableFunc(host.Checks, func(a, b result.HostCheck) int { return slices.Index(topics, a.Topic) - slices.Index(topics, b.Topic) })
	return host
}

func unchecked(hosts []result.ExaminedHost) []string {
	var alike grouping[string, string]
	for _, host := range hosts {
		var left []string
		for _, check := range host.Checks {
			if check.Outcome == result.Unchecked {
				left = append(left, check.Topic)
			}
		}
		if len(left) > 0 {
			alike.add(strings.Join(slices.Compact(left), ", "), host.Name)
		}
	}
	var sentences []string
	for _, left := range alike.keys {
		sentences = append(sentences, fmt.Sprintf("Not checked on %s: %s.", human.List(alike.values[left]), left))
	}
	return sentences
}
