package nccltests

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/element"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// A row is found by its shape alone. It has a head, of size, count, type, operator and root, and then the figures of
// one or two placements. nccl-tests prints those pieces one by one, so any text may stand before, between and after.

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

// typeAliases has the names that the first releases and rccl-tests give to some types.
var typeAliases = map[string]string{
	"char": "int8", "int": "int32", "bf16": "bfloat16", "fp8_e4m3": "f8e4m3", "fp8_e5m2": "f8e5m2",
}

// These patterns match the start of a field, since the text of another process may be glued to its end.
var (
	typePattern = func() *regexp.Regexp {
		names := slices.AppendSeq(slices.Collect(maps.Keys(typeSizes)), maps.Keys(typeAliases))
		pattern := regexp.MustCompile(`^(` + strings.Join(names, "|") + `)`)
		pattern.Longest()
		return pattern
	}()
	opPattern   = regexp.MustCompile(`^(sum|prod|max|min|avg|mulsum|none|[a-z]+$)`)
	rootPattern = regexp.MustCompile(`^(-1|0|[1-9]\d*)`)
	// checkPattern captures a largest error and the mark of rccl-tests for one that is too large, or a count.
	// No figure of this column has a leading zero, or a fraction without an exponent, which the last group catches.
	checkPattern = regexp.MustCompile(
		`^(?:N/A|(\de-\d\d|\de\+0[0-5]|-?inf|-?nan)(\*?)|(\d(?:\.\d+)?e\+\d\d|0|[1-9]\d*)(\*?)(\.\d)?)`)
)

// layout says what a table's columns hold.
type layout struct {
	known        bool // the table's heading was seen
	single       bool // a row has one placement
	inPlace      bool // that placement is the one in place
	milliseconds bool // before 2019
	maxError     bool // before August 2022, the largest error stood in place of the count of wrong elements
	cpuTime      bool // -C
	// Before 2022, each program had only the columns that it needed.
	noOpColumn, noRootColumn bool
}

// parseLayout reads a table's heading, and the line above it, which names the placements and may be missing.
func parseLayout(heading, placements string) layout {
	has := func(name string) bool { return strings.Contains(heading, " "+name) }
	l := layout{
		known:        true,
		single:       strings.Count(heading, "algbw") == 1,
		milliseconds: strings.HasPrefix(heading, "bytes"),
		maxError:     !has("#wrong") && (has("error") || has("res")),
		cpuTime:      has("cputime"),
		noOpColumn:   !has("redop") && !has("op"),
		noRootColumn: !has("root"),
	}
	// Where nothing says which, a single placement is that of broadcast before 2019, or of rccl-tests with -O 0.
	l.inPlace = l.single && !l.milliseconds && !strings.Contains(placements, "out-of-place")
	return l
}

func (l layout) placements() int {
	if l.single {
		return 1
	}
	return 2
}

// head is the start of a row, which says what was run.
type head struct {
	result.Row
	start, end int // the fields that it spans
	hasRoot    bool
}

// isWhole reports whether a head has all that the table's heading promises, and a size that can hold its count.
// A buffer that fills up can cut a line anywhere.
func (l layout) isWhole(h head) bool {
	lacksRoot := l.known && !l.noRootColumn && !h.hasRoot
	return !lacksRoot && h.Count <= h.Bytes/int64(typeSizes[h.Type])
}

// findHead returns the first head of a row in fields, from the field at index from on.
func findHead(fields []string, from int, hosts map[string]bool) (h head, found bool) {
	for i := from; i+2 < len(fields); i++ {
		size := trailingFigure(fields[i], "")
		if size == "" || !isDigits(fields[i+1]) || isDigit(fields[i+2][0]) {
			continue
		}
		name := typePattern.FindString(fields[i+2])
		// A word such as "interfaces" is no type, unless it runs into a message of NCCL's log.
		glued := fields[i+2][len(name):]
		if name == "" || (glued != "" && isWordByte(glued[0]) && !strings.Contains(glued, ":")) {
			continue
		}

		h = head{start: i, end: i + 3}
		h.Row = result.Row{Bytes: int64(atoi(size)), Count: int64(atoi(fields[i+1])), Root: result.NoRoot}
		h.Type = cmp.Or(typeAliases[name], name)
		if glued == "" {
			h.readOpAndRoot(fields, hosts)
		}
		return h, true
	}
	return head{}, false
}

// readOpAndRoot reads the two columns that some releases print only for some programs.
func (h *head) readOpAndRoot(fields []string, hosts map[string]bool) {
	if h.end < len(fields) {
		h.Op = opPattern.FindString(fields[h.end])
	}
	if h.Op != "" {
		h.end++
		if fields[h.end-1] != h.Op {
			return
		}
	}

	if _, isTime := parseFigures(fields[h.end:]); isTime || h.end == len(fields) {
		return
	}
	field := stripHost(fields[h.end], hosts)
	if root := rootPattern.FindString(field); root != "" && !strings.HasPrefix(field[len(root):], ".") {
		h.Root = atoi(root)
		h.hasRoot = true
		h.end++
	}
}

