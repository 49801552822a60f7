package ras

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// KindDiagnostics is the kind of the warning about faults in NCCL's diagnostics.
const KindDiagnostics = "nccl_diagnostics"

// diagnosticsGrace allows for the programs that NCCL runs in each process, which it gives 2 s each.
const diagnosticsGrace = 6 * time.Second

var (
	releaseNumber = regexp.MustCompile(`^(\d+)\.(\d+)`)
	// diagnosticLine captures the tag, if there is one, and the text.
	diagnosticLine = regexp.MustCompile(`^\S+ NCCL DIAG (?:\[(\w+)\] +)?(.*)$`)

	// faultText matches the results that mean broken or unlike hardware. NCCL tags them INFO, as it does a check that
	// it could not make, and a variable that differs between ranks.
	faultText = regexp.MustCompile(`^(?:ECC: (?:un)?corrected|NVLink: (?:inactive|inconsistent|link-count)|` +
		`GPU inventory: \w+ mismatch|[\w ]+ driver version: mismatch|rdma_topo check: failed|S?Xid \d+ )`)
	harmlessText = regexp.MustCompile(`No user action`)

	errUnknownCommand = errors.New("the job's NCCL has none; they came with 2.31")
)

// Diagnose has the job run NCCL's own checks of its GPUs, drivers and settings. It gives as much as it could get.
//
// The checks keep RAS's thread busy in every process, so a look taken meanwhile may find ranks silent.
func (c *Client) Diagnose(ctx context.Context, look *Look) *result.Diagnostics {
	diagnostics := &result.Diagnostics{State: result.DiagnosticsComplete, Lines: []result.Diagnostic{}}

	// An old release is not asked. It would leave the connection for us to close, which holds our port for a minute,
	// and from another port the next look might reach another job.
	err := errUnknownCommand
	if !predatesDiagnostics(look.NCCL) {
		limit := c.Timeout + grace + diagnosticsGrace
		ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("RAS did not finish within %v", limit))
		defer cancel()
		if err = c.askForDiagnostics(ctx, diagnostics); err != nil {
			err = cmp.Or(context.Cause(ctx), err)
		}
	}

	if err != nil {
		diagnostics.State = result.DiagnosticsIncomplete
		diagnostics.Detail = printable(err.Error())
	}
	if errors.Is(err, errUnknownCommand) {
		diagnostics.State = result.DiagnosticsUnsupported
	}
	return diagnostics
}

func predatesDiagnostics(version string) bool {
	release := releaseNumber.FindStringSubmatch(version)
	return release != nil && number(release[1]) == 2 && number(release[2]) < 31
}

// askForDiagnostics leaves the format as text, since NCCL has no JSON for them.
func (c *Client) askForDiagnostics(ctx context.Context, diagnostics *result.Diagnostics) error {
	s, err := c.connect(ctx)
	if err != nil {
		return err
	}
	defer s.Close()
	stop := context.AfterFunc(ctx, func() { _ = s.Close() })
	defer stop()

	if err := c.setTimeout(s); err != nil {
		return err
	}
	if _, err := io.WriteString(s, "DIAGNOSTICS\n"); err != nil {
		return err
	}
	return readDiagnostics(io.LimitReader(s.reader, maxReply), diagnostics)
}

// readDiagnostics adds each result until RAS closes the connection. It fails unless the report was whole.
func readDiagnostics(reply io.Reader, diagnostics *result.Diagnostics) error {
	outcome := errors.New("the reply is cut off")
	lines := bufio.NewScanner(reply)
	for lines.Scan() {
		match := diagnosticLine.FindStringSubmatch(lines.Text())
		switch {
		case strings.HasPrefix(lines.Text(), "ERROR: Unknown command"):
			return errUnknownCommand
		case match == nil:
			return fmt.Errorf("RAS said %.80q", lines.Text())
		}

		tag, text := match[1], printable(match[2])
		switch {
		case strings.HasPrefix(text, "==="):
		case strings.HasPrefix(text, "RAS diagnostics completed"):
			outcome = nil
		case tag == "" && strings.HasPrefix(text, "ERROR"):
			outcome = fmt.Errorf("RAS said %.80q", text)
		default:
			diagnostics.Lines = append(diagnostics.Lines, result.Diagnostic{Level: levelOf(tag, text), Text: text})
		}
	}
	return cmp.Or(lines.Err(), outcome)
}

func levelOf(tag, text string) result.DiagnosticLevel {
	switch {
	case tag == "OK":
		return result.DiagnosticOK
	case faultText.MatchString(text) && !harmlessText.MatchString(text):
		return result.DiagnosticFault
	}
	return result.DiagnosticReview
}

// DiagnosticsFindings gives one warning if the diagnostics show faults. They do not fail the command, since a job may
// run well in spite of them, and they blame no one, since NCCL lists only some of the ranks.
func DiagnosticsFindings(diagnostics *result.Diagnostics) []result.Finding {
	faults := textsAt(diagnostics, result.DiagnosticFault)
	if len(faults) == 0 {
		return nil
	}
	return []result.Finding{{
		Severity: result.Warning,
		Kind:     KindDiagnostics,
		Message:  fmt.Sprintf("NCCL's diagnostics show %s, first %s", human.Count(len(faults), "fault"), faults[0]),
		Fix:      "Run ncclrun doctor on the hosts of those ranks.",
		Action:   result.Inspect,
	}}
}

func textsAt(diagnostics *result.Diagnostics, level result.DiagnosticLevel) []string {
	var texts []string
	for _, line := range diagnostics.Lines {
		if line.Level == level {
			texts = append(texts, line.Text)
		}
	}
	return texts
}
