// Command runtests is `go test` that ends by saying what was skipped, and why.
// With CI=true it fails if anything but a GPU test was.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "tests failed:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	cmd := exec.Command("go", append([]string{"test", "-json"}, args...)...)
	cmd.Stderr = os.Stderr
	events, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	return errors.Join(summarize(events, os.Stdout, os.Getenv("CI") == "true"), cmd.Wait())
}

// event is a line of `go test -json`.
type event struct{ Action, Package, Test, Output string }

type tally struct {
	running map[string]string   // output so far, by package and test
	skipped map[string][]string // tests, by reason
	passed  int
}

var logPrefix = regexp.MustCompile(`^\s*\S+\.go:\d+: `)

func summarize(events io.Reader, w io.Writer, strict bool) error {
	t := tally{running: map[string]string{}, skipped: map[string][]string{}}
	for decoder := json.NewDecoder(events); decoder.More(); {
		var e event
		if err := decoder.Decode(&e); err != nil {
			return err
		}
		t.add(e, w)
	}
	for _, name := range slices.Sorted(maps.Keys(t.running)) {
		fmt.Fprintf(w, "--- UNFINISHED: %s\n%s", name, t.running[name])
	}
	fmt.Fprintf(w, "\n%d tests passed\n", t.passed)
	var err error
	for _, reason := range slices.Sorted(maps.Keys(t.skipped)) {
		tests := t.skipped[reason]
		fmt.Fprintf(w, "%d skipped: %s (first: %s)\n", len(tests), reason, tests[0])
		if strict && !strings.HasPrefix(reason, testenv.NoGPU) {
			err = errors.New("in CI only GPU tests may skip")
		}
	}
	return err
}

func (t *tally) add(e event, w io.Writer) {
	if e.Test == "" {
		if e.Output != "PASS\n" && !strings.HasSuffix(e.Output, "[no test files]\n") {
			fmt.Fprint(w, e.Output)
		}
		return
	}
	name := e.Package + "." + e.Test
	switch e.Action {
	case "output":
		if !strings.HasPrefix(e.Output, "=== ") && !strings.Contains(e.Output, "--- SKIP") {
			t.running[name] += e.Output
		}
		return
	case "pass":
		t.passed++
	case "fail":
		fmt.Fprint(w, t.running[name])
	case "skip":
		lines := strings.Split(strings.TrimSpace(t.running[name]), "\n")
		reason := logPrefix.ReplaceAllString(lines[len(lines)-1], "")
		t.skipped[reason] = append(t.skipped[reason], name)
	default:
		return
	}
	delete(t.running, name)
}
