package history

import (
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// describeCoverage says how much of tonight's check had a past to be held to. Under half of its hosts is no pass.
func (j *judge) describeCoverage(judgement *Judgement) {
	tonight := &j.Nights[j.tonight]
	judgedHosts := map[string]bool{}
	for _, series := range j.judged {
		judgedHosts[series.Host] = true
	}
	for _, host := range tonight.Hosts {
		if !judgedHosts[host.Host] {
			judgement.NewHosts = append(judgement.NewHosts, host.Host)
		}
	}
	judgement.GoneHosts = append(judgement.GoneHosts, j.goneHosts()...)

	hosts := result.Tested{Tested: len(tonight.Hosts) - len(judgement.NewHosts), Present: len(tonight.Hosts)}
	judgement.Coverage = result.Coverage{Hosts: hosts, GPUs: j.count(result.PartGPU), NICs: j.count(result.PartNIC)}
	judgement.Notes = runfile.DescribeSkipped(judgement.LeftOut)
	if len(judgement.GoneHosts) > 0 {
		judgement.Notes = append(judgement.Notes,
			fmt.Sprintf("The check before this one also had %s.", listHosts(judgement.GoneHosts)))
	}

	if hosts.Tested == 0 || 2*hosts.Tested < hosts.Present {
		judgement.Findings = append(judgement.Findings, tooLittlePast(hosts, judgement.Nights))
		return
	}
	if gone := j.goneParts(); len(gone) > 0 {
		finding := result.Blame(nil, PartsGone, human.Line(
			"the check before this one had figures that this one lacks: "+human.List(gone)))
		finding.Severity = result.Warning
		finding.Fix = "see whether those parts were replaced or left out on purpose; ncclrun doctor shows what is there"
		judgement.Findings = append(judgement.Findings, finding)
	}
	if len(judgement.NewHosts) > 0 {
		judgement.Notes = append(judgement.Notes, fmt.Sprintf(
			"Not judged, with no figure now or under %d earlier ones: %s.", MinNights, listHosts(judgement.NewHosts)))
	}
	if fresh := j.freshFigures(judgedHosts); len(fresh) > 0 {
		judgement.Notes = append(judgement.Notes, human.Line(fmt.Sprintf(
			"Not judged, with under %d earlier figures of the same part and level: %s.", MinNights, human.List(fresh))))
	}
}

// count counts tonight's parts of a kind, and those of them that were judged by any figure.
func (j *judge) count(kind result.PartKind) result.Tested {
	parts := map[[2]string]bool{}
	add := func(all []*Series) int {
		for _, series := range all {
			if series.Part.Kind == kind {
				parts[[2]string{series.Host, series.Part.Name + series.Part.UUID}] = true
			}
		}
		return len(parts)
	}
	tested := add(j.judged)
	return result.Tested{Tested: tested, Present: add(j.unjudged)}
}

// freshFigures names what was not judged on the hosts that were: a stage that is new to all, or a part that is new.
func (j *judge) freshFigures(judgedHosts map[string]bool) (names []string) {
	seen := map[string]bool{}
	for _, series := range j.unjudged {
		name := series.Part.Title() + " of " + series.Host
		if j.hostsIn[series.Measure] == 0 {
			name = series.Measure.Title()
		}
		if judgedHosts[series.Host] && !seen[name] {
			seen[name] = true
			names = append(names, name)
		}
	}
	return names
}

func (j *judge) goneHosts() (gone []string) {
	for i, counts := range slices.Backward(j.counts[:j.tonight]) {
		if !counts {
			continue
		}
		for _, host := range j.Nights[i].Hosts {
			if _, isPresent := j.Nights[j.tonight].Host(host.Host); !isPresent {
				gone = append(gone, host.Host)
			}
		}
		break
	}
	return gone
}

// PartsGone is the kind of the warning about the GPUs and NICs that a host had in the last check, and lacks now.
const PartsGone = "parts_gone"

// goneParts names them. A part that was swapped for another has not gone, since the host has as many of its kind.
func (j *judge) goneParts() (names []string) {
	last := -1
	for i, counts := range j.counts[:j.tonight] {
		if counts {
			last = i
		}
	}
	type holding struct {
		host string
		kind result.PartKind
	}
	partsOn := func(night int) map[holding][]string {
		parts := map[holding][]string{}
		for i := range j.Series {
			series := &j.Series[i]
			key, title := holding{host: series.Host, kind: series.Part.Kind}, series.Part.Title()
			if _, ran := series.On(night); ran && !slices.Contains(parts[key], title) {
				parts[key] = append(parts[key], title)
			}
		}
		return parts
	}

	now := partsOn(j.tonight)
	for key, before := range partsOn(last) {
		_, isPresent := j.Nights[j.tonight].Host(key.host)
		if !isPresent || key.kind == result.PartHost || len(now[key]) >= len(before) {
			continue
		}
		for _, title := range before {
			if !slices.Contains(now[key], title) {
				names = append(names, title+" of "+key.host)
			}
		}
	}
	slices.Sort(names)
	return names
}

func listHosts(hosts []string) string { return human.Line(human.HostListWithin(hosts, 80)) }

func tooLittlePast(hosts result.Tested, nights int) result.Finding {
	finding := result.Blame(nil, TooLittlePast, fmt.Sprintf(
		"too little past: only %d of %s had figures in %d earlier checks, and the folder has %s like this one",
		hosts.Tested, human.Count(hosts.Present, "host"), MinNights, human.Count(nights, "earlier check")))
	finding.Fix = "save more checks into the folder; until then, hold a check to a good one with --baseline"
	finding.Action = result.Retry
	return finding
}

func unsoundRun(night *Night) result.Finding {
	finding := result.Blame(nil, UnsoundRun, human.Line(night.Name+" was not held to its past: "+night.Unsound))
	finding.Fix = "see that run's own findings, and check again"
	finding.Action = result.Retry
	return finding
}
