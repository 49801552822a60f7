package nccltests

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// layoutVersion is the release of nccl-tests whose layout Writer follows.
const layoutVersion = "2.19.6"

var blockingDescriptions = map[plan.Blocking]string{
	plan.WaitAndBarrierEachOp:   "wait and barrier after each inner iteration (-m)",
	plan.WaitEachOp:             "wait after each inner iteration (-m), no barrier",
	plan.WaitAndBarrierEachIter: "wait and barrier after each outer iteration (-n); time excludes barrier",
}

func (w *Writer) writeHeader(text *bytes.Buffer, report *result.Report, capacity int64) {
	if w.JSONPath != "" {
		fmt.Fprintf(text, "# Writing JSON output to %s\n", w.JSONPath)
	} else if w.JSONNotice != "" {
		fmt.Fprintf(text, "# %s\n", w.JSONNotice)
	}

	fmt.Fprintf(text, "# ncclrun version %s (nccl-tests %s layout) nccl-library=%d backend=%s",
		report.Version, layoutVersion, report.Software.NCCLCode, report.Backend)
	if report.SharedGPU {
		text.WriteString(" shared-gpu")
	}
	fmt.Fprintf(text, "\n# Collective test starting: %s\n", w.Program)

	w.writeSettings(text)
	writeDevices(text, report)
	if capacity < w.Plan.Sweep.Max {
		fmt.Fprintf(text, "#\n# Reducing maxBytes to %d due to memory limitation\n", capacity)
	}
	w.writeColumnHeadings(text)
}

func (w *Writer) writeSettings(text *bytes.Buffer) {
	devices, sweep, timing := w.Plan.Devices, w.Plan.Sweep, w.Plan.Timing
	step := fmt.Sprintf("%d(bytes)", sweep.Step)
	if sweep.Factor > 1 {
		step = fmt.Sprintf("%d(factor)", sweep.Factor)
	}

	fmt.Fprintf(text, "# nThread %d nGpus %d", devices.Threads, devices.PerThread)
	fmt.Fprintf(text, " minBytes %d maxBytes %d step: %s", sweep.Min, sweep.Max, step)
	iters := strconv.Itoa(timing.Iters)
	if timing.IsAuto() {
		iters = plan.Auto
	}
	fmt.Fprintf(text, " warmup iters: %d iters: %s agg iters: %d", timing.Warmup, iters, timing.Aggregate)
	fmt.Fprintf(text, " validation: %d graph: %d unalign: %d\n", timing.Checks, timing.GraphLaunches, timing.Unalign)

	// These lines end in a space, as those of nccl-tests do.
	if timing.Blocking != plan.WaitAtEnd {
		fmt.Fprintf(text, "# Blocking Enabled: %s \n", blockingDescriptions[timing.Blocking])
	}
	if timing.PerIter {
		text.WriteString("# Per-Iteration Report: CUDA event timing; i_* uses max over process rows")
		if timing.Skip > 0 {
			fmt.Fprintf(text, "; summary skips first %d iterations", timing.Skip)
		}
		text.WriteString(" \n")
	}
	if w.Plan.Comm.ParallelInit {
		text.WriteString("# Parallel Init Enabled: threads call into NcclInitRank concurrently \n")
	}
}

func writeDevices(text *bytes.Buffer, report *result.Report) {
	text.WriteString("#\n# Using devices\n")
	for _, r := range report.Ranks {
		fmt.Fprintf(text, "#  Rank %2d Group %2d Pid %6d on %10s", r.Rank, r.Group, r.PID, human.Line(r.Host))
		fmt.Fprintf(text, " device %2d [%s] %s\n", deviceIndex(r), busID(r), deviceName(r, report))
	}
}

// deviceIndex is 0 on the host back end, since nccl-tests never prints a negative index.
func deviceIndex(r result.Rank) int { return max(r.GPUIndex, 0) }

// busID returns a rank's PCI address without its function number, or zeros if it has none.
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

// writeColumnHeadings writes three lines: the two placements, the names of the columns, and their units.
func (w *Writer) writeColumnHeadings(text *bytes.Buffer) {
	timeName := "time"
	if w.CPUTime {
		timeName = "cputime"
	}

	// The names and units are those of one placement, and are written twice.
	placements := fmt.Sprintf("%74s%31s%10s", "out-of-place", "in-place", "")
	names := fmt.Sprintf("  %7s   algbw   busbw  #wrong", timeName)
	units := "     (us)  (GB/s)  (GB/s)        "
	if w.Plan.Timing.PerIter {
		placements = fmt.Sprintf("%95s%58s", "out-of-place (+ per-iteration)", "in-place (+ per-iteration)")
		names += "    i_min    i_max    i_p99    i_cv%"
		units += "     (us)     (us)     (us)      (%)"
	}

	var timestampName, timestampUnit string
	if w.Timestamps {
		timestampName = fmt.Sprintf("%19s", "timestamp")
		timestampUnit = "  %Y-%m-%d %H:%M:%S"
	}

	fmt.Fprintf(text, "#\n#%s\n", placements)
	fmt.Fprintf(text, "#%11s%14s%10s%8s%8s", "size", "count", "type", "redop", "root")
	fmt.Fprintf(text, "%s%s %s\n", names, names, timestampName)
	fmt.Fprintf(text, "#%11s%14s%26s", "(B)", "(elements)", "")
	fmt.Fprintf(text, "%s%s %s\n", units, units, timestampUnit)
}