// figures are the fields of one placement.
type figures struct {
	time         string
	algBW, busBW float64
	wrong        *int64
	maxError     bool // the last field has the form of a largest error
	marked       bool // rccl-tests marked it as too large
}

// parseFigures reads the placement that fields start with, if they have the shape of one.
func parseFigures(fields []string) (f figures, found bool) {
	if len(fields) < placementFields || !isFigure(fields[1]) || !isFigure(fields[2]) {
		return f, false
	}
	f.time = trailingFigure(fields[0], ".e+")
	check := checkPattern.FindStringSubmatch(fields[3])
	if !isFigure(f.time) || check == nil || check[5] != "" {
		return f, false
	}

	f.algBW = atof(fields[1])
	f.busBW = atof(fields[2])
	f.maxError = check[1] != ""
	f.marked = check[2] != "" || check[4] != ""
	if check[0] != notChecked {
		f.wrong = new(int64(min(atof(check[3]), largestFigure)))
	}
	return f, true
}

// startsDistinctFigures reports whether fields start with a placement that could hardly be other numbers.
func startsDistinctFigures(fields []string) bool {
	if len(fields) < placementFields || !isMeasured(fields[1]) || !isMeasured(fields[2]) {
		return false
	}
	f, found := parseFigures(fields)
	return found && isMeasured(f.time)
}

// isMeasured reports whether a number is written as times and bandwidths are, with decimals unless it is too wide.
func isMeasured(figure string) bool { return len(figure) >= 5 || strings.Contains(figure, ".") }

// inMilliseconds reports whether the time has three decimals, which no release gives to microseconds.
func (f figures) inMilliseconds() bool {
	_, decimals, _ := strings.Cut(f.time, ".")
	return len(decimals) == 3
}

// skipPerIter returns the fields after those that -I adds to a placement, if fields start with such.
// The last of them has decimals, unlike the last of a placement.
func skipPerIter(fields []string) []string {
	if len(fields) < perIterFields || slices.ContainsFunc(fields[:perIterFields], isNoFigure) {
		return fields
	}
	if _, isPlacement := parseFigures(fields); isPlacement {
		return fields
	}
	return fields[perIterFields:]
}

// measure returns row with the figures, and reports whether they can belong to it.
func (l layout) measure(row result.Row, f figures) (result.Row, bool) {
	row.AlgBW = f.algBW
	row.BusBW = f.busBW
	row.Wrong = f.wrong
	if row.Wrong != nil && l.maxError {
		row.Wrong = new(int64) // Only the footer says whether the largest error was too large.
	}

	if l.milliseconds {
		row.TimeUS = atof(f.time + "e3")
		return row, timeMatchesBandwidth(row, 0.5)
	}
	row.TimeUS = atof(f.time)
	return row, l.cpuTime || timeMatchesBandwidth(row, 0.005)
}

// timeMatchesBandwidth guards against taking pieces of different rows, wrongly joined, for one measurement.
// It allows for rounding, and for the programs whose bandwidth counts as little as half of their size.
func timeMatchesBandwidth(row result.Row, roundingUS float64) bool {
	if row.Bytes == 0 || (row.AlgBW == 0 && row.BusBW == 0) {
		return true
	}
	least := float64(row.Bytes) / (row.TimeUS + roundingUS) / 1e3
	most := float64(row.Bytes) / max(row.TimeUS-roundingUS, 0) / 1e3
	return row.AlgBW >= least*0.45-textResolution && row.AlgBW <= most*1.6+textResolution
}

// trailingFigure returns the number that ends a field, made of digits and the other bytes given.
// What stands before it is the end of a prefix.
func trailingFigure(field, others string) string {
	start := len(field)
	for start > 0 && (isDigit(field[start-1]) || strings.IndexByte(others, field[start-1]) >= 0) {
		start--
	}
	return strings.TrimLeft(field[start:], others)
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isWordByte(c byte) bool { return isDigit(c) || c == '_' || ('a' <= c && c <= 'z') }

func isDigits(field string) bool { return isDigit(field[0]) && trailingFigure(field, "") == field }

// isFigure reports whether a field is a number with no sign.
func isFigure(field string) bool {
	if field == "" || trailingFigure(field, ".e+") != field {
		return false
	}
	_, err := strconv.ParseFloat(field, 64)
	return err == nil
}

func isNoFigure(field string) bool { return !isFigure(field) }

// atoi converts text that is already known to be an integer, or empty.
func atoi(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

// atof converts text that is already known to be a number, or empty.
func atof(text string) float64 {
	x, _ := strconv.ParseFloat(text, 64)
	return x
}
