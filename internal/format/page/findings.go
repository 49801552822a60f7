package page

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// shownFindings is the most findings of a run that are not folded.
const shownFindings = 6

// findingCard shows one finding: who is at fault, the evidence, what identifies the parts, and what to do.
type findingCard struct {
	result.Finding
	Culprit  string
	Evidence []block
	Identity []string
}

func shadeOfSeverity(severity result.Severity) shade {
	if severity == result.Error {
		return failed
	}
	return warned
}

// findingCards shows a run's findings, errors first.
func findingCards(r *run) []block {
	var cards []findingCard
	for i, finding := range r.Findings {
		card := findingCard{Finding: finding, Culprit: r.nameCulprit(finding), Identity: r.identify(finding)}
		switch {
		case r.check != nil:
			card.Evidence = r.check.evidence(finding)
		case r.Explain != nil:
			card.Evidence = r.evidenceOfCause(i)
		}
		cards = append(cards, card)
	}
	slices.SortStableFunc(cards, func(a, b findingCard) int {
		return shadeOfSeverity(a.Severity).order() - shadeOfSeverity(b.Severity).order()
	})
	if len(cards) == 0 {
		return nil
	}

	shown := min(len(cards), shownFindings)
	blocks := []block{{Findings: cards[:shown]}}
	if rest := cards[shown:]; len(rest) > 0 {
		blocks = append(blocks, folded(human.Count(len(rest), "more finding"), block{Findings: rest}))
	}
	return blocks
}

// nameCulprit heads a finding with its hosts and parts, or else with its ranks or its kind.
func (r *run) nameCulprit(finding result.Finding) string {
	var parts []string
	for _, part := range finding.Parts {
		if part.Kind != result.PartHost && !slices.Contains(parts, part.Title()) {
			parts = append(parts, part.Title())
		}
	}
	return cmp.Or(joinFacts(human.List(finding.Hosts), human.List(parts)), r.nameRanks(finding.Ranks),
		strings.ReplaceAll(finding.Kind, "_", " "))
}

// identify gives a line for each part of a finding. If it has none, its ranks' GPUs stand for them.
func (r *run) identify(finding result.Finding) []string {
	const mostRanks = 8
	parts := finding.Parts
	if len(parts) == 0 && len(finding.Ranks) <= mostRanks && len(finding.Hosts) > 0 {
		for _, number := range finding.Ranks {
			if rank := r.rank(number); rank.GPUUUID != "" {
				parts = append(parts, result.GPUPart(rank, result.GPUPlace{}))
			}
		}
	}

	var lines []string
	for _, part := range parts {
		lines = append(lines, joinFacts(part.Title(), listHosts(part.Hosts), labelled("switch ", r.switchOf(part)),
			labelled("PCI ", part.PCIAddress), part.UUID, labelled("GUID ", part.GUID),
			labelled("serial ", part.Serial), labelled("firmware ", part.Firmware)))
	}
	return lines
}

// labelled puts a label before a value, unless that is empty.
func labelled(label, value string) string {
	if value == "" {
		return ""
	}
	return label + value
}

// switchOf names the leaf that a host or its NIC is cabled to, if that is known.
func (r *run) switchOf(part result.Part) string {
	if r.check == nil || len(part.Hosts) != 1 || part.IsShared() || r.check.byName[part.Hosts[0]] == nil {
		return ""
	}
	inventory := r.check.byName[part.Hosts[0]].inventory
	for _, nic := range inventory.NICs {
		if nic.Name == part.Name && nic.Switch != "" {
			return nic.Switch
		}
	}
	return strings.Join(inventory.Switches[:min(1, len(inventory.Switches))], "")
}

// evidence tabulates the bad figures of the ranks that a finding blames.
func (v *checkView) evidence(finding result.Finding) []block {
	const mostHosts, shown = 4, 4
	if len(finding.Hosts) > mostHosts {
		return nil
	}
	isBlamed := func(rank int) bool { return slices.Contains(finding.Ranks, rank) }
	t := newTable("", "stage", "best try", "good ones", "share", "timed", "over")
	for _, name := range finding.Hosts {
		for _, r := range v.byName[name].readings {
			isOwn := r.name != result.StageAcross && slices.ContainsFunc(r.ranks, isBlamed)
			if !r.shade.isFault() || !isOwn {
				continue
			}
			stage := r.stage
			if !r.isOfRail() {
				stage += ", " + human.Ranks(r.ranks)
			}
			row := cells(stage, "", "", ifKnown(r.share(), formatShare), r.describeSamples(), r.route())
			row[1] = shaded(r.shade, inUnit(r.figure, r.unit))
			if r.reference > 0 {
				row[2].Text = inUnit(r.reference, r.unit)
			}
			t.addCells(row...)
		}
	}
	return t.foldedAfter(shown)
}
