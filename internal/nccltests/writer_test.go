package nccltests

import (
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ncclrun/ncclrun/internal/model/element"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

func TestFiguresKeepTheirColumns(t *testing.T) {
	for value, want := range map[float64]string{
		0:        "   0.00   0.00",
		999.996:  "1000.00 1000.0",
		22567.64: "22567.6  22568",
		1.23e8:   "1.2e+08  1e+08",
	} {
		if got := fit(value, 7) + " " + fit(value, 6); got != want {
			t.Errorf("%g is shown as %q, want %q", value, got, want)
		}
	}
}

// printRow gives a writer one row of sendrecv, whose result is wrong out of place and unchecked in place.
func printRow(w *Writer) {
	c := plan.Series{Collective: plan.SendRecv, Type: element.Float32, Ranks: 2}.At(1 << 20)
	wrong := result.NewRow(c, 20)
	wrong.Wrong = new(int64(1_000_000))
	w.Print(result.Measurement{Case: c, Overall: wrong, FailedThreads: 1})

	c.InPlace = true
	w.Print(result.Measurement{Case: c, Overall: result.NewRow(c, 40)})
}

func TestARow(t *testing.T) {
	var out strings.Builder
	printRow(&Writer{Out: &out})

	const want = "     1048576        262144     float     sum      -1" +
		"    20.00   52.43   52.43   1e+06" +
		"    40.00   26.21   26.21    N/A\n"
	if got := out.String(); got != want {
		t.Errorf("the row is\n%q, want\n%q", got, want)
	}
}

func newWriter(out io.Writer) *Writer {
	return &Writer{
		Out:       out,
		Plan:      plan.Default(),
		Variables: Variables{MinBW: new(1000.0)},
		Program:   "sendrecv_perf",
		JSONPath:  "out.json",
		LastError: func() string { return "a warning" },
	}
}

// failedReport is of a run that reached its end, and found wrong data.
func failedReport() *result.Report {
	ranks := []result.Rank{{Rank: 0, Host: "n1"}, {Rank: 1, Host: "n2"}}
	return &result.Report{
		Status:      result.Failed,
		ExitCode:    int(exit.BadVerdict),
		Environment: map[string]string{"NCCL_ALGO": "Ring"},
		SharedGPU:   true,
		Ranks:       ranks,
		Findings:    []result.Finding{result.Blame(ranks[1:], "wrong_data", "wrong data")},
		Notes:       []string{"a note"},
		Memory:      &result.Memory{Init: 1 << 20},
	}
}

func jsonOf(t *testing.T, w *Writer, report *result.Report) string {
	t.Helper()
	var text strings.Builder
	if err := w.WriteJSON(&text, report); err != nil {
		t.Errorf("WriteJSON: %v", err)
	}
	return text.String()
}

func TestPrintingChangesNeitherTheJSONNorTheReport(t *testing.T) {
	w := newWriter(io.Discard)
	report := failedReport()
	w.Begin(report, 1<<20)
	printRow(w)

	before := jsonOf(t, w, report)
	if err := w.Conclude(report); err != nil {
		t.Fatal(err)
	}
	after := jsonOf(t, w, report)

	if want := `"out_of_bounds":{"count":1,"okay":"false"}`; !strings.Contains(before, want) {
		t.Errorf("before Conclude, the JSON lacks %s:\n%s", want, before)
	}
	if diff := cmp.Diff(before, after); diff != "" {
		t.Errorf("Conclude changed the JSON (-before +after):\n%s", diff)
	}
	if diff := cmp.Diff(failedReport(), report); diff != "" {
		t.Errorf("the report changed (-before +after):\n%s", diff)
	}
}

func TestTheJSONIsWrittenWhileStdoutIsStalled(t *testing.T) {
	pipeReader, stdout := io.Pipe()
	w := newWriter(stdout)
	printed := make(chan struct{})
	go func() {
		defer close(printed)
		printRow(w)
	}()
	defer func() {
		pipeReader.Close()
		<-printed
	}()

	// Once one byte of the row has been read, Print is blocked in writing the rest.
	if _, err := pipeReader.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	written := make(chan string, 1)
	go func() {
		var text strings.Builder
		report := failedReport()
		w.Begun()
		w.Judge(report)
		_ = w.WriteJSON(&text, report) // After an error the text is empty, which fails the test.
		written <- text.String()
	}()

	select {
	case text := <-written:
		if !strings.Contains(text, `"size":1048576`) {
			t.Errorf("the JSON lacks the row that is being printed:\n%s", text)
		}
	case <-time.After(30 * time.Second):
		t.Error("Begun, Judge or WriteJSON waits for the stalled write")
	}
}

// The race detector is what finds a missing lock here.
func TestTheJSONIsWrittenWhileRowsArePrinted(t *testing.T) {
	const rows = 100
	w := newWriter(io.Discard)
	printed := make(chan struct{})
	go func() {
		defer close(printed)
		w.Begin(failedReport(), 1<<20)
		for range rows {
			printRow(w)
		}
	}()

	for range 10 {
		w.Begun()
		jsonOf(t, w, failedReport())
	}
	<-printed
	if got := strings.Count(jsonOf(t, w, failedReport()), `"size"`); got != rows {
		t.Errorf("the JSON has %d rows, want %d", got, rows)
	}
}

func TestConcludeReturnsAnEarlierWriteError(t *testing.T) {
	pipeReader, stdout := io.Pipe()
	pipeReader.Close()
	w := newWriter(stdout)
	printRow(w)

	if err := w.Conclude(failedReport()); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v, want %v", err, io.ErrClosedPipe)
	}
}
