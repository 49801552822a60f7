package judge

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

type kind struct {
	name     string
	headline string // follows the name of the host at fault
	fix      string
	failure  bool
}

const (
	gpuFix  = "look at the GPU's clocks, links and errors with nvidia-smi -q, and for Xid lines in dmesg"
	linkFix = "look at that host's adapter, cable and switch port"
	pathFix = "look at the switches and cables between the two"
)

var (
	slowGPU     = kind{"slow_gpu", "has a slow GPU", gpuFix, false}
	failedGPU   = kind{"failed_gpu", "has a failing GPU", gpuFix, true}
	slowHost    = kind{"slow_host", "is slow inside", "compare its nvidia-smi topo -m and nvlink -s with a good host's", false}
	failedHost  = kind{"failed_host", "fails inside", "run ncclrun on that host alone, with NCCL_DEBUG=INFO", true}
	slowLink    = kind{"slow_link", "is slow on the network", linkFix, false}
	failedLink  = kind{"failed_link", "fails on the network", linkFix, true}
	slowPath    = kind{name: "slow_path", fix: pathFix}
	failedPath  = kind{name: "failed_path", fix: pathFix}
	slowRail    = kind{name: "slow_rail", fix: "look at that rail's switches; if the rails differ by design, give a good run as --baseline"}
	failedRail  = kind{name: "failed_rail", fix: "run ncclrun doctor on these hosts, and look at the interface that NCCL chooses"}
	slowFleet   = kind{name: "slow_fleet", fix: "look for what the hosts share: settings, software and switches"}
	failedFleet = kind{name: "failed_fleet", fix: "look for a bad path with --all-pairs"}
	unevenFleet = kind{name: "uneven_fleet", fix: "check unlike hosts apart, or give --min-busbw"}
	undecided   = kind{name: "undecided", fix: "check it again with more hosts that are known to be good"}
)

// flaw is one piece of evidence. It has a host and ranks if they are at fault.
type flaw struct {
	severity result.Severity
	kind     kind
	host     string
	ranks    []int
	evidence string
}

func (c *checker) accuse(severity result.Severity, k kind, ranks []int, format string, args ...any) {
	c.flaws = append(c.flaws, flaw{severity, k, c.ranks[ranks[0]].Host, ranks, fmt.Sprintf(format, args...)})
}

// flag records a flaw that is no one host's.
func (c *checker) flag(severity result.Severity, k kind, format string, args ...any) {
	c.flaws = append(c.flaws, flaw{severity: severity, kind: k, evidence: fmt.Sprintf(format, args...)})
}

func (c *checker) score(ranks []int, r record, reference float64, grade result.Grade) result.Score {
	return result.Score{Host: c.ranks[ranks[0]].Host, Ranks: ranks, Bandwidth: r.Bandwidth, LatencyUS: r.LatencyUS,
		Reference: reference, Tries: r.tries, Grade: grade}
}

// finish records a stage, and holds its median to the floor, since a fleet can be evenly slow.
func (c *checker) finish(stage result.Stage) {
	c.Stages = append(c.Stages, stage)
	floor, source := c.floor(stage)
	if stage.Median == 0 || stage.Median >= floor {
		return
	}
	severity := result.Error
	if c.Contended && stage.Name != result.StageRail && source == byBaseline {
		severity = result.Warning
	}
	evidence := fmt.Sprintf("%s has a median of %s where %s asks for %s%s", stage.Title(), human.Bandwidth(stage.Median), source, human.Bandwidth(floor), c.tooFew(stage))
	if len(c.hosts) == 1 {
		c.accuse(severity, slowHost, c.hosts[0].ranks, "%s", evidence)
	} else {
		c.flag(severity, slowFleet, "the fleet as a whole is slow: %s", evidence)
	}
}

// Findings gives one finding for each host and kind of fault, and one for each flaw that is no host's.
func (v *Verdict) Findings() []result.Finding {
	var groups [][]flaw
	position := map[[3]string]int{}
	for _, f := range v.flaws {
		id := [3]string{f.host, f.kind.name, string(f.severity)}
		if at, known := position[id]; known && f.ranks != nil {
			groups[at] = append(groups[at], f)
			continue
		}
		position[id] = len(groups)
		groups = append(groups, []flaw{f})
	}
	findings := make([]result.Finding, len(groups))
	for i, group := range groups {
		findings[i] = merge(group)
	}
	return findings
}

func merge(flaws []flaw) result.Finding {
	const shown = 2
	first := flaws[0]
	finding := result.Finding{Severity: first.severity, Kind: first.kind.name, Message: first.evidence, Fix: first.kind.fix,
		Hosts: []string{}, Ranks: []int{}}
	if first.ranks == nil {
		return finding
	}
	var evidence []string
	for _, f := range flaws {
		finding.Ranks, evidence = append(finding.Ranks, f.ranks...), append(evidence, f.evidence)
	}
	if len(evidence) > shown {
		evidence = append(evidence[:shown], fmt.Sprintf("and %d more like these", len(evidence)-shown))
	}
	slices.Sort(finding.Ranks)
	finding.Hosts, finding.Ranks = []string{first.host}, slices.Compact(finding.Ranks)
	finding.Message = fmt.Sprintf("%s %s: %s", first.host, first.kind.headline, strings.Join(evidence, "; "))
	return finding
}

func shortfall(r record, reference float64) string {
	return fmt.Sprintf("reached %s at best in %d tries, %.0f%% of the median %s", human.Bandwidth(r.Bandwidth), r.tries, 100*r.Bandwidth/reference, human.Bandwidth(reference))
}
