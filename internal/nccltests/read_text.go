package nccltests

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// section is a part of a run's text. Any may be missing, but one that comes out of order starts another run.
type section int

// The sections, in the order that they are printed.
const (
	versionLine section = iota + 1
	startingLine
	settingsLine
	deviceLines
	headingLine
	rowLines
	footerLines
)

// repeats reports whether a run may have several lines of the section.
func (s section) repeats() bool { return s == deviceLines || s == rowLines || s == footerLines }

var (
	// versionPattern matches NCCL's version as nccl-tests prints it, and as NCCL itself does.
	versionPattern = regexp.MustCompile(`nccl-library=(\d+)|NCCL version (\d+)\.(\d+)\.(\d+)`)
	// devicePattern captures a rank's host and the name of its device.
	devicePattern  = regexp.MustCompile(`^Rank \d+ .*? on (\S+) device -?\d+ \[[^\]]*\] ?(.*)`)
	settingPattern = regexp.MustCompile(
		`(nThread|nGpus|minBytes|maxBytes|warmup iters:|agg iters:|iters:|validation:|graph:|unalign:) (\d+)`)
	programPattern = regexp.MustCompile(`\w+_perf`)
	// failurePattern matches a line that reports a failure, from the end of the host's name on.
	failurePattern = regexp.MustCompile(`(: Test (NCCL failure|CUDA failure|timeout)| pid \d+: Test failure).*`)
)

// textParser reads a log line by line.
type textParser struct {
	fileName    string
	runs        []*result.Report
	records     int
	hosts       map[string]bool // those that device lines have named
	lastProgram string          // the last program that the log mentioned since the current run began

	// These fields describe the current run.
	run        *parsedRun
	reached    section
	launchedAs string // the last program that the log mentioned before the run began
	columns    columns
	pending    []string // the fields of a row that is not yet whole
}

// ParseText returns the runs of nccl-tests in a log, which may hold other lines too, and may hold no run at all.
// The file's name can tell which collective ran, where the text does not.
func ParseText(text, fileName string) ([]*result.Report, error) {
	p := &textParser{fileName: fileName, hosts: map[string]bool{}}
	endsLine := func(c rune) bool { return c == '\n' || c == '\r' }
	for line := range strings.FieldsFuncSeq(text, endsLine) {
		p.readLine(line)
		if p.records > MaxRecords || len(p.runs) >= MaxRuns {
			return nil, ErrTooMany
		}
	}
	p.endRun()
	return p.runs, nil
}

func (p *textParser) readLine(raw string) {
	// A failure is looked for first, because the host's name before it looks like a launcher's prefix.
	if failure, found := findFailure(raw); found && p.run != nil {
		p.run.failure = cmp.Or(p.run.failure, failure)
		return
	}

	line := stripLauncher(raw)
	if before, _, found := strings.Cut(line, "NCCL version "); found {
		p.readVersion(line)
		line = stripNCCLLog(before, p.hosts)
	}
	line = stripNCCLLog(line, p.hosts)

	row, comment, _ := strings.Cut(line, "#")
	p.readRow(strings.Fields(row))
	if comment != "" {
		p.readComment(strings.Join(strings.Fields(comment), " "))
	}
	if strings.Contains(row, "_perf") {
		p.lastProgram = cmp.Or(programPattern.FindString(row), p.lastProgram)
	}
}

// findFailure returns the failure that a line reports, starting with the host's name.
func findFailure(line string) (failure string, found bool) {
	if !strings.Contains(line, "Test ") { // This is much faster than the pattern, and rules out nearly every line.
		return "", false
	}
	match := failurePattern.FindStringIndex(line)
	if match == nil {
		return "", false
	}

	start := strings.LastIndexAny(line[:match[0]], " :]") + 1
	end := min(match[1], match[0]+longestLine)
	return line[start:end], true
}

// enter records that a line of a section has come, and starts a new run if the line cannot belong to the current one.
func (p *textParser) enter(s section) {
	inOrder := s > p.reached || (s == p.reached && s.repeats())
	if p.run == nil || !inOrder {
		p.endRun()
		p.run = newParsedRun()
		p.columns = columns{}
		p.launchedAs = p.lastProgram
		p.lastProgram = ""
	}
	p.reached = s
}

func (p *textParser) endRun() {
	if p.run == nil {
		return
	}
	p.dropPendingRow()
	p.runs = append(p.runs, p.run.finish(p.launchedAs, p.fileName))
	p.run = nil
}

// readComment reads what follows the # of a line. Its words are separated by single spaces.
func (p *textParser) readComment(text string) {
	_, value, _ := strings.Cut(text, ": ")
	switch {
	case strings.HasPrefix(text, "nccl-tests version"):
		p.enter(versionLine)
		p.readVersion(text)
	case strings.HasPrefix(text, "ncclrun version "):
		p.enter(versionLine)
		p.readVersion(text)
		p.run.Version, _, _ = strings.Cut(strings.TrimPrefix(text, "ncclrun version "), " ")
	case strings.HasPrefix(text, "Collective test starting"):
		p.enter(startingLine)
		p.run.program = value
	case strings.HasPrefix(text, "nThread "):
		p.enter(settingsLine)
		p.run.Settings = parseSettings(text)
	case strings.HasPrefix(text, "Rank "):
		p.readDevice(text)
	case strings.HasPrefix(text, "size count type"):
		p.enter(headingLine)
		p.columns = parseColumns(text)
	case strings.HasPrefix(text, "Out of bounds values") && p.run != nil:
		p.enter(footerLines)
		p.run.concluded = true
		count, _, _ := strings.Cut(value, " ")
		p.run.failedChecks, _ = strconv.Atoi(count) // If the count is garbled, the rows still show wrong data.
	}
}

func (p *textParser) readDevice(text string) {
	match := devicePattern.FindStringSubmatch(text)
	if match == nil {
		return
	}
	host, deviceName := match[1], match[2]
	p.enter(deviceLines)
	p.run.addRank(host, deviceName)
	p.hosts[host] = true
	p.records++
}

func (p *textParser) readVersion(text string) {
	match := versionPattern.FindStringSubmatch(text)
	if match == nil || p.run == nil {
		return
	}
	if code := match[1]; code != "" {
		p.run.setNCCLVersion(atoi(code))
		return
	}
	major, minor, patch := atoi(match[2]), atoi(match[3]), atoi(match[4])
	p.run.setNCCLVersion(major*10000 + minor*100 + patch)
}

func parseSettings(text string) *result.Settings {
	values := map[string]int{"agg iters:": 1} // Older releases do not print this one.
	for _, match := range settingPattern.FindAllStringSubmatch(text, -1) {
		values[match[1]] = atoi(match[2])
	}

	return &result.Settings{
		Sweep:   plan.Sweep{Min: int64(values["minBytes"]), Max: int64(values["maxBytes"])},
		Devices: plan.Devices{Threads: values["nThread"], PerThread: values["nGpus"]},
		Timing: plan.Timing{
			Iters:         values["iters:"],
			Warmup:        values["warmup iters:"],
			Aggregate:     values["agg iters:"],
			Checks:        values["validation:"],
			GraphLaunches: values["graph:"],
			Unalign:       values["unalign:"],
		},
	}
}

// atoi converts text that is already known to be an integer.
func atoi(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}
