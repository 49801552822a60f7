package nccltests

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// textParser reads a log line by line.
type textParser struct {
	runs        []*textRun
	runsByLabel map[string][]*textRun
	hosts       map[string]bool // those that device lines have named
	lines       int
	records     int

	lastMention    string // the last line that mentioned a program since the latest run began
	placementNames string // the line that names the placements, until the heading under it has been read
}

// ParseText returns the runs of nccl-tests or rccl-tests in a log, which may hold other lines too, or no run at all.
// The file's name can tell which collective ran, where the text does not.
func ParseText(text, fileName string) ([]*result.Report, error) {
	p := &textParser{runsByLabel: map[string][]*textRun{}, hosts: map[string]bool{}}
	var fields []string
	for line := range cleanLines(text) {
		fields = slices.AppendSeq(fields[:0], strings.FieldsSeq(line))
		p.readLine(line, fields)
		if p.records > MaxRecords || len(p.runs) > MaxRuns {
			return nil, ErrTooMany
		}
	}
	reportOverlaps(p.runs)

	var reports []*result.Report
	for _, run := range p.runs {
		run.endRow()
		reports = append(reports, run.finish(run.launchedAs, fileName))
		p.records += len(run.Ranks) - len(run.listed)
		if p.records > MaxRecords {
			return nil, ErrTooMany
		}
	}
	return reports, nil
}

// marker is a kind of line that is found by its words, wherever in a line they stand.
type marker struct {
	keyword string // It is much faster to look for than the pattern, and rules out nearly every line.
	pattern *regexp.Regexp
	read    func(p *textParser, label string, match []string)
}

// markers are matched against a line whose words are separated by single spaces.
// Those that take the rest of the line stop at a double quote, which ends a collector's string.
var markers = []marker{
	{
		"ccl-library",
		regexp.MustCompile(`([nr]ccl-tests|ncclrun) version (\S+) .*ccl-library=(\d+)`),
		(*textParser).readVersion,
	},
	{"starting:", regexp.MustCompile(`Collective test starting: ?([\w./-]*)`), (*textParser).readStart},
	{"concluded:", regexp.MustCompile(`Collective test concluded: ?([\w./-]*)`), (*textParser).readEnd},
	{"nThread", regexp.MustCompile(`nThreads?:? \d+ nGpus.*`), (*textParser).readSettings},
	{
		"device",
		regexp.MustCompile(`Rank (\d{1,6}) (?:Group (\d+) )?(?:Pid \d+ )?on (\S+) device -?\d+ \[[^\]]*\] ?([^"]*)`),
		(*textParser).readDevice,
	},
	{"-place", regexp.MustCompile(`(out-of|in)-place.*`), (*textParser).readPlacementNames},
	{"algbw", regexp.MustCompile(`(size count|bytes N) type .*algbw busbw.*`), (*textParser).readHeading},
	{"bounds", regexp.MustCompile(`Out of bounds values ?: ?(\d*) ?(FAILED)?`), (*textParser).readChecks},
	{"Avg", regexp.MustCompile(`Avg bus bandwidth ?: ?(\S*) ?(FAILED)?`), (*textParser).readAverage},
	{"CCL version", regexp.MustCompile(`[NR]CCL version (?:: )?(\d+)\.(\d+)\.(\d+)`), (*textParser).readLibrary},
	{"# error:", regexp.MustCompile(`# error: ([^"]+)`), (*textParser).readLastError},
	{"Test", regexp.MustCompile(testFailures), (*textParser).readFailure},
	// Before 2019, a failure had no host.
	{"failure", regexp.MustCompile(`(Cuda|NCCL) failure \S+:\d+ '[^"]*`), (*textParser).readFailure},
	// A process that is killed prints nothing itself.
	{" process", regexp.MustCompile(openMPIFailures), (*textParser).readLauncherFailure},
	{"BAD TERM", regexp.MustCompile(`BAD TERMINATION OF [A-Z ]+`), (*textParser).readLauncherFailure},
	{"CANCELLED", regexp.MustCompile(`(STEP|JOB) \S+ ON \S+ CANCELLED AT [^"*]*`), (*textParser).readLauncherFailure},
	{"srun:", regexp.MustCompile(`srun: error: \S+ tasks? [\d,-]+: [^"]*`), (*textParser).readLauncherFailure},
}

const (
	testFailures = `[\w.-]*( pid \d+)?: Test (((NCCL|CUDA|HIP) )?failure|timeout)[^"]*`
	// Open MPI breaks these lines at different places, so only their first words are sure.
	openMPIFailures = `\w+ (noticed that|has exited due to) process rank \d+[^"]*|` +
		`\w+ detected that one or more processes exited with non-zero status`
)

var settingPattern = regexp.MustCompile(
	`(nThread|nGpus|minBytes|maxBytes|warmup ?[iI]ters|agg iters|iters|validation|graph|unalign)s?:? (\d+)`)

