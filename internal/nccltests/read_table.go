package nccltests

import (
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// pendingRow is a row whose head has been read, but not yet all its placements.
type pendingRow struct {
	head       head
	placements []result.Row
	// attached says that the first placement came straight after the head, so it is known to be the first.
	attached bool
}

// readRows reads the rows, and the pieces of rows, in the fields of a line.
func (p *textParser) readRows(fields []string) {
	h, found := findHead(fields, 0, p.hosts)
	if !found {
		p.continueRow(fields)
		return
	}

	_, hasFigures := parseFigures(fields[h.end:])
	if !hasFigures && h.Op == "" && !h.hasRoot && !p.inTable() {
		return // Other programs print two numbers and a type too.
	}

	p.continueRow(fields[:h.start])
	size := fields[h.start]
	label := labelOf(strings.Join(fields[:h.start], " ") + " " + strings.TrimRight(size, "0123456789"))
	for found {
		run := p.runFor(tableLine{section: rowLines, label: label, head: h.Row})
		run.startRow(h)
		p.records += run.layout.placements() - 1 // Each placement becomes a record, and runFor has counted one.

		from := h.end
		until := len(fields)
		if h, found = findHead(fields, from, p.hosts); found {
			until = h.start
		}
		run.readPlacements(fields[from:until], true)
	}
}

// inTable reports whether the latest run is between its heading and its footer.
func (p *textParser) inTable() bool {
	if len(p.runs) == 0 {
		return false
	}
	reached := p.runs[len(p.runs)-1].reached
	return reached == headingLine || reached == rowLines
}

// continueRow reads the figures of a row that began on an earlier line, if fields hold any.
func (p *textParser) continueRow(fields []string) {
	if len(p.runs) == 0 {
		return
	}
	for i := range fields {
		if !startsDistinctFigures(fields[i:]) {
			continue
		}

		label := labelOf(strings.Join(fields[:i], " "))
		if run := p.runAwaitingFigures(label); run != nil {
			run.readPlacements(fields[i:], false)
		} else if p.inTable() {
			p.latestRun(label).unreadableRows++ // The row's head is lost.
		}
		return
	}
}

func (run *textRun) startRow(h head) {
	run.endRow()
	run.pending = &pendingRow{head: h}
	if run.firstHead == nil {
		run.firstHead = &h.Row
	}
	run.lastHead = h.Row
}

// readPlacements adds the placements in fields to the pending row. afterHead says that fields follow its head.
func (run *textRun) readPlacements(fields []string, afterHead bool) {
	adjoins := afterHead
	for len(fields) > 0 && run.pending != nil {
		if (!adjoins && !startsDistinctFigures(fields)) || !run.addPlacement(fields, adjoins) {
			fields = fields[1:]
			adjoins = false
			continue
		}
		fields = skipPerIter(fields[placementFields:])
		adjoins = true
	}
}

// addPlacement adds the figures that fields start with to the pending row, and reports whether they can belong to it.
func (run *textRun) addPlacement(fields []string, adjoins bool) bool {
	f, found := parseFigures(fields)
	if !found {
		return false
	}
	pending := run.pending
	if !run.layout.known {
		run.layout.milliseconds = f.inMilliseconds()
	}
	row, fits := run.layout.measure(pending.head.Row, f)
	if !fits {
		return false
	}
	if f.marked {
		run.failedChecks++
	}
	if f.maxError || run.layout.maxError {
		run.maxError = true
	}

	if len(pending.placements) == 0 {
		pending.attached = adjoins
	}
	row.InPlace = run.layout.inPlace || len(pending.placements) > 0
	pending.placements = append(pending.placements, row)
	if len(pending.placements) == run.layout.placements() {
		run.endRow()
	}
	return true
}

// endRow stores what there is of the pending row, and counts it as unreadable if that is not all.
func (run *textRun) endRow() {
	pending := run.pending
	if pending == nil {
		return
	}
	run.pending = nil

	whole := run.layout.isWhole(pending.head)
	if !whole || len(pending.placements) < run.layout.placements() {
		run.unreadableRows++
		if slices.ContainsFunc(pending.placements, result.Row.IsWrong) {
			run.failedChecks++
		}
		if !whole || !pending.attached {
			return // Its figures could be those of another case or placement.
		}
	}
	for _, row := range pending.placements {
		if run.layout.cpuTime {
			run.addRowWithoutTime(row, textResolution)
		} else {
			run.addRow(row)
		}
	}
}
