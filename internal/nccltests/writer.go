// Package nccltests writes a benchmark in the text and JSON layouts of nccl-tests, which scripts match byte for byte.
package nccltests

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/ncclrun/ncclrun/hosthash"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// layoutVersion is the release of nccl-tests whose layout this is.
const layoutVersion = "2.19.6"

// Writer prints as the run goes, and keeps what its JSON needs.
type Writer struct {
	Out       io.Writer
	Plan      plan.Plan
	Variables Variables
	// Program is the name in the first and last lines, and Args the whole command line.
	Program             string
	Args                []string
	CPUTime, Timestamps bool
	// JSONPath is where WriteJSON's output will go, and JSONNotice says why there will be none.
	JSONPath, JSONNotice string
	// LastError gives what NCCL last warned of.
	LastError func() string

	begun         bool
	outOfPlace    result.Measurement
	kept          [][2]result.Measurement
	busSum        float64
	placements    int
	failedThreads int
	err           error
}

func (w *Writer) write(compose func(text *bytes.Buffer)) {
	var text bytes.Buffer
	compose(&text)
	_, err := text.WriteTo(w.Out)
	w.err = cmp.Or(w.err, err)
}

var blockingLines = map[plan.Blocking]string{
	plan.WaitAndBarrierEachOp:   "wait and barrier after each inner iteration (-m)",
	plan.WaitEachOp:             "wait after each inner iteration (-m), no barrier",
	plan.WaitAndBarrierEachIter: "wait and barrier after each outer iteration (-n); time excludes barrier",
}

// Begin prints all that comes before the first row.
func (w *Writer) Begin(report *result.Report, capacity int64) {
	w.begun = true
	w.write(func(text *bytes.Buffer) {
		if w.JSONPath != "" {
			fmt.Fprintf(text, "# Writing JSON output to %s\n", w.JSONPath)
		} else if w.JSONNotice != "" {
			fmt.Fprintf(text, "# %s\n", w.JSONNotice)
		}
		fmt.Fprintf(text, "# ncclrun version %s (nccl-tests %s layout) nccl-library=%d backend=%s", report.Version, layoutVersion, report.Software.NCCLCode, report.Backend)
		if report.SharedGPU {
			text.WriteString(" shared-gpu")
		}
		fmt.Fprintf(text, "\n# Collective test starting: %s\n", w.Program)
		w.writeSettings(text)
		text.WriteString("#\n# Using devices\n")
		for _, r := range report.Ranks {
			fmt.Fprintf(text, "#  Rank %2d Group %2d Pid %6d on %10s device %2d [%s] %s\n", r.Rank, r.Group, r.PID, human.Line(r.Host), max(r.GPUIndex, 0), busID(r), deviceName(r, report))
		}
		if capacity < w.Plan.Sweep.Max {
			fmt.Fprintf(text, "#\n# Reducing maxBytes to %d due to memory limitation\n", capacity)
		}
		w.writeColumns(text)
	})
}

func busID(r result.Rank) string {
	address, _, _ := strings.Cut(r.PCIAddress, ".")
	return cmp.Or(address, "0000:00:00")
}

func deviceName(r result.Rank, report *result.Report) string {
	if report.SharedGPU {
		return r.GPUName + result.SharedSuffix
	}
	return r.GPUName
}

func (w *Writer) writeSettings(text *bytes.Buffer) {
	s, t := w.Plan.Sweep, w.Plan.Timing
	step := fmt.Sprintf("%d(bytes)", s.Step)
	if s.Factor > 1 {
		step = fmt.Sprintf("%d(factor)", s.Factor)
	}
	fmt.Fprintf(text, "# nThread %d nGpus %d minBytes %d maxBytes %d step: %s warmup iters: %d iters: %d agg iters: %d validation: %d graph: %d unalign: %d\n",
		w.Plan.Devices.Threads, w.Plan.Devices.PerThread, s.Min, s.Max, step, t.Warmup, t.Iters, t.Aggregate, t.Checks, t.GraphLaunches, t.Unalign)
	if t.Blocking != plan.WaitAtEnd {
		fmt.Fprintf(text, "# Blocking Enabled: %s \n", blockingLines[t.Blocking])
	}
	if t.PerIter {
		text.WriteString("# Per-Iteration Report: CUDA event timing; i_* uses max over process rows")
		if t.Skip > 0 {
			fmt.Fprintf(text, "; summary skips first %d iterations", t.Skip)
		}
		text.WriteString(" \n")
	}
	if w.Plan.Comm.ParallelInit {
		text.WriteString("# Parallel Init Enabled: threads call into NcclInitRank concurrently \n")
	}
}

