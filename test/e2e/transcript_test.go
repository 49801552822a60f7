package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// A page's console blocks are a transcript. A line that starts with "$ " is a command, and the lines after it are
// taken from its output, in order. "..." stands for any text that was left out, and figures may differ.
// A command must exit 0, unless the next one is "echo $?".

// example is a command of a transcript, with the heading that it is under and the output that is shown.
type example struct {
	heading, command string
	output           []string
}

// codeBlock is the text between two fences of a page.
type codeBlock struct{ heading, language, text string }

// codeBlocks lists a page's blocks. A line that ends with a backslash is joined to the next.
func codeBlocks(markdown string) (blocks []codeBlock) {
	heading := ""
	var open *codeBlock
	for line := range strings.Lines(strings.ReplaceAll(markdown, "\\\n", "")) {
		language, isFence := strings.CutPrefix(strings.TrimSpace(line), "```")
		switch {
		case isFence && open == nil:
			open = &codeBlock{heading: heading, language: language}
		case isFence:
			blocks = append(blocks, *open)
			open = nil
		case open != nil:
			open.text += line
		case strings.HasPrefix(line, "#"):
			heading = strings.Trim(line, "# \n")
		}
	}
	return blocks
}

func (b codeBlock) examples() (examples []example) {
	for line := range strings.Lines(b.text) {
		line = strings.TrimSuffix(line, "\n")
		if command, isCommand := strings.CutPrefix(line, "$ "); isCommand {
			examples = append(examples, example{heading: b.heading, command: command})
		} else if len(examples) > 0 {
			last := &examples[len(examples)-1]
			last.output = append(last.output, line)
		}
	}
	return examples
}

// figure matches what differs from run to run: a time of day or a date; a measurement, with the count of rounds or
// operations before it; and any number with a fraction. Other numbers, such as those of ranks and hosts, must agree.
var figure = regexp.MustCompile(`\d{4}-\d\d-\d\d(T\d+)?|\d\d(:\d\d)+|` +
	`(\b\d+ )?[-+]?\d+(\.\d+)?(%| ?([num]?s|[KMG]B/s|TFLOP/s|operations|stalls?|tries)\b)|\d+\.\d+| -\B`)

// unjudged removes the words that say whether a time was long enough to judge, which depends on the figures.
var unjudged = strings.NewReplacer("unjudged", "ok", ", but no speed was judged", "")

func withoutFigures(line string) string {
	words := unjudged.Replace(strings.Join(strings.Fields(line), " "))
	return strings.ReplaceAll(figure.ReplaceAllString(words, "#"), " #", "#")
}

// missingLine gives the first of the shown lines that the real output does not have after the earlier ones, or "".
func (e example) missingLine(output string) string {
	printed := strings.Split(output, "\n")
	for _, shown := range e.output {
		form := withoutFigures(shown)
		if form == "" || form == "..." {
			continue
		}
		pattern := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(form), `\.\.\.`, ".*") + "$")
		at := slices.IndexFunc(printed, func(line string) bool { return pattern.MatchString(withoutFigures(line)) })
		if at < 0 {
			return shown
		}
		printed = printed[at+1:]
	}
	return ""
}

// transcript holds the examples of a page that have not run yet.
type transcript struct {
	t    *testing.T
	page string
	left []example
	// start prepares a command where the page's reader would type it.
	start func(argv ...string) *exec.Cmd
	// outcomes has those of the commands so far. Pages that share it run a command that they all show only once.
	outcomes map[string]*outcome
}

// readTranscript reads a page of the checkout. The test fails if it ends before all of the page's examples have run.
func readTranscript(t *testing.T, page string, start func(argv ...string) *exec.Cmd) *transcript {
	t.Helper()
	tr := &transcript{t: t, page: page, start: start, outcomes: map[string]*outcome{}}
	for _, block := range codeBlocks(read(t, filepath.Join(testenv.Root(t), page))) {
		if block.language == "console" {
			tr.left = append(tr.left, block.examples()...)
		}
	}
	t.Cleanup(func() {
		if len(tr.left) > 0 && !t.Failed() && !t.Skipped() {
			t.Errorf("%s: no test runs %q, under %q", page, tr.left[0].command, tr.left[0].heading)
		}
	})
	return tr
}

// follow runs the examples under the next headings that have any. Each of those must contain its given words.
// With -v, the log has the real output, from which to bring the page up to date.
func (tr *transcript) follow(headings ...string) {
	tr.t.Helper()
	for _, words := range headings {
		if len(tr.left) == 0 || !strings.Contains(tr.left[0].heading, words) {
			tr.t.Fatalf("%s: the next example is not under a heading with %q", tr.page, words)
		}
		heading := tr.left[0].heading
		for len(tr.left) > 0 && tr.left[0].heading == heading {
			tr.runNext()
		}
	}
}

func (tr *transcript) runNext() {
	tr.t.Helper()
	next := tr.left[0]
	tr.left = tr.left[1:]
	code := 0
	if len(tr.left) > 0 && tr.left[0].command == "echo $?" {
		_, err := fmt.Sscan(strings.Join(tr.left[0].output, " "), &code)
		testenv.Must(tr.t, err)
		tr.left = tr.left[1:]
	}

	o, hasRun := tr.outcomes[next.command]
	if !hasRun {
		o = finish(tr.t, tr.start("bash", "-o", "pipefail", "-c", "exec 2>&1; "+next.command), nil)
		tr.outcomes[next.command] = o
		tr.t.Logf("$ %s\n%s", next.command, o.stdout)
	}
	o.exits(code)
	if line := next.missingLine(o.stdout); line != "" {
		o.fail("%s shows a line that %q did not print there:\n%s", tr.page, next.command, line)
	}
}

func TestATranscriptIsStaleIfMoreThanItsFiguresDiffer(t *testing.T) {
	const page = "## Step\n```console\n$ ncclrun \\\n  check\n...\nrail 0  5  14.2 MB/s  3%\nerror: node3 is ...\n```\n"
	shown := codeBlocks(page)[0].examples()[0]
	if shown.heading != "Step" || shown.command != "ncclrun   check" {
		t.Fatalf("the example was read as %+v", shown)
	}
	for output, want := range map[string]string{
		"4 ranks\nrail 0 6 1.05 GB/s -12.5%\n\nerror: node3 is slow\n": "",
		"rail 1  5  14.2 MB/s  3%\nerror: node3 is slow\n":             "rail 0  5  14.2 MB/s  3%",
		"rail 0  5  14.2 MB/s  3%  ok\nerror: node3 is slow\n":         "rail 0  5  14.2 MB/s  3%",
		"rail 0  5  14.2 MB/s  3%\nerror: node2 is slow\n":             "error: node3 is ...",
		"error: node3 is slow\nrail 0  5  14.2 MB/s  3%\n":             "error: node3 is ...",
	} {
		if got := shown.missingLine(output); got != want {
			t.Errorf("the line that is missing from %q: got %q, want %q", output, got, want)
		}
	}
}
