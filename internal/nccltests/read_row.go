package nccltests

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/element"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// widths gives the size of each element type, by name.
var widths = func() map[string]int {
	widths := map[string]int{}
	for _, t := range element.Types() {
		widths[t.String()] = t.Size()
	}
	return widths
}()

// columns is how a table differs from today's plain one.
type columns struct {
	noRoot   bool // before 2022, each program had only the columns that it needed,
	maxError bool // and showed the largest error instead of a count
	cpuTime  bool
	perIter  bool
}

func readColumns(header string) columns {
	has := func(name string) bool { return slices.Contains(strings.Fields(header), name) }
	return columns{noRoot: !has("root"), maxError: has("error"), cpuTime: has("cputime"), perIter: has("i_min")}
}

// readRow takes the start of a row or more of one, since nccl-tests prints a row in pieces and log lines fall between them.
func (r *textReader) readRow(fields []string) {
	switch {
	case len(fields) >= 3 && isInteger(fields[0]) && isInteger(fields[1]) && widths[fields[2]] > 0:
		r.enter(rowLines)
		r.dropPending()
		r.pending = fields
	case r.pending != nil && len(fields) >= 4 && !slices.ContainsFunc(fields[:4], isWord):
		r.pending = append(r.pending, fields...)
	default:
		return
	}
	row, figures := r.columns.split(r.pending)
	stride := 4
	if r.columns.perIter || len(figures) >= 16 {
		stride = 8
	}
	if len(figures) < stride+4 {
		return
	}
	outOfPlace, ok := r.columns.placement(row, figures)
	row.InPlace = true
	if inPlace, alsoOK := r.columns.placement(row, figures[stride:]); ok && alsoOK {
		r.addRow(outOfPlace)
		r.addRow(inPlace)
		r.pending = nil
	}
	r.dropPending()
}

func (r *textReader) addRow(row result.Row) {
	if r.records++; r.columns.cpuTime {
		r.run.addWithoutTime(row, 0.01)
	} else {
		r.run.add(row)
	}
}

func (r *textReader) dropPending() {
	if r.pending != nil {
		r.run.unreadable++
		r.pending = nil
	}
}

// split reads what a row says was run, and gives the fields after that.
func (c columns) split(fields []string) (row result.Row, figures []string) {
	row = result.Row{Type: fields[2], Root: result.NoRoot}
	row.Bytes, _ = strconv.ParseInt(fields[0], 10, 64) // both were seen to be integers
	row.Count, _ = strconv.ParseInt(fields[1], 10, 64)
	figures = fields[3:]
	if len(figures) > 0 && isWord(figures[0]) {
		row.Op, figures = figures[0], figures[1:]
	}
	if len(figures) > 0 && !c.noRoot && isInteger(figures[0]) {
		row.Root, _ = strconv.Atoi(figures[0])
		figures = figures[1:]
	}
	return row, figures
}

// placement reads time, algbw, busbw and the count of wrong elements.
func (c columns) placement(row result.Row, fields []string) (result.Row, bool) {
	var wrong float64
	for i, figure := range []*float64{&row.TimeUS, &row.AlgBW, &row.BusBW, &wrong} {
		var err error
		if *figure, err = strconv.ParseFloat(fields[i], 64); err != nil && (figure != &wrong || fields[i] != "N/A") {
			return row, false
		}
	}
	switch {
	case fields[3] == "N/A":
	case c.maxError || wrong != math.Trunc(wrong):
		row.Wrong = new(int64) // whether the error was too large, only the footer says
	default:
		row.Wrong = new(int64(wrong))
	}
	return row, c.cpuTime || agrees(row)
}

// agrees holds a row's time to its bandwidth, so that pieces wrongly joined are never taken for a measurement.
// It allows for rounding, and for hypercube, which counts as little as half of its size.
func agrees(row result.Row) bool {
	implied := float64(row.Bytes) / row.TimeUS / 1e3
	return row.TimeUS < 1 || row.AlgBW <= implied*1.6+0.01 && row.AlgBW >= implied*0.45-0.01 || row.BusBW == 0 && row.AlgBW == 0
}

func isInteger(field string) bool {
	_, err := strconv.ParseInt(field, 10, 64)
	return err == nil
}

func isWord(field string) bool {
	_, err := strconv.ParseFloat(field, 64)
	return err != nil && field != "N/A"
}
