package benchmark

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/rs/zerolog"
	"golang.org/x/sys/unix"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/internal/format/outfile"
	"github.com/ncclrun/ncclrun/internal/format/table"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/nccltests"
)

// Printer shows a benchmark as it runs: as ncclrun's table or, in a drop-in run, as nccl-tests does.
type Printer struct {
	stdout io.Writer
	log    zerolog.Logger
	dropIn bool
	table  *table.Table
	// nccltests gets every row in both layouts. Beside the table it prints nothing, but it still keeps the figures
	// for -J and NCCL_TESTS_MIN_BW.
	nccltests nccltests.Writer
}

// NewPrinter makes a printer that writes ncclrun's table.
func NewPrinter(stdout io.Writer, t *table.Table) *Printer {
	return &Printer{stdout: stdout, log: zerolog.Nop(), table: t, nccltests: nccltests.Writer{Out: io.Discard}}
}

// UseDropIn switches the printer, and the job's errors and closing lines, to the layout of nccl-tests.
// It comes before the flags are parsed, so that bad usage is reported in that layout too.
func (p *Printer) UseDropIn(config *job.Config, rewording nccltests.Rewording) {
	p.dropIn = true
	p.nccltests.Out = p.stdout
	p.nccltests.Rewording = rewording
	config.Announce = p.nccltests.Announce
	config.Conclude = func(report *result.Report) error {
		for _, finding := range report.Findings {
			if finding.Kind == slowGroup || finding.Kind == result.NothingMoved {
				p.log.Warn().Msg(finding.Message)
			}
		}
		return p.nccltests.Conclude(report)
	}
}

// configure tells both layouts what is run, and which columns are wanted.
func (p *Printer) configure(benchmark plan.Plan, options Options) {
	p.table.CPUTime = options.CPUTime
	p.table.Timestamps = options.Timestamps

	w := &p.nccltests
	w.CPUTime = options.CPUTime
	w.Timestamps = options.Timestamps
	w.Plan = benchmark
	w.Variables = options.Variables
	w.Program = cmp.Or(options.Program, nccltests.Program(benchmark.Collectives[0]))
	w.Args = options.Args
	w.LastError = collectives.LastWarning
}

// ChooseJSONPath gives the path for the JSON of nccl-tests, which is empty if there is to be none.
func (p *Printer) ChooseJSONPath(wanted string) string {
	w := &p.nccltests
	switch {
	case wanted == "":
	case p.dropIn && unix.Access(filepath.Dir(wanted), unix.W_OK) != nil:
		// nccl-tests runs on without the file.
		w.JSONNotice = fmt.Sprintf("skipping json output; %s not accessible", wanted)
	default:
		w.JSONPath = UnusedPath(wanted)
	}
	return w.JSONPath
}

// UnusedPath gives the first of path, path.0, path.1 and so on that is free, or is a stream.
func UnusedPath(path string) string {
	candidate := path
	for n := 0; ; n++ {
		if _, err := os.Stat(candidate); err != nil || outfile.IsStream(candidate) {
			return candidate
		}
		candidate = fmt.Sprintf("%s.%d", path, n)
	}
}

// WriteJSON writes the JSON of nccl-tests, however far the run got. Bad usage leaves no file, as there: -J replaces
// none, so one that was left would send the corrected run's results to another name.
func (p *Printer) WriteJSON(out io.Writer, report *result.Report) error {
	if report.ExitCode == int(exit.Usage) {
		return job.ErrNothingToWrite
	}
	return p.nccltests.WriteJSON(out, report)
}

// Begin prints all that comes before the first row.
func (p *Printer) Begin(report *result.Report, capacity int64) {
	p.nccltests.Begin(report, capacity)
	if !p.dropIn {
		p.table.Begin(report, capacity)
		return
	}

	// The layout of nccl-tests has no place for these.
	for _, finding := range report.Findings {
		p.log.Warn().Msg(finding.Message)
	}
	for _, note := range report.Notes {
		p.log.Warn().Msg(note)
	}
}

// Print shows the measurement of one size and placement.
func (p *Printer) Print(m result.Measurement) {
	p.nccltests.Print(m)
	if !p.dropIn {
		nccltests.WriteTraffic(p.stdout, p.nccltests.Variables, m)
		p.table.Print(m)
	}
}
