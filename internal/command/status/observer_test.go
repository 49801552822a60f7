package status

import (
	"strings"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/inspect/ras"
	"github.com/ncclrun/ncclrun/internal/inspect/ras/rastest"
	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// outcome is what a run left in the report and on the screen.
type outcome struct {
	result.Report
	printed strings.Builder
}

// recordsAt gives the recordings that there are at a look. The first look is 1.
type recordsAt func(look int) []*activity.Record

func noRecords(int) []*activity.Record { return nil }

// observe runs the command against a server.
func observe(t *testing.T, server *rastest.Server, options Options, recorded recordsAt) *outcome {
	t.Helper()
	options.Client = ras.Client{Address: server.Start(t), Timeout: 20 * time.Second}
	got := &outcome{}
	o := observer{options: options, print: func(write func()) { write() }, out: &got.printed}
	o.save = func(look result.RAS, findings []result.Finding) {
		got.RAS = &look
		got.Findings = findings
	}
	o.recordings.read = func() []*activity.Record { return recorded(o.looks) }

	if _, err := o.run(t.Context()); err != nil {
		t.Fatal(err)
	}
	if got.Findings == nil {
		t.Error("the findings are nil, which JSON would show as null")
	}
	return got
}

// counts is RAS's report of a job of three ranks that have launched so many all-reduces.
func counts(allReduces ...int) string {
	return rastest.Report(rastest.Comm{Members: []int{0, 1, 2}, AllReduces: allReduces})
}

const withFault = `n1:7 NCCL DIAG === RAS Diagnostics ===
n1:7 NCCL DIAG [INFO] ECC: uncorrected volatile errors on rank(s) {1} (worst=2) across 3 ranks in comm 0xc0
n1:7 NCCL DIAG RAS diagnostics completed in 1.0 ms across 3 RAS peers
`

func TestAWatchShowsDiagnosticsOnceAndKeepsThem(t *testing.T) {
	replies := []string{counts(1, 1, 1), counts(2, 2, 2), counts(3, 3, 3), counts(4, 4, 4)}
	server := &rastest.Server{Replies: replies, Exits: true, Diagnostics: withFault}
	server.BeforeReply = func(number int) {
		if number <= 2 && server.Diagnosed() > 0 {
			t.Errorf("the diagnostics ran before look %d", number)
		}
	}
	got := observe(t, server, Options{Watch: true}, noRecords)

	if shown := strings.Count(got.printed.String(), "ECC: uncorrected"); shown != 1 || server.Diagnosed() != 1 {
		t.Errorf("asked %d times and shown %d times, want once each:\n%s", server.Diagnosed(), shown, &got.printed)
	}
	if got.RAS.Diagnostics == nil || len(got.RAS.Diagnostics.Lines) != 1 {
		t.Errorf("the report has the diagnostics %+v, want one line", got.RAS.Diagnostics)
	}
	if len(got.Findings) != 1 || got.Findings[0].Kind != ras.KindDiagnostics || got.HasErrors() {
		t.Errorf("got the findings %+v, want one warning of the diagnostics", got.Findings)
	}
}

func TestDiagnosticsCanBeLeftOut(t *testing.T) {
	server := &rastest.Server{Replies: []string{counts(1, 1, 1)}, Diagnostics: withFault}
	got := observe(t, server, Options{NoDiagnostics: true}, noRecords)

	if server.Diagnosed() != 0 || got.RAS.Diagnostics != nil {
		t.Errorf("asked %d times, and got %+v; want neither", server.Diagnosed(), got.RAS.Diagnostics)
	}
}

func TestAJobThatHasEndedIsNotAskedForDiagnostics(t *testing.T) {
	got := observe(t, &rastest.Server{Replies: []string{counts(1, 1, 1)}, Exits: true}, Options{}, noRecords)

	if got.RAS.Diagnostics != nil {
		t.Errorf("got the diagnostics %+v, want none", got.RAS.Diagnostics)
	}
}
