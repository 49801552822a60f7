package page

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// This file gives each host of a check a sheet, with all its figures and what identifies its parts.

// maxSheets is the most hosts that get a sheet, which takes about 4 KiB.
const maxSheets = 2048

// sheets gives the sheets of the hosts at fault, and then those of the others, switch by switch.
func (v *checkView) sheets() []block {
	const mostOpen = 4
	var blocks []block
	var others []*hostView
	for _, h := range v.hosts {
		switch {
		case h.id == "":
		case h.blame == plain:
			others = append(others, h)
		default:
			sheet := v.sheet(h)
			sheet.Fold.Open = len(blocks) < mostOpen
			sheet.Fold.ScreenOnly = false
			blocks = append(blocks, sheet)
		}
	}

	var groups []block
	for _, hosts := range grouping.By(others, (*hostView).group) {
		var sheets []block
		for _, h := range hosts {
			sheets = append(sheets, v.sheet(h))
		}
		groups = append(groups, folded(joinFacts(hosts[0].group(), human.Count(len(hosts), "host")), sheets...))
	}
	if len(groups) == 1 {
		groups = groups[0].Fold.Blocks
	}
	if len(others) > 0 {
		all := folded("All the figures of "+human.Count(len(others), "host")+" that no finding blames", groups...)
		all.Fold.ScreenOnly = true
		blocks = append(blocks, all)
	}
	if len(v.hosts) > maxSheets {
		blocks = append(blocks, paragraph("Only the worst %d hosts have all their figures here. The JSON has the rest.",
			maxSheets))
	}
	return blocks
}

func (v *checkView) sheet(h *hostView) block {
	summary := joinFacts(h.name, strings.Join(h.inventory.Switches, " → "), h.inventory.Block)
	if h.inventory.Node != "" {
		summary = joinFacts(summary, "node "+h.inventory.Node)
	}
	blocks := []block{tabulateFigures(h), tabulateLocalPairs(h), v.tabulateGPUs(h), tabulateNICs(h)}
	if len(h.readings) == 0 {
		blocks[0] = paragraph("Nothing was measured on this host.")
	}
	return block{Fold: &fold{ID: h.id, Summary: summary, ScreenOnly: true, Blocks: blocks}}
}

// columnOf places a reading on a sheet: by its rail if it has one, and otherwise by its rank's place among ranks.
func columnOf(r reading, ranks []int) int {
	if r.isOfRail() || r.name == result.StageDomainPairs {
		return r.rail
	}
	if len(r.ranks) != 1 {
		return 0
	}
	return slices.Index(ranks, r.ranks[0])
}

// tabulateFigures has a row for each family of stages, and a column for each of the host's GPUs or rails.
func tabulateFigures(h *hostView) block {
	var ranks []int
	for _, r := range h.readings {
		ranks = append(ranks, r.ranks...)
	}
	slices.Sort(ranks)
	ranks = slices.Compact(ranks)

	readings := slices.DeleteFunc(slices.Clone(h.readings), func(r reading) bool {
		return r.name == result.StageGPUPairs
	})
	var columns []int
	for _, r := range readings {
		columns = append(columns, columnOf(r, ranks))
	}
	slices.Sort(columns)
	columns = slices.Compact(columns)

	t := newTable("By GPU or rail; a figure of the whole host is in the first column", "stage", "held to")
	for _, column := range columns {
		t.Head = append(t.Head, strconv.Itoa(column))
	}
	for _, family := range grouping.By(readings, func(r reading) string { return r.family }) {
		addRow := func(title, reference string, cellOf func(reading) cell) {
			row := append(cells(title, reference), make([]cell, len(columns))...)
			for _, r := range family {
				row[2+slices.Index(columns, columnOf(r, ranks))] = cellOf(r)
			}
			if slices.ContainsFunc(row[2:], func(c cell) bool { return c.Text != "" }) {
				t.addCells(row...)
			}
		}
		first := family[0]
		addRow(first.family+", "+first.unit, ifKnown(worstOf(family).reference, human.Figure), reading.cell)
		for _, detail := range details {
			addRow(first.family+", "+detail.name, "", func(r reading) cell { return cell{Text: detail.of(r)} })
		}
	}
	return t.block()
}

