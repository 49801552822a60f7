package nccltests

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/element"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

const (
	// placementFields is the number of fields of one placement: time, algbw, busbw and #wrong.
	placementFields = 4
	// perIterFields is the number of fields that -I adds to each placement.
	perIterFields = 4
	// textResolution is the value of the last digit of a bandwidth in the text, in GB/s.
	textResolution = 0.01
	// notChecked stands in the #wrong column of a result that was not checked.
	notChecked = "N/A"
)

// typeSizes has the size of each element type, by name.
var typeSizes = func() map[string]int {
	sizes := map[string]int{}
	for _, t := range element.Types() {
		sizes[t.String()] = t.Size()
	}
	return sizes
}()

// columns says how a table differs from the default one of current releases.
type columns struct {
	noRoot   bool // before 2022, only programs with a root had a column for it
	maxError bool // before 2022, the largest error stood in place of the count of wrong elements
	cpuTime  bool // -C
	perIter  bool // -I
}

func parseColumns(heading string) columns {
	names := strings.Fields(heading)
	return columns{
		noRoot:   !slices.Contains(names, "root"),
		maxError: slices.Contains(names, "error"),
		cpuTime:  slices.Contains(names, "cputime"),
		perIter:  slices.Contains(names, "i_min"),
	}
}

// readRow takes the fields of a line, which may start a row or continue one.
// nccl-tests prints a row in pieces, and lines of other processes can fall between them.
func (p *textParser) readRow(fields []string) {
	switch {
	case startsRow(fields):
		p.enter(rowLines)
		p.dropPendingRow()
		p.pending = fields
	case p.pending != nil && startsPlacement(fields):
		p.pending = append(p.pending, fields...)
	default:
		return
	}

	row, figures := p.columns.parseCase(p.pending)
	inPlaceStart := placementFields
	if p.columns.perIter || len(figures) >= 2*(placementFields+perIterFields) {
		inPlaceStart += perIterFields
	}
	if len(figures) < inPlaceStart+placementFields {
		return // More of the row is to come.
	}

	outOfPlace, outOfPlaceOK := p.columns.parsePlacement(row, figures)
	row.InPlace = true
	inPlace, inPlaceOK := p.columns.parsePlacement(row, figures[inPlaceStart:])
	if !outOfPlaceOK || !inPlaceOK {
		p.dropPendingRow()
		return
	}
	p.addRow(outOfPlace)
	p.addRow(inPlace)
	p.pending = nil
}

// startsRow reports whether fields begin with a size, a count and a type.
func startsRow(fields []string) bool {
	return len(fields) >= 3 && isInteger(fields[0]) && isInteger(fields[1]) && typeSizes[fields[2]] > 0
}

// startsPlacement reports whether fields begin with the figures of a placement.
func startsPlacement(fields []string) bool {
	return len(fields) >= placementFields && !slices.ContainsFunc(fields[:placementFields], isWord)
}

func (p *textParser) addRow(row result.Row) {
	p.records++
	if p.columns.cpuTime {
		p.run.addRowWithoutTime(row, textResolution)
	} else {
		p.run.addRow(row)
	}
}

// dropPendingRow gives up on the row that is being read, if there is one, and counts it as unreadable.
func (p *textParser) dropPendingRow() {
	if p.pending != nil {
		p.run.unreadableRows++
		p.pending = nil
	}
}

// parseCase reads the first fields of a row, which say what was run, and returns the fields after them.
func (c columns) parseCase(fields []string) (row result.Row, figures []string) {
	row = result.Row{Bytes: int64(atoi(fields[0])), Count: int64(atoi(fields[1])), Type: fields[2], Root: result.NoRoot}
	figures = fields[3:]
	if len(figures) > 0 && isWord(figures[0]) {
		row.Op = figures[0]
		figures = figures[1:]
	}
	if len(figures) > 0 && !c.noRoot && isInteger(figures[0]) {
		row.Root = atoi(figures[0])
		figures = figures[1:]
	}
	return row, figures
}

// parsePlacement returns row with the figures that fields start with, and reports whether they make sense.
func (c columns) parsePlacement(row result.Row, fields []string) (result.Row, bool) {
	for i, figure := range []*float64{&row.TimeUS, &row.AlgBW, &row.BusBW} {
		value, err := strconv.ParseFloat(fields[i], 64)
		if err != nil {
			return row, false
		}
		*figure = value
	}

	if fields[3] != notChecked {
		wrong, err := strconv.ParseFloat(fields[3], 64)
		if err != nil {
			return row, false
		}
		if c.maxError || wrong != math.Trunc(wrong) {
			wrong = 0 // It is the largest error, and only the footer says whether that was too large.
		}
		row.Wrong = new(int64(wrong))
	}
	return row, c.cpuTime || timeMatchesBandwidth(row)
}

// timeMatchesBandwidth guards against taking pieces of different rows, wrongly joined, for one measurement.
// It allows for rounding, and for hypercube, whose bandwidth counts as little as half of its size.
func timeMatchesBandwidth(row result.Row) bool {
	if row.TimeUS < 1 || (row.AlgBW == 0 && row.BusBW == 0) {
		return true
	}
	implied := float64(row.Bytes) / row.TimeUS / 1e3
	return row.AlgBW >= implied*0.45-textResolution && row.AlgBW <= implied*1.6+textResolution
}

func isInteger(field string) bool {
	_, err := strconv.ParseInt(field, 10, 64)
	return err == nil
}

// isWord reports whether a field cannot be one of a placement's figures.
func isWord(field string) bool {
	_, err := strconv.ParseFloat(field, 64)
	return err != nil && field != notChecked
}
