package page

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// checkView is a check, indexed for drawing.
type checkView struct {
	*result.Check
	run      *run
	readings []reading
	// hosts is sorted by name.
	hosts  []*hostView
	byName map[string]*hostView
}

// hostView is all that a check knows of one host.
type hostView struct {
	name string
	// id is that of its sheet. It is empty if it has none.
	id        string
	inventory result.HostInventory
	readings  []reading
	worst     reading
	// blame is failed or warned if a finding names the host.
	blame shade
}

func newCheckView(r *run) *checkView {
	v := &checkView{Check: r.Check, run: r, readings: readingsOf(r.Check), byName: map[string]*hostView{}}
	for _, name := range r.Hosts() {
		v.host(name)
	}
	for _, inventory := range v.Inventory {
		v.host(inventory.Name).inventory = inventory
	}
	for _, reading := range v.readings {
		if reading.host != "" {
			h := v.host(reading.host)
			h.readings = append(h.readings, reading)
		}
	}
	for _, finding := range r.Findings {
		for _, name := range finding.Hosts {
			h := v.host(name)
			h.blame = worseShade(h.blame, shadeOfSeverity(finding.Severity))
		}
	}

	slices.SortFunc(v.hosts, func(a, b *hostView) int { return compareNames(a.name, b.name) })
	for _, h := range v.hosts {
		if len(h.readings) > 0 {
			h.worst = worstOf(h.readings)
		}
	}
	for i, h := range v.worstFirst()[:min(len(v.hosts), maxSheets)] {
		h.id = fmt.Sprintf("%s-host%d", r.id, i)
	}
	return v
}

// host returns a host's view, which it adds if it is new.
func (v *checkView) host(name string) *hostView {
	if v.byName[name] == nil {
		v.byName[name] = &hostView{name: name}
		v.hosts = append(v.hosts, v.byName[name])
	}
	return v.byName[name]
}

func (v *checkView) worstFirst() []*hostView {
	return slices.SortedStableFunc(slices.Values(v.hosts), func(a, b *hostView) int {
		if a.blame != b.blame {
			return a.blame.order() - b.blame.order()
		}
		return compareReadings(a.worst, b.worst)
	})
}

func (h *hostView) link() cell { return cell{Text: h.name, Link: h.id} }

func checkKey() block { return keyOf(fine, low, slow, intermittent, failed, undecided, unjudged) }

func (v *checkView) sections() []section {
	return []section{
		{Title: "Fleet", Blocks: v.fleet()},
		{Title: "Paths", Blocks: v.paths()},
		{Title: "Stages", Blocks: v.stages()},
		{Title: "Hosts", Blocks: slices.Concat(v.hostTables(), v.sheets())},
	}
}

// stages sums up each stage, and lists the scores that belong to no one host.
func (v *checkView) stages() []block {
	t := newTable(fmt.Sprintf("At %s, with a tolerance of %s", human.Bytes(v.Bytes), human.Percent(v.Tolerance)),
		"stage", "size", "median", "worst", "latency", "link ceiling", "rounds", "grades")
	for _, s := range v.Stages {
		row := cells(s.Title(), ifKnown(s.Bytes, human.Bytes), human.Bandwidth(s.Median), human.Bandwidth(s.Lowest()),
			ifKnown(s.LatencyUS(), human.Microseconds), ifKnown(s.Ceiling, human.Bandwidth), strconv.Itoa(s.Rounds))
		t.addCells(append(row, gradesOf(s))...)
	}
	for _, s := range v.GPUStages {
		// The grades are counted as those of any other stage are.
		var graded result.Stage
		for _, score := range s.Scores {
			graded.Scores = append(graded.Scores, result.Score{Bandwidth: score.Figure, Grade: score.Grade})
		}
		row := cells(s.Title(), "", inUnit(s.Median, s.Unit), inUnit(graded.Lowest(), s.Unit), "", "", "")
		t.addCells(append(row, gradesOf(graded))...)
	}

	together := newTable("Hosts together", "stage", "ranks", "figure", "held to", "unit")
	for _, r := range v.readings {
		if r.host == "" {
			together.addCells(cell{Text: r.stage}, cell{Text: listRanks(r.ranks)}, r.cell(),
				cell{Text: ifKnown(r.reference, human.Figure)}, cell{Text: r.unit})
		}
	}
	if len(t.Rows) == 0 {
		return nil
	}
	return append([]block{t.block()}, together.foldedAfter(shownRows)...)
}

func gradesOf(stage result.Stage) cell {
	if stage.Faults() > 0 {
		return shaded(warned, stage.Grades())
	}
	return cell{Text: stage.Grades()}
}

// hostTables gives each host's worst figure in each family of stages: those of the links, then those of the GPUs.
func (v *checkView) hostTables() []block {
	var links, gpus []reading
	for _, family := range grouping.By(v.readings, func(r reading) string { return r.family }) {
		switch {
		case !slices.ContainsFunc(family, func(r reading) bool { return r.host != "" }):
		case family[0].score == nil:
			gpus = append(gpus, family[0])
		default:
			links = append(links, family[0])
		}
	}
	if len(links)+len(gpus) == 0 {
		return nil
	}
	return slices.Concat([]block{checkKey()},
		v.hostTable("Each host's worst link, worst host first", links),
		v.hostTable("Each host's worst GPU, worst host first", gpus))
}

// hostTable has a column for the family of each of the given readings.
func (v *checkView) hostTable(caption string, columns []reading) []block {
	if len(columns) == 0 {
		return nil
	}
	t := newTable(caption, "host")
	for _, column := range columns {
		t.Head = append(t.Head, column.family+"\n"+column.unit)
	}
	for _, h := range v.worstFirst() {
		row := append([]cell{h.link()}, make([]cell, len(columns))...)
		for _, family := range grouping.By(h.readings, func(r reading) string { return r.family }) {
			if i := slices.IndexFunc(columns, func(r reading) bool { return r.family == family[0].family }); i >= 0 {
				row[1+i] = worstOf(family).cell()
			}
		}
		t.addCells(row...)
	}
	return t.foldedAfter(shownRows)
}
