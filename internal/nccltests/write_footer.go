package nccltests

import (
	"bytes"
	"fmt"
	"os"
	"strings"

	"github.com/ncclrun/ncclrun/hosthash"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

func (w *Writer) writeFooter(text *bytes.Buffer, report *result.Report) {
	_, totals := w.snapshot()
	fmt.Fprintf(text, "# Out of bounds values : %d %s\n", totals.failedThreads, verdict(totals.failedThreads > 0))
	fmt.Fprintf(text, "# Avg bus bandwidth    : %.6g ", totals.meanBusBW())
	if w.Variables.MinBW != nil {
		text.WriteString(verdict(w.tooSlow(totals)))
	}
	fmt.Fprintf(text, "\n#\n# Collective test concluded: %s\n", w.Program)

	if m := report.Memory; m != nil {
		total := m.Init + m.Buffers + m.Collectives
		fmt.Fprintf(text, "# GPU memory usage     : Initialization %s | User-Allocated %s | Collective %s",
			formatMemory(m.Init), formatMemory(m.Buffers), formatMemory(m.Collectives))
		fmt.Fprintf(text, " | Total  %s\n", formatMemory(total))
	}

	text.WriteString("#\n")
	if last := w.LastError(); last != "" {
		text.WriteString("# error: " + w.Rewording.apply(human.Line(last)))
	}
	text.WriteByte('\n')
}

func verdict(failed bool) string {
	if failed {
		return "FAILED"
	}
	return "OK"
}

// formatMemory formats a size as nccl-tests does: to three digits, in units of 1024 that it calls KB, MB and GB.
func formatMemory(bytes int64) string {
	amount, unit := float64(bytes), "B"
	for _, larger := range []string{"KB", "MB", "GB"} {
		if amount < 1024 {
			break
		}
		amount /= 1024
		unit = larger
	}

	switch {
	case amount < 10:
		return fmt.Sprintf("%.2f %s", amount, unit)
	case amount < 100:
		return fmt.Sprintf("%.1f %s", amount, unit)
	}
	return fmt.Sprintf("%.0f %s", amount, unit)
}

// failureNames has nccl-tests' names for the kinds of finding that it reports on a line of their own.
var failureNames = map[string]string{
	exit.NCCL.Kind():    "NCCL failure",
	exit.CUDA.Kind():    "CUDA failure",
	exit.Timeout.Kind(): "timeout",
}

// Announce prints a failure as nccl-tests does, under the name of the host at fault, or else of this host.
func (w *Writer) Announce(f result.Finding) {
	host := human.Line(hostToBlame(f))
	message := strings.TrimSpace(f.Message + "\n" + f.Fix)
	message = w.Rewording.apply(human.Line(strings.ReplaceAll(message, "\n", " / ")))

	var text bytes.Buffer
	if name, named := failureNames[f.Kind]; named {
		fmt.Fprintf(&text, "%s: Test %s ncclrun '%s'\n", host, name, message)
		message = f.Kind // The second line does not repeat the message.
	}
	fmt.Fprintf(&text, " .. %s pid %d: Test failure ncclrun '%s'\n", host, os.Getpid(), message)
	_, _ = text.WriteTo(w.Out) // The run has failed already, and its exit code says so.
}

func hostToBlame(f result.Finding) string {
	if len(f.Hosts) > 0 {
		return f.Hosts[0]
	}
	local, _ := hosthash.Local() // Without a hostname, the failure is printed all the same.
	return local.ShortName()
}