func (p *textParser) readLine(line string, fields []string) {
	p.lines++
	// The last line of a run says nothing of the next.
	if strings.Contains(line, "_perf") && !strings.Contains(line, "Collective test") {
		p.lastMention = line
	}
	p.readRows(fields)

	var words string
	for _, m := range markers {
		if !strings.Contains(line, m.keyword) {
			continue
		}
		if words == "" {
			words = strings.Join(fields, " ")
		}
		if match := m.pattern.FindStringSubmatch(words); match != nil {
			prefix, _, _ := strings.Cut(words, match[0])
			m.read(p, labelOf(prefix), match)
		}
	}
}

func (p *textParser) readVersion(label string, match []string) {
	run := p.runFor(tableLine{section: versionLine, label: label})
	run.setNCCLVersion(atoi(match[3]))
	if match[1] == "ncclrun" {
		run.Version = match[2]
	}
}

func (p *textParser) readStart(label string, match []string) {
	p.runFor(tableLine{section: startingLine, label: label}).program = match[1]
}

func (p *textParser) readEnd(label string, match []string) {
	if len(p.runs) == 0 {
		return
	}
	if run := p.latestRun(label); run.concluded {
		run.program = cmp.Or(run.program, match[1])
	}
}

func (p *textParser) readSettings(label string, match []string) {
	values := map[string]int{"aggiters": 1} // Older releases do not print this one.
	for _, setting := range settingPattern.FindAllStringSubmatch(match[0], -1) {
		values[strings.ToLower(strings.ReplaceAll(setting[1], " ", ""))] = atoi(setting[2])
	}

	run := p.runFor(tableLine{section: settingsLine, label: label})
	_, hasUnalign := values["unalign"]
	run.predatesAllToAllV = !hasUnalign
	run.Settings = &result.Settings{
		Sweep:   plan.Sweep{Min: int64(values["minbytes"]), Max: int64(values["maxbytes"])},
		Devices: plan.Devices{Threads: values["nthread"], PerThread: values["ngpus"]},
		Timing: plan.Timing{
			Iters:         values["iters"],
			Warmup:        values["warmupiters"],
			Aggregate:     values["aggiters"],
			Checks:        values["validation"],
			GraphLaunches: values["graph"],
			Unalign:       values["unalign"],
		},
	}
}

func (p *textParser) readDevice(label string, match []string) {
	rank, host := atoi(match[1]), match[3]
	run := p.runFor(tableLine{section: deviceLines, label: label, rank: rank})
	run.listed[rank] = true
	run.addRank(rank, atoi(match[2]), host, strings.TrimSpace(match[4]))
	p.hosts[host] = true
}

func (p *textParser) readPlacementNames(_ string, match []string) { p.placementNames = match[0] }

func (p *textParser) readHeading(label string, match []string) {
	columns := parseLayout(match[0], p.placementNames)
	p.runFor(tableLine{section: headingLine, label: label}).layout = columns
}

// footerRun returns the run that a line of a footer closes, or nil if there is none and the line shows no failure.
func (p *textParser) footerRun(line tableLine, failed bool) *textRun {
	run := p.existingRunFor(line)
	if run == nil {
		if !failed {
			return nil
		}
		run = p.startRun()
	}
	p.enter(run, line)
	run.endRow()
	return run
}

func (p *textParser) readChecks(label string, match []string) {
	failed := atoi(match[1]) > 0 || match[2] != ""
	run := p.footerRun(tableLine{section: checksLine, label: label}, failed)
	switch {
	case run != nil:
		run.concluded = true
		if failed {
			run.failedChecks++
		}
	case len(p.runs) > 0:
		p.latestRun(label).Note("the closing lines of another run follow it, but not that run's table")
	}
}

func (p *textParser) readAverage(label string, match []string) {
	failed := match[2] != ""
	if run := p.footerRun(tableLine{section: averageLine, label: label}, failed); run != nil {
		run.belowMinimum = failed
	}
}

func (p *textParser) readLibrary(_ string, match []string) {
	if len(p.runs) == 0 {
		return
	}
	if run := p.runs[len(p.runs)-1]; !run.concluded {
		run.setNCCLVersion(atoi(match[1])*10000 + atoi(match[2])*100 + atoi(match[3]))
	}
}

func (p *textParser) readLastError(label string, match []string) {
	if len(p.runs) == 0 {
		return
	}
	if run := p.latestRun(label); run.concluded {
		run.lastError = cmp.Or(run.lastError, match[1])
	}
}

func (p *textParser) readFailure(label string, match []string) {
	run := p.latestRun(strings.TrimRight(label, ". "))
	run.failure = cmp.Or(run.failure, match[0])
}

func (p *textParser) readLauncherFailure(label string, match []string) {
	if len(p.runs) > 0 {
		p.readFailure(label, match)
	}
}
