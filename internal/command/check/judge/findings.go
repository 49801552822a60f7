package judge

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// faultKind is a kind of finding.
type faultKind struct {
	name     string // as reports give it
	headline string // follows the name of the host at fault
	fix      string
	// breaksHost says that calls fail on the host at fault, so later stages cannot include it.
	breaksHost bool
}

const (
	gpuFix  = "look at the GPU's clocks, links and errors with nvidia-smi -q, and for Xid lines in dmesg"
	linkFix = "look at that host's adapter, cable and switch port"
	pathFix = "look at the switches and cables between the two"
)

// The faults of one host.
var (
	slowGPU   = faultKind{name: "slow_gpu", headline: "has a slow GPU", fix: gpuFix}
	failedGPU = faultKind{name: "failed_gpu", headline: "has a failing GPU", fix: gpuFix, breaksHost: true}

	slowHost = faultKind{
		name:     "slow_host",
		headline: "is slow inside",
		fix:      "compare its nvidia-smi topo -m and nvlink -s with a good host's",
	}
	failedHost = faultKind{
		name:       "failed_host",
		headline:   "fails inside",
		fix:        "run ncclrun on that host alone, with NCCL_DEBUG=INFO",
		breaksHost: true,
	}

	slowLink   = faultKind{name: "slow_link", headline: "is slow on the network", fix: linkFix}
	failedLink = faultKind{name: "failed_link", headline: "fails on the network", fix: linkFix, breaksHost: true}
)

// The faults for which no one host is blamed.
var (
	slowPath   = faultKind{name: "slow_path", fix: pathFix}
	failedPath = faultKind{name: "failed_path", fix: pathFix}

	slowRail = faultKind{
		name: "slow_rail",
		fix:  "look at that rail's switches; if the rails differ by design, give a good run as --baseline",
	}
	failedRail = faultKind{
		name: "failed_rail",
		fix:  "run ncclrun doctor on these hosts, and look at the interface that NCCL chooses",
	}

	slowFleet   = faultKind{name: "slow_fleet", fix: "look for what the hosts share: settings, software and switches"}
	failedFleet = faultKind{name: "failed_fleet", fix: "look for a bad path with --all-pairs"}
	unevenFleet = faultKind{name: "uneven_fleet", fix: "check unlike hosts apart, or give --min-busbw"}
	undecided   = faultKind{name: "undecided", fix: "check it again with more hosts that are known to be good"}
)

// fault is one piece of evidence that something is wrong. It has a host and ranks only if they are to blame.
type fault struct {
	severity result.Severity
	kind     faultKind
	host     string
	ranks    []int
	evidence string
}

// blame records a fault of some ranks of one host.
func (c *checker) blame(severity result.Severity, kind faultKind, ranks []int, format string, args ...any) {
	c.faults = append(c.faults, fault{
		severity: severity,
		kind:     kind,
		host:     c.hostName(ranks[0]),
		ranks:    ranks,
		evidence: fmt.Sprintf(format, args...),
	})
}

// report records a fault for which no one host is blamed.
func (c *checker) report(severity result.Severity, kind faultKind, format string, args ...any) {
	c.faults = append(c.faults, fault{severity: severity, kind: kind, evidence: fmt.Sprintf(format, args...)})
}

// Findings gives one finding for each host, kind and severity, and one for each fault that is no host's.
func (v *Verdict) Findings() []result.Finding {
	type key struct {
		host, kind string
		severity   result.Severity
	}

	var groups [][]fault
	indexes := map[key]int{}
	for _, f := range v.faults {
		k := key{host: f.host, kind: f.kind.name, severity: f.severity}
		index, known := indexes[k]
		if !known || f.ranks == nil {
			index = len(groups)
			indexes[k] = index
			groups = append(groups, nil)
		}
		groups[index] = append(groups[index], f)
	}

	findings := make([]result.Finding, len(groups))
	for i, group := range groups {
		findings[i] = mergeFaults(group)
	}
	return findings
}

// maxEvidence is how many of a finding's faults its message spells out.
const maxEvidence = 2

// mergeFaults makes one finding of faults that have the same host, kind and severity.
func mergeFaults(faults []fault) result.Finding {
	first := faults[0]
	finding := result.Finding{
		Severity: first.severity,
		Kind:     first.kind.name,
		Message:  first.evidence,
		Fix:      first.kind.fix,
		Hosts:    []string{},
		Ranks:    []int{},
	}
	if first.ranks == nil {
		return finding
	}

	var ranks []int
	var evidence []string
	for _, f := range faults {
		ranks = append(ranks, f.ranks...)
		evidence = append(evidence, f.evidence)
	}
	if more := len(evidence) - maxEvidence; more > 0 {
		evidence = append(evidence[:maxEvidence], fmt.Sprintf("and %d more like these", more))
	}
	slices.Sort(ranks)

	finding.Hosts = []string{first.host}
	finding.Ranks = slices.Compact(ranks)
	finding.Message = fmt.Sprintf("%s %s: %s", first.host, first.kind.headline, strings.Join(evidence, "; "))
	return finding
}
