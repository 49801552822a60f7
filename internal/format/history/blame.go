package history

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// blame gives each loss to the smallest set of parts that explains it, once.
func (j *judge) blame(judgement *Judgement) {
	slices.SortStableFunc(j.declines, func(a, b decline) int { return cmp.Compare(a.Change, b.Change) })
	declining := map[Measure]map[string]bool{}
	for _, d := range j.declines {
		if declining[d.measure] == nil {
			declining[d.measure] = map[string]bool{}
		}
		declining[d.measure][d.Host] = true
	}

	var own, dips []Shift
	for _, d := range j.declines {
		isOfBoth := j.hostsIn[d.measure] > 1 && len(declining[d.measure]) == j.hostsIn[d.measure]
		switch {
		case d.alone && (isOfBoth || len(d.Beside) > 0):
			j.share(d.Shift)
		case j.isConfirmed(d):
			own = append(own, d.Shift)
		default:
			dips = append(dips, d.Shift)
		}
	}
	judgement.Declines = append(judgement.Declines, own...)

	// The check has blamed its own culprits already.
	own = slices.DeleteFunc(own, func(s Shift) bool { return slices.Contains(j.Nights[j.tonight].Culprits, s.Host) })
	switches, own := j.blameSwitches(own)
	for _, shifts := range grouping.By(own, func(s Shift) string { return s.Host }) {
		judgement.Findings = append(judgement.Findings, blameHost(shifts))
	}
	judgement.Findings = append(judgement.Findings, switches...)
	judgement.Findings = append(judgement.Findings, j.blameFleet(len(judgement.Declines) > 0)...)
	dips = slices.DeleteFunc(dips, func(s Shift) bool { return slices.Contains(j.Nights[j.tonight].Culprits, s.Host) })
	if len(dips) > 0 {
		judgement.Findings = append(judgement.Findings, warnOfDips(dips))
	}

	// A loss that is a finding stands for the steps that it spans.
	judgement.Steps = append(judgement.Steps, slices.DeleteFunc(j.steps, func(step Shift) bool {
		return slices.ContainsFunc(j.fleetDeclines, func(loss Shift) bool {
			return loss.measure == step.measure && (loss.Night == step.Night ||
				loss.Shape == Drift && loss.Night < step.Night && len(step.Beside) == 0)
		})
	})...)
	judgement.Steps = append(judgement.Steps, j.fleetDeclines...)
	slices.SortStableFunc(judgement.Steps, func(a, b Shift) int { return cmp.Compare(a.Night, b.Night) })
}

// share takes a part's loss for the fleet's, unless that has one in the same measure.
func (j *judge) share(shift Shift) {
	if !slices.ContainsFunc(j.fleetDeclines, func(s Shift) bool { return s.measure == shift.measure }) {
		shift.Host = ""
		shift.Part = nil
		shift.Series = -1
		j.fleetDeclines = append(j.fleetDeclines, shift)
	}
}

// blameHost makes one finding of a host's losses, the worst first.
func blameHost(shifts []Shift) result.Finding {
	host := shifts[0].Host
	var parts []result.Part
	var evidence []string
	for _, shift := range shifts {
		parts = append(parts, *shift.Part)
		evidence = append(evidence, shift.ofPart())
	}
	parts = result.DistinctParts(parts)
	if len(parts) > 1 { // A slow GPU explains a slow host.
		hasGPU := slices.ContainsFunc(parts, func(p result.Part) bool { return p.Kind == result.PartGPU })
		parts = slices.DeleteFunc(parts, func(p result.Part) bool { return hasGPU && p.Kind == result.PartHost })
	}

	finding := result.Finding{
		Severity: result.Error,
		Kind:     DecliningHost,
		Message:  human.Line(host + " is slower than it used to be: " + result.JoinEvidence(evidence)),
		Fix:      "look at the host's cooling, power and links; ncclrun check --level deep tests it further",
		Action:   result.Inspect,
		Hosts:    []string{host},
		Parts:    parts,
	}
	areAll := func(kind result.PartKind) bool {
		return !slices.ContainsFunc(parts, func(p result.Part) bool { return p.Kind != kind })
	}
	switch {
	case areAll(result.PartGPU):
		finding.Kind = DecliningGPU
		finding.Fix = "look at the GPU's cooling, clocks and links; ncclrun doctor shows them"
	case areAll(result.PartNIC):
		finding.Kind = DecliningLink
		finding.Fix = "look at the NIC, its cable and its port on the switch; ncclrun doctor shows its error counters"
	}
	if !slices.ContainsFunc(shifts, func(s Shift) bool { return s.Nights > 1 }) {
		finding.Action = result.Retry
		finding.Fix = "this rests on one night, so check again before draining the host"
	}
	return finding
}

