package page

import (
	"cmp"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// This file lays out a check's fleet by switch and rail.

const (
	// gridWidth is the most hosts in one grid, which must fit a phone.
	gridWidth = 16
	// shownGrids is the most grids that are not folded.
	shownGrids = 8

	unknownSwitch = "switch unknown"
	hostLane      = "host"
)

// grid is a small map of some hosts of one switch, with a column for each host and a row for each lane.
type grid struct {
	Title, Hosts string
	Rows         []gridRow
	// Faulty has the hosts with a fault of their own, and where that is.
	Faulty []gridFault
	worst  shade
}

type gridRow struct {
	Name  string
	Tiles []shade
}

type gridFault struct {
	Host  cell
	Where string
}

// spot is a reading in its place on the map. A lane is a rail, the way across the leaves, or the rest of a host.
type spot struct {
	*reading
	group, lane string
}

// group names the host's leaf switch, or else its block.
func (h *hostView) group() string {
	if len(h.inventory.Switches) > 0 {
		return h.inventory.Switches[0]
	}
	return cmp.Or(h.inventory.Block, unknownSwitch)
}

// groupOf names the switch of a reading's NIC, which on a fabric with a leaf for each rail is not that of the host.
func (h *hostView) groupOf(r *reading) string {
	if !r.isOfRail() {
		return h.group()
	}
	nics := r.score.NICs
	for _, gpu := range h.inventory.GPUs {
		if len(nics) == 0 && slices.Contains(r.ranks, gpu.Rank) {
			nics = gpu.NICs
		}
	}
	for _, nic := range h.inventory.NICs {
		if nic.Switch != "" && slices.Contains(nics, nic.Name) {
			return nic.Switch
		}
	}
	return h.group()
}

// spots places every reading of a host. A host that is blamed for what no figure shows is marked in its own lane.
func (v *checkView) spots() []spot {
	var spots []spot
	for _, h := range v.hosts {
		own := reading{host: h.name}
		if !h.worst.shade.isFault() {
			own.shade = h.blame
		}
		spots = append(spots, spot{reading: &own, group: h.group(), lane: hostLane})
		for i := range h.readings {
			r := &h.readings[i]
			s := spot{reading: r, group: h.groupOf(r), lane: hostLane}
			switch {
			case r.isOfRail():
				s.lane = r.stage
			case r.name == result.StageLeaf:
				s.lane = "inside"
			case r.name == result.StageAcross:
				s.lane = "across"
			}
			spots = append(spots, s)
		}
	}
	return spots
}

func (v *checkView) fleet() []block {
	spots := v.spots()
	if len(spots) == 0 {
		return nil
	}
	var lanes []spot
	for _, lane := range grouping.By(spots, func(s spot) string { return s.lane }) {
		lanes = append(lanes, lane[0])
	}
	groups := grouping.By(spots, func(s spot) string { return s.group })
	slices.SortStableFunc(groups, func(a, b []spot) int { return compareFaults(worstShade(a), worstShade(b)) })

	var grids []grid
	for _, group := range groups {
		for hosts := range slices.Chunk(grouping.By(group, func(s spot) string { return s.host }), gridWidth) {
			grids = append(grids, v.drawGrid(hosts, lanes))
		}
	}
	slices.SortStableFunc(grids, func(a, b grid) int { return compareFaults(a.worst, b.worst) })

	shown := min(len(grids), shownGrids)
	blocks := []block{
		paragraph("A column is a host. Its rows are its own tests, its rails, and its pairs under load inside its " +
			"leaf and across the leaves. Switches with a fault come first."),
		checkKey(),
		{Grids: grids[:shown]},
	}
	if len(grids) > shown {
		blocks = append(blocks, folded("The rest of the map", block{Grids: grids[shown:]}))
	}
	return append(blocks, tabulateSwitches(groups, lanes[1:])...)
}

// compareFaults puts faults first, worst first, and leaves the rest in their order.
func compareFaults(a, b shade) int { return min(a.order(), low.order()) - min(b.order(), low.order()) }

func compareSpots(a, b spot) int { return compareReadings(*a.reading, *b.reading) }

func worstShade(spots []spot) shade {
	worst := plain
	for _, s := range spots {
		if s.shade != unjudged || worst == plain {
			worst = worseShade(worst, s.shade)
		}
		if worst == unjudged && s.shade == fine { // A figure that was judged says more than one that was not.
			worst = fine
		}
	}
	return worst
}

func inLane(spots []spot, lane string) []spot {
	return slices.DeleteFunc(slices.Clone(spots), func(s spot) bool { return s.lane != lane })
}

// drawGrid takes the spots of each of its hosts.
func (v *checkView) drawGrid(hosts [][]spot, lanes []spot) grid {
	g := grid{Title: hosts[0][0].group, Hosts: hosts[0][0].host}
	if len(hosts) > 1 {
		g.Hosts += " … " + hosts[len(hosts)-1][0].host
	}

	faultyLanes := make([][]string, len(hosts))
	for _, lane := range lanes {
		row := gridRow{Name: lane.lane}
		for i, host := range hosts {
			tile := worstShade(inLane(host, lane.lane))
			if tile == low && lane.lane == hostLane { // By chance alone, one of a host's many figures often is.
				tile = fine
			}
			row.Tiles = append(row.Tiles, tile)
			g.worst = worseShade(g.worst, tile)
			if tile.isFault() && lane.name != result.StageAcross {
				faultyLanes[i] = append(faultyLanes[i], lane.lane)
			}
		}
		if slices.ContainsFunc(row.Tiles, func(s shade) bool { return s != plain }) {
			g.Rows = append(g.Rows, row)
		}
	}
	for i, host := range hosts {
		if len(faultyLanes[i]) > 0 {
			fault := gridFault{Host: v.byName[host[0].host].link(), Where: human.List(faultyLanes[i])}
			g.Faulty = append(g.Faulty, fault)
		}
	}
	return g
}

// tabulateSwitches gives the worst figure of each switch in each lane of the network.
func tabulateSwitches(groups [][]spot, lanes []spot) []block {
	if len(lanes) == 0 {
		return nil
	}
	t := newTable("The worst figure on each switch", "switch", "hosts")
	for _, lane := range lanes {
		t.Head = append(t.Head, lane.lane+"\n"+lane.unit)
	}
	for _, group := range groups {
		hosts := grouping.By(group, func(s spot) string { return s.host })
		row := cells(group[0].group, human.Count(len(hosts), "host"))
		for _, lane := range lanes {
			var worst cell
			if spots := inLane(group, lane.lane); len(spots) > 0 {
				worst = slices.MinFunc(spots, compareSpots).cell()
			}
			row = append(row, worst)
		}
		t.addCells(row...)
	}
	return t.foldedAfter(shownRows)
}
