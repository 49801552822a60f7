package nccltests

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// The parts of a run's output, in order. Any may be missing. One that comes out of order starts another run.
type part int

const (
	nothing part = iota
	versionLine
	startingLine
	settingsLine
	deviceLines
	columnLine
	rowLines
	footer
)

var (
	libraryVersion = regexp.MustCompile(`nccl-library=(\d+)|NCCL version (\d+)\.(\d+)\.(\d+)`)
	deviceLine     = regexp.MustCompile(`^Rank \d+ .*? on (\S+) device -?\d+ \[[^\]]*\] ?(.*)`)
	setting        = regexp.MustCompile(`(nThread|nGpus|minBytes|maxBytes|warmup iters:|agg iters:|iters:|validation:|graph:|unalign:) (\d+)`)
	programName    = regexp.MustCompile(`\w+_perf`)
)

type textReader struct {
	name    string
	runs    []*result.Report
	records int

	run     *peerRun
	reached part
	hosts   map[string]bool
	columns columns
	pending []string // the fields of a row that is not yet whole
	// command is the last program that the log named outside a run, and launched the one that it named before this run.
	command, launched string
}

func ParseText(text, name string) ([]*result.Report, error) {
	r := &textReader{name: name, hosts: map[string]bool{}}
	for line := range strings.FieldsFuncSeq(text, func(c rune) bool { return c == '\n' || c == '\r' }) {
		r.read(line)
		if r.records > MaxRecords || len(r.runs) >= MaxRuns {
			return nil, ErrTooMany
		}
	}
	r.endRun()
	return r.runs, nil
}

func (r *textReader) read(raw string) {
	if strings.Contains(raw, "Test ") && r.run != nil {
		if at := failure.FindStringIndex(raw); at != nil {
			host := raw[strings.LastIndexAny(raw[:at[0]], " :]")+1 : at[0]]
			r.run.failure = cmp.Or(r.run.failure, host+raw[at[0]:min(at[1], at[0]+longestLine)])
			return
		}
	}
	line := undecorate(raw)
	if before, _, found := strings.Cut(line, "NCCL version "); found {
		r.readVersion(line)
		line = withoutLog(before, r.hosts)
	}
	row, comment, _ := strings.Cut(withoutLog(line, r.hosts), "#")
	r.readRow(strings.Fields(row))
	if comment != "" {
		r.readComment(strings.Join(strings.Fields(comment), " "))
	}
	if strings.Contains(row, "_perf") {
		r.command = cmp.Or(programName.FindString(row), r.command)
	}
}

// enter notes that a part of the output has come.
func (r *textReader) enter(p part) {
	if repeats := p == deviceLines || p >= rowLines; r.run == nil || p < r.reached || p == r.reached && !repeats {
		r.endRun()
		r.run, r.columns, r.launched, r.command = newPeerRun(), columns{}, r.command, ""
	}
	r.reached = p
}

func (r *textReader) endRun() {
	if r.run != nil {
		r.dropPending()
		r.runs, r.run = append(r.runs, r.run.finish(r.launched, r.name)), nil
	}
}

func (r *textReader) readComment(text string) {
	_, value, _ := strings.Cut(text, ": ")
	ownVersion, isOwn := strings.CutPrefix(text, "ncclrun version ")
	switch {
	case strings.HasPrefix(text, "nccl-tests version"), isOwn:
		r.enter(versionLine)
		r.readVersion(text)
		if isOwn {
			r.run.Version, _, _ = strings.Cut(ownVersion, " ")
		}
	case strings.HasPrefix(text, "Collective test starting"):
		r.enter(startingLine)
		r.run.program = value
	case strings.HasPrefix(text, "nThread "):
		r.enter(settingsLine)
		r.run.Settings = readSettings(text)
	case strings.HasPrefix(text, "Rank "):
		if device := deviceLine.FindStringSubmatch(text); device != nil {
			r.enter(deviceLines)
			r.run.addRank(device[1], device[2])
			r.hosts[device[1]] = true
			r.records++
		}
	case strings.HasPrefix(text, "size count type"):
		r.enter(columnLine)
		r.columns = readColumns(text)
	case strings.HasPrefix(text, "Out of bounds values") && r.run != nil:
		r.enter(footer)
		count, _, _ := strings.Cut(value, " ")
		r.run.concluded = true
		r.run.failedChecks, _ = strconv.Atoi(count) // the rows show wrong data too
	}
}

func (r *textReader) readVersion(text string) {
	found := libraryVersion.FindStringSubmatch(text)
	if found == nil || r.run == nil {
		return
	}
	var n [5]int
	for i := range n {
		n[i], _ = strconv.Atoi(found[i]) // 0 for the form that did not match
	}
	r.run.setNCCL(n[1] + n[2]*10000 + n[3]*100 + n[4])
}

func readSettings(text string) *result.Settings {
	n := map[string]int{"agg iters:": 1}
	for _, found := range setting.FindAllStringSubmatch(text, -1) {
		n[found[1]], _ = strconv.Atoi(found[2]) // digits alone
	}
	return &result.Settings{
		Sweep: plan.Sweep{Min: int64(n["minBytes"]), Max: int64(n["maxBytes"])},
		Timing: plan.Timing{Iters: n["iters:"], Warmup: n["warmup iters:"], Aggregate: n["agg iters:"],
			Checks: n["validation:"], GraphLaunches: n["graph:"], Unalign: n["unalign:"]},
		Devices: plan.Devices{Threads: n["nThread"], PerThread: n["nGpus"]},
	}
}
