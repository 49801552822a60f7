package page

import (
	"maps"
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// hostFact is a row of a table that holds for one host. Those that several hosts share are shown once.
type hostFact struct {
	host string
	row  [3]cell
}

var outcomeShades = map[result.Outcome]shade{
	result.Passed: fine, result.Unchecked: unjudged, result.Warned: warned, result.Faulty: failed,
}

func doctorSection(doctor *result.Doctor) section {
	var checks, settings, links []hostFact
	var names []string
	for _, host := range doctor.Hosts {
		names = append(names, host.Name)
		for _, check := range host.Checks {
			text := check.Text
			if len(check.Ranks) > 0 {
				text += " (" + human.Ranks(check.Ranks) + ")"
			}
			outcome := shaded(outcomeShades[check.Outcome], string(check.Outcome))
			checks = append(checks, hostFact{host.Name, [3]cell{{Text: check.Topic}, outcome, {Text: text}}})
		}
		for _, v := range host.Settings {
			settings = append(settings, hostFact{host.Name, [3]cell(cells(v.Name, v.Value, v.Source))})
		}
		addLinks := func(kind string, speeds []float64) {
			slices.Sort(speeds)
			for _, alike := range grouping.By(speeds, human.Bandwidth) {
				row := cells(kind, human.Count(len(alike), "link"), human.Bandwidth(alike[0]))
				links = append(links, hostFact{host.Name, [3]cell(row)})
			}
		}
		addLinks("NVLink", slices.Collect(maps.Values(host.Links.NVLink)))
		addLinks("PCIe", slices.Collect(maps.Values(host.Links.PCIe)))
		addLinks("network", slices.Clone(host.Links.Network))
	}
	slices.SortStableFunc(checks, func(a, b hostFact) int { return compareFaults(a.row[1].Shade, b.row[1].Shade) })

	hosts := len(doctor.Hosts)
	return section{Title: "Doctor", Blocks: slices.Concat(
		tabulateFacts(newProseTable("Checks, worst first", "topic", "outcome", "what was seen"), checks, hosts),
		tabulateFacts(newProseTable("NCCL's settings", "name", "value", "from"), settings, hosts),
		tabulateFacts(newProseTable("Links, in one direction", "kind", "number", "speed"), links, hosts),
		[]block{folded("The hosts that were examined", block{Text: strings.Join(names, ", ")})},
	)}
}

// tabulateFacts adds a row for each distinct fact, with the hosts that it holds for.
func tabulateFacts(t *table, facts []hostFact, allHosts int) []block {
	t.Head = append(t.Head, "hosts")
	for _, alike := range grouping.By(facts, func(f hostFact) [3]cell { return f.row }) {
		var hosts []string
		for _, fact := range alike {
			hosts = append(hosts, fact.host)
		}
		hosts = slices.Compact(hosts)
		where := "all " + human.Count(allHosts, "host")
		if len(hosts) < allHosts || allHosts == 1 {
			where = listHosts(hosts)
		}
		t.addCells(append(alike[0].row[:], cell{Text: where})...)
	}
	return t.foldedAfter(3 * shownRows)
}