// blameSwitches finds the leaves behind which most hosts have lost on a rail, and gives the other losses back.
func (j *judge) blameSwitches(shifts []Shift) (findings []result.Finding, rest []Shift) {
	type port struct {
		leaf    string
		measure Measure
	}
	behind := map[port][]string{}
	for _, series := range j.judged {
		if series.Leaf != "" {
			at := port{series.Leaf, series.Measure}
			behind[at] = append(behind[at], series.Host)
		}
	}

	portOf := func(s Shift) port { return port{j.Series[s.Series].Leaf, s.measure} }
	var explained [][]Shift
	isExplained := map[[2]string]bool{} // by leaf and host
	for _, alike := range grouping.By(shifts, portOf) {
		at := portOf(alike[0])
		if at.leaf != "" && len(alike) >= fewestHosts && 2*len(alike) > len(behind[at]) {
			explained = append(explained, alike)
			for _, host := range behind[at] {
				isExplained[[2]string{at.leaf, host}] = true
			}
		}
	}

	for _, rails := range grouping.By(explained, func(alike []Shift) string { return portOf(alike[0]).leaf }) {
		leaf := portOf(rails[0][0]).leaf
		var hosts, evidence []string
		for _, alike := range rails {
			all := behind[portOf(alike[0])]
			hosts = append(hosts, all...)
			typical := alike[len(alike)/2]
			evidence = append(evidence, fmt.Sprintf("on %d of its %d hosts, %s", len(alike), len(all), typical))
		}
		slices.Sort(hosts)
		finding := result.Blame(nil, DecliningSwitch,
			human.Line("the hosts of "+leaf+" are slower than they used to be: "+result.JoinEvidence(evidence)))
		finding.Parts = []result.Part{{Kind: result.PartSwitch, Name: leaf, Hosts: slices.Compact(hosts)}}
		finding.Fix = "look at the switch and its uplinks"
		finding.Action = result.Inspect
		findings = append(findings, finding)
	}
	rest = slices.DeleteFunc(shifts, func(s Shift) bool { return isExplained[[2]string{portOf(s).leaf, s.Host}] })
	return findings, rest
}

// blameFleet gives a finding for each rail that has lost alone, and one for what all hosts have lost. The whole job
// runs at the speed of its slowest part, so its loss is no news if a part has one.
func (j *judge) blameFleet(hasDecliningPart bool) (findings []result.Finding) {
	var shared, wholeJob []Shift
	for _, stage := range grouping.By(j.fleetDeclines, func(s Shift) Measure { return s.measure.withoutRail() }) {
		rails := 0
		for measure := range j.hostsIn {
			if measure.withoutRail() == stage[0].measure.withoutRail() {
				rails++
			}
		}
		switch {
		case rails == 0:
			wholeJob = append(wholeJob, stage...)
		case 2*len(stage) <= rails:
			for _, shift := range stage {
				findings = append(findings, j.blameRail(shift))
			}
		default:
			shared = append(shared, stage...)
		}
	}
	if len(shared) > 0 || len(findings) == 0 && !hasDecliningPart {
		shared = append(shared, wholeJob...)
	}
	if len(shared) == 0 {
		return findings
	}

	var evidence []string
	for _, shift := range Fold(shared) {
		evidence = append(evidence, shift.String())
	}
	finding := result.Blame(nil, DecliningFleet,
		human.Line("the fleet is slower than it used to be, so no host is blamed: "+result.JoinEvidence(evidence)))
	finding.Fix = "look for what the hosts share: software, settings, the fabric, cooling or other traffic"
	finding.Action = result.Inspect
	if slices.ContainsFunc(shared, func(s Shift) bool { return len(s.Beside) > 0 }) {
		finding.Fix = "check again with the earlier set-up"
		finding.Action = result.Configure
	}
	return append(findings, finding)
}

func (j *judge) blameRail(shift Shift) result.Finding {
	rail := result.Part{Kind: result.PartRail, Name: shift.Title}
	for _, series := range j.judged {
		if series.Measure == shift.measure {
			rail.Hosts = append(rail.Hosts, series.Host)
		}
	}
	finding := result.Blame(nil, DecliningRail,
		human.Line("a whole rail is slower than it used to be: "+shift.String()))
	finding.Parts = []result.Part{rail}
	finding.Fix = "look at the rail's switches, and for other traffic on it"
	finding.Action = result.Inspect
	return finding
}

func warnOfDips(shifts []Shift) result.Finding {
	finding := result.Finding{
		Severity: result.Warning,
		Kind:     Dip,
		Fix:      "if they stay low, a later check will name them",
		Action:   result.Retry,
	}
	var evidence []string
	for _, shift := range shifts {
		evidence = append(evidence, "on "+shift.Host+", "+shift.ofPart())
		finding.Parts = append(finding.Parts, *shift.Part)
	}
	finding.Parts = result.DistinctParts(finding.Parts)
	finding.Message = human.Line(
		"some figures are low, but others have been as low and recovered: " + result.JoinEvidence(evidence))
	return finding
}
