package standin

import (
	"errors"
	"testing"
)

func TestOnlyAChildThatPassedPasses(t *testing.T) {
	const passed = "--- PASS: TestA (0.01s)\n"
	for _, c := range []struct {
		output string
		err    error
		want   string
	}{
		{output: passed},
		{output: passed, err: errors.New("exit status 66"), want: "failed (exit status 66)"},
		{output: "--- SKIP: TestA (0.00s)\nPASS\n", want: "skipped a test"},
		{output: passed + "    --- SKIP: TestA/b (0.00s)\n", want: "skipped a test"},
		{output: "testing: warning: no tests to run\nPASS\n", want: "ended before the test had passed"},
		{output: "--- PASS: TestAB (0.01s)\n", want: "ended before the test had passed"},
	} {
		if got := childProblem("TestA", c.output, c.err); got != c.want {
			t.Errorf("output %q and error %v: got %q, want %q", c.output, c.err, got, c.want)
		}
	}
}