func (w *Writer) writeColumns(text *bytes.Buffer) {
	timeName := "time"
	if w.CPUTime {
		timeName = "cputime"
	}
	names, units := fmt.Sprintf("  %7s   algbw   busbw  #wrong", timeName), "     (us)  (GB/s)  (GB/s)        "
	placements := fmt.Sprintf("%74s%31s%10s", "out-of-place", "in-place", "")
	if w.Plan.Timing.PerIter {
		names, units = names+"    i_min    i_max    i_p99    i_cv%", units+"     (us)     (us)     (us)      (%)"
		placements = fmt.Sprintf("%95s%58s", "out-of-place (+ per-iteration)", "in-place (+ per-iteration)")
	}
	var stampName, stampUnit string
	if w.Timestamps {
		stampName, stampUnit = fmt.Sprintf("%19s", "timestamp"), "  %Y-%m-%d %H:%M:%S"
	}
	fmt.Fprintf(text, "#\n#%s\n", placements)
	fmt.Fprintf(text, "#%11s%14s%10s%8s%8s%s%[6]s %s\n", "size", "count", "type", "redop", "root", names, stampName)
	fmt.Fprintf(text, "#%11s%14s%26s%s%[4]s %s\n", "(B)", "(elements)", "", units, stampUnit)
}

// Print takes the two placements of each size in turn, and prints their row whole.
func (w *Writer) Print(m result.Measurement) {
	w.busSum, w.placements, w.failedThreads = w.busSum+m.Overall.BusBW, w.placements+1, w.failedThreads+m.FailedThreads
	if !m.Case.InPlace {
		w.outOfPlace = m
		return
	}
	pair := [2]result.Measurement{w.outOfPlace, m}
	if w.JSONPath != "" {
		w.kept = append(w.kept, pair)
	}
	w.write(func(text *bytes.Buffer) {
		row := m.Overall
		fmt.Fprintf(text, "%12d  %12d  %8s  %6s  %6d", row.Bytes, row.Count, row.Type, operator(m.Case), row.Root)
		for _, placement := range pair {
			w.writeFigures(text, placement)
		}
		if w.Timestamps {
			fmt.Fprintf(text, "%21s", time.Now().Format(time.DateTime))
		}
		text.WriteByte('\n')
		for _, placement := range pair {
			WriteTraffic(text, w.Variables, placement)
		}
	})
}

func operator(c plan.Case) string {
	switch {
	case c.Collective.Reduces() || c.Collective == plan.SendRecv:
		return c.Op.String()
	case c.Collective == plan.Hypercube:
		return ""
	}
	return result.NoOp
}

func (w *Writer) shownTime(m result.Measurement) float64 {
	if w.CPUTime {
		return m.EnqueueUS
	}
	return m.Overall.TimeUS
}

func (w *Writer) writeFigures(text *bytes.Buffer, m result.Measurement) {
	row, wrong := m.Overall, "    N/A"
	if row.Wrong != nil {
		wrong = fmt.Sprintf("  %6.6g", float64(*row.Wrong))
	}
	fmt.Fprintf(text, "  %s  %s  %s%s", fit(w.shownTime(m), 7), fit(row.AlgBW, 6), fit(row.BusBW, 6), wrong)
	if w.Plan.Timing.PerIter {
		s := result.SpreadOf(row.SamplesUS[w.Plan.Timing.Skip:])
		fmt.Fprintf(text, "  %s  %s  %s  %s", fit(s.Min, 7), fit(s.Max, 7), fit(s.P99, 7), fit(s.VariationPercent(), 7))
	}
}

// fit gives up decimals, and then the plain form, to stay within a column.
func fit(value float64, width int) string {
	for decimals := 2; decimals >= 0; decimals-- {
		if text := fmt.Sprintf("%*.*f", width, decimals, value); len(text) == width {
			return text
		}
	}
	return fmt.Sprintf("%*.*e", width, width-6, value)
}