// details are what a reading may tell beside its figure.
var details = []struct {
	name string
	of   func(reading) string
}{
	{"latency in us", ofScore(func(s *result.Score) string { return ifKnown(s.LatencyUS, human.Figure) })},
	{"GB/s to the GPU", ofScore(func(s *result.Score) string { return ifKnown(float64(s.ToGPU), human.Figure) })},
	{"GB/s to the host", ofScore(func(s *result.Score) string { return ifKnown(float64(s.ToHost), human.Figure) })},
	{"over", reading.route},
	{"conditions", describeConditions},
}

func ofScore(detail func(*result.Score) string) func(reading) string {
	return func(r reading) string {
		if r.score == nil {
			return ""
		}
		return detail(r.score)
	}
}

func describeConditions(r reading) string {
	c := r.conditions
	if c == nil {
		return ""
	}
	facts := []string{ifKnown(float64(c.MaxTemperatureC), formatCelsius), ifKnown(c.MaxPowerW, formatWatts)}
	return strings.TrimSpace(strings.Join(append(facts, c.Throttling...), "\n"))
}

// tabulateLocalPairs shows bandwidths above the diagonal, and latencies below it.
func tabulateLocalPairs(h *hostView) block {
	var ranks []int
	var pairs []reading
	for _, r := range h.readings {
		if r.name == result.StageGPUPairs && len(r.ranks) == 2 {
			ranks = append(ranks, r.ranks...)
			pairs = append(pairs, r)
		}
	}
	if len(pairs) == 0 {
		return block{}
	}
	slices.Sort(ranks)
	ranks = slices.Compact(ranks)
	ranks = ranks[:min(len(ranks), result.MaxMatrix)]

	t := newTable("Local pairs: "+pairs[0].unit+" above the diagonal, and latency in us below it", "rank")
	for _, rank := range ranks {
		t.Head = append(t.Head, strconv.Itoa(rank))
		t.addCells(append(cells(strconv.Itoa(rank)), make([]cell, len(ranks))...)...)
	}
	for _, pair := range pairs {
		a, b := slices.Index(ranks, slices.Min(pair.ranks)), slices.Index(ranks, slices.Max(pair.ranks))
		if a >= 0 && b >= 0 {
			t.Rows[b][1+a].Text = ifKnown(pair.score.LatencyUS, human.Figure)
			t.Rows[a][1+b] = pair.cell()
		}
	}
	return block{Table: t}
}

func (v *checkView) tabulateGPUs(h *hostView) block {
	t := newProseTable("GPUs", "rank", "GPU", "model", "PCI address", "UUID", "serial", "VBIOS", "nearest NICs",
		"NVLink domain")
	for _, place := range h.inventory.GPUs {
		if rank := v.run.rank(place.Rank); rank.GPUIndex >= 0 {
			t.add(strconv.Itoa(place.Rank), strconv.Itoa(rank.GPUIndex), rank.GPUName, rank.PCIAddress, rank.GPUUUID,
				place.Serial, place.VBIOS, strings.Join(place.NICs, ", "), place.Domain)
		}
	}
	return t.block()
}

func tabulateNICs(h *hostView) block {
	t := newProseTable("NICs", "NIC", "state", "model", "PCI address", "GUID", "firmware", "switch")
	for _, nic := range h.inventory.NICs {
		state := shaded(warned, "down")
		if nic.Active {
			speed := ifKnown(nic.Gigabits, func(gigabits float64) string { return fmt.Sprintf("%g Gb/s", gigabits) })
			state = cell{Text: joinFacts("up", speed)}
		}
		row := cells(nic.Name, "", nic.Model, nic.PCIAddress, nic.GUID, nic.Firmware, nic.Switch)
		row[1] = state
		t.addCells(row...)
	}
	return t.block()
}
