package ras

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/inspect/ras/rastest"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

const (
	diagnosticsEnd = "RAS diagnostics completed in 8.1 ms across 3 RAS peers"
	passedLine     = "[OK]   ECC: no uncorrected volatile errors across 3 ranks in comm 0x1"
)

// diagnosticsReply gives a reply in the form of NCCL 2.32's.
func diagnosticsReply(lines ...string) string {
	const prefix = "n1:7 NCCL DIAG "
	return prefix + "=== RAS Diagnostics ===\n" + prefix + strings.Join(lines, "\n"+prefix) + "\n"
}

func diagnose(t *testing.T, reply string) (*result.Diagnostics, string) {
	t.Helper()
	client := clientOf(t, &rastest.Server{Replies: []string{"{"}, Diagnostics: reply})
	diagnostics := client.Diagnose(t.Context(), &Look{RAS: result.RAS{NCCL: "2.32.3"}})

	var out strings.Builder
	PrintDiagnostics(&out, diagnostics)
	return diagnostics, out.String()
}

// This reply is that of four ranks on a healthy H100.
func TestARealReplyHasNoFault(t *testing.T) {
	reply, err := os.ReadFile("testdata/2.32-diagnostics.txt")
	testenv.Must(t, err)
	got, printed := diagnose(t, string(reply))
	if got.State != result.DiagnosticsComplete || !strings.Contains(printed, "0 faults, 9 to review, 6 passed") {
		t.Errorf("got %+v, printed as:\n%s", got, printed)
	}
}

func TestFaultsAreToldFromRemarksWithTheSameTag(t *testing.T) {
	linesByLevel := map[result.DiagnosticLevel][]string{
		result.DiagnosticOK: {passedLine},
		result.DiagnosticFault: {
			"[INFO] ECC: uncorrected volatile errors on rank(s) {1} (worst=2)",
			"[INFO] NVLink: inactive link(s) on rank(s) {2}",
			"[INFO] GPU inventory: model mismatch across 3 ranks",
			"[INFO] CUDA driver version: mismatch across 3 ranks",
			"[INFO] Xid 79 detected 1 time on host n2.",
		},
		result.DiagnosticReview: {
			"[INFO] ECC: unavailable via NVML",
			"[INFO] ECC: no uncorrected volatile errors across 2 of 3 ranks",
			"[INFO] NCCL environment: mismatch across 3 ranks",
			"[INFO] Xid 63 detected 1 time on host n2. No user action",
			"[WARN] a check and a tag of a later release",
		},
	}
	for want, lines := range linesByLevel {
		for _, line := range lines {
			got, printed := diagnose(t, diagnosticsReply(line, diagnosticsEnd))

			if got.State != result.DiagnosticsComplete || len(got.Lines) != 1 || got.Lines[0].Level != want {
				t.Fatalf("%q: got %+v, want one line at the level %s", line, got, want)
			}
			if warned := DiagnosticsFindings(got) != nil; warned != (want == result.DiagnosticFault) {
				t.Errorf("%q: warned is %v at the level %s", line, warned, want)
			}
			if shown := strings.Contains(printed, got.Lines[0].Text); shown == (want == result.DiagnosticOK) {
				t.Errorf("%q: shown is %v at the level %s:\n%s", line, shown, want, printed)
			}
		}
	}
}

func TestDiagnosticsThatAreNotWholeSayWhy(t *testing.T) {
	wantByReply := map[string]string{
		"BUSY: diagnostics already in progress\n": "BUSY",
		"OK\n":                       `said "OK"`,
		strings.Repeat("x", 1<<20):   "too long",
		diagnosticsReply(passedLine): "cut off",
		diagnosticsReply(passedLine, diagnosticsEnd, "ERROR: diagnostics summary failed (3)"): "summary failed",
	}
	for reply, want := range wantByReply {
		got, printed := diagnose(t, reply)
		if got.State != result.DiagnosticsIncomplete || !strings.Contains(printed, want) {
			t.Errorf("%.40q: got %s, want it incomplete with %q:\n%s", reply, got.State, want, printed)
		}
	}
}

func TestOldReleasesHaveNoDiagnostics(t *testing.T) {
	for version, wantAsked := range map[string]int{"2.30.7": 0, "2.31.2": 1, "3.0.1": 1, "unknown": 1} {
		server := &rastest.Server{Replies: []string{"{"}}
		got := clientOf(t, server).Diagnose(t.Context(), &Look{RAS: result.RAS{NCCL: version}})

		if got.State != result.DiagnosticsUnsupported || server.Diagnosed() != wantAsked {
			t.Errorf("%s: got %s after %d requests, want unsupported after %d",
				version, got.State, server.Diagnosed(), wantAsked)
		}
	}
}

func TestAnInterruptEndsTheDiagnostics(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if got := serve(t, "{").Diagnose(ctx, &Look{}); got.State != result.DiagnosticsIncomplete {
		t.Errorf("got %+v, want them incomplete", got)
	}
}

func TestTheDiagnosticsOfALargeJobFitAScreenWithFaultsFirst(t *testing.T) {
	var lines []string
	for n := range 100 {
		lines = append(lines,
			fmt.Sprintf("[INFO] ATS state: unavailable in comm %#x", n), fmt.Sprintf("[INFO] remark %d\x1b[2J", n))
	}
	got, printed := diagnose(t, diagnosticsReply(append(lines, "[INFO] NVLink: inactive link(s)", diagnosticsEnd)...))

	shown := strings.Split(strings.TrimSpace(printed), "\n")
	if len(got.Lines) != 201 || len(shown) > 25 {
		t.Errorf("kept %d lines and printed %d, want 201 and at most 25", len(got.Lines), len(shown))
	}
	if !strings.Contains(shown[1], "FAULT") || !strings.Contains(shown[2], "and 99 more like it") {
		t.Errorf("want the fault, and then one line for all the communicators:\n%s", printed)
	}
	if strings.Contains(printed, "\x1b") {
		t.Errorf("an escape was printed: %q", printed)
	}
}

func FuzzDiagnostics(f *testing.F) {
	f.Add(diagnosticsReply(passedLine, "[INFO] Xid 79 \x1b", diagnosticsEnd))
	f.Fuzz(func(t *testing.T, reply string) {
		diagnostics := &result.Diagnostics{}
		if err := readDiagnostics(strings.NewReader(reply), diagnostics); err != nil {
			diagnostics.Detail = err.Error()
		}

		var out strings.Builder
		PrintDiagnostics(&out, diagnostics)
		if strings.Contains(out.String(), "\x1b") {
			t.Errorf("an escape was printed: %q", &out)
		}
	})
}