// WriteTraffic prints what each rank of an alltoallv carried, if the variables ask for that.
func WriteTraffic(out io.Writer, variables Variables, m result.Measurement) {
	c, width := m.Case, int64(m.Case.Type.Size())
	if !variables.PrintSummary || c.Collective != plan.AllToAllV {
		return
	}
	mode := fmt.Sprintf("generated nranks=%d total_bytes=%d spread=%.3f", c.Ranks, c.Count*width*int64(c.Ranks), c.Traffic.Spread)
	if c.Traffic.Matrix != nil {
		mode = fmt.Sprintf("matrix nranks=%d matrix_dim=%d scale=%.3f", c.Ranks, len(c.Traffic.Matrix), variables.MatrixScale)
	}
	fmt.Fprintf(out, "# NCCL_TESTS_ALLTOALLV_PRINT_SUMMARY: mode=%s time_usec=%.2f\n", mode, m.Overall.TimeUS)
	for rank := range c.Ranks {
		sent, received := c.Totals(rank)
		alg := float64(max(sent, received)*width) / 1e3 / m.Overall.TimeUS
		fmt.Fprintf(out, "#   rank=%d send_bytes=%d recv_bytes=%d alg_bw=%.2f bus_bw=%.2f\n", rank, sent*width, received*width, alg, alg*c.Collective.BusFactor(c.Ranks))
	}
}

func (w *Writer) meanBus() float64 { return w.busSum / float64(max(w.placements, 1)) }

func (w *Writer) tooSlow() bool {
	return w.Variables.MinBW != nil && w.meanBus() < 0.9**w.Variables.MinBW
}

// Judge applies NCCL_TESTS_MIN_BW.
func (w *Writer) Judge(report *result.Report) {
	if w.tooSlow() {
		report.Findings = append(report.Findings, result.Blame(nil, "too_slow", fmt.Sprintf("the mean bus bandwidth, %s, is below 90%% of NCCL_TESTS_MIN_BW (%g GB/s)",
			human.Bandwidth(w.meanBus()), *w.Variables.MinBW)))
	}
}

func ranToEnd(report *result.Report) bool {
	return report.ExitCode == int(exit.OK) || report.ExitCode == int(exit.BadVerdict)
}

// Conclude prints the footer of a run that reached its end, and then what made it fail.
func (w *Writer) Conclude(report *result.Report) error {
	if !w.begun || !ranToEnd(report) {
		return w.err
	}
	verdict := map[bool]string{false: "OK", true: "FAILED"}
	w.write(func(text *bytes.Buffer) {
		fmt.Fprintf(text, "# Out of bounds values : %d %s\n# Avg bus bandwidth    : %.6g ", w.failedThreads, verdict[w.failedThreads > 0], w.meanBus())
		if w.Variables.MinBW != nil {
			text.WriteString(verdict[w.tooSlow()])
		}
		fmt.Fprintf(text, "\n#\n# Collective test concluded: %s\n", w.Program)
		if m := report.Memory; m != nil {
			fmt.Fprintf(text, "# GPU memory usage     : Initialization %s | User-Allocated %s | Collective %s | Total  %s\n",
				memory(m.Init), memory(m.Buffers), memory(m.Collectives), memory(m.Init+m.Buffers+m.Collectives))
		}
		text.WriteString("#\n")
		if last := w.LastError(); last != "" {
			text.WriteString("# error: " + human.Line(last))
		}
		text.WriteByte('\n')
	})
	for _, f := range report.Findings {
		if f.Severity == result.Error {
			w.Announce(f)
		}
	}
	return w.err
}

func memory(bytes int64) string {
	amount, units := float64(bytes), []string{"B", "KB", "MB", "GB"}
	for ; amount >= 1024 && len(units) > 1; units = units[1:] {
		amount /= 1024
	}
	decimals := 0
	if amount < 10 {
		decimals = 2
	} else if amount < 100 {
		decimals = 1
	}
	return fmt.Sprintf("%.*f %s", decimals, amount, units[0])
}

var failureNames = map[string]string{exit.NCCL.Kind(): "NCCL failure", exit.CUDA.Kind(): "CUDA failure", exit.Timeout.Kind(): "timeout"}

// Announce prints a failure on stdout, under the name of the host at fault.
func (w *Writer) Announce(f result.Finding) {
	local, _ := hosthash.Local()
	host := local.ShortName()
	if len(f.Hosts) > 0 {
		host = f.Hosts[0]
	}
	text, message := "", human.Line(strings.ReplaceAll(strings.TrimSpace(f.Message+"\n"+f.Fix), "\n", " / "))
	if name, known := failureNames[f.Kind]; known {
		text, message = fmt.Sprintf("%s: Test %s ncclrun '%s'\n", human.Line(host), name, message), f.Kind
	}
	fmt.Fprintf(w.Out, "%s .. %s pid %d: Test failure ncclrun '%s'\n", text, human.Line(host), os.Getpid(), message)
}
