package nccltests

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

func readLog(t testing.TB, name string) string { return readSample(t, "logs/"+name+".log") }

// summaries reads a log as a file called job.out, and describes each run in a line.
func summaries(t *testing.T, text string) []string {
	t.Helper()
	runs := mustParse(t, text, "job.out")
	KeepApart(runs, func(i int) string { return "run " + strconv.Itoa(i+1) })

	var lines []string
	for _, run := range runs {
		line := fmt.Sprintf("%s, %d ranks on %v", run.Status, len(run.Ranks), run.Hosts())
		for _, curve := range result.Curves(run.Results) {
			line += "; " + curve.String() + ":"
			for _, point := range curve.Points {
				for _, row := range point.Rows {
					line += fmt.Sprint(" ", row.TimeUS)
				}
			}
		}
		for _, f := range run.Findings {
			line += fmt.Sprintf("; %s %s", f.Severity, f.Kind)
		}
		lines = append(lines, line)
	}
	return lines
}

// both describes a series that has the same times out of place and in place.
func both(series, times string) string {
	return fmt.Sprintf("; %[1]s: %[2]s; %[1]s, in place: %[2]s", series, times)
}

func replaceAll(text, pattern, with string) string {
	return regexp.MustCompile(pattern).ReplaceAllString(text, with)
}

// interleave takes a line from each of two logs of one length in turn, with a prefix for each log.
func interleave(first, second, firstPrefix, secondPrefix string) string {
	var text strings.Builder
	others := slices.Collect(strings.Lines(second))
	for i, line := range slices.Collect(strings.Lines(first)) {
		clock := fmt.Sprintf("03:04:%02d ", i)
		text.WriteString(clock + firstPrefix + line + clock + secondPrefix + others[i])
	}
	return text.String()
}

const (
	passedOnTwo = "ok, 2 ranks on [birch cedar]"
	failedOnTwo = "failed, 2 ranks on [birch cedar]"
	allReduce   = "all_reduce float sum"
	goodTimes   = "104.9 209.7 419.4"
)

type logCase struct {
	text string
	want []string
}

func checkLogs(t *testing.T, cases map[string]logCase) {
	t.Helper()
	for name, c := range cases {
		if diff := cmp.Diff(c.want, summaries(t, c.text)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestEveryReleasesLayoutIsRead(t *testing.T) {
	good := readLog(t, "good")
	goodRun := []string{passedOnTwo + both(allReduce, goodTimes)}
	first := readLog(t, "layout-2018")
	firstRows := both(allReduce, "131 524 2097")
	firstBroadcast := strings.NewReplacer(" op ", " root ", " sum ", " 1 ").Replace(first)
	firstBroadcast = replaceAll(firstBroadcast, `(?m)^(.*(float|algbw).*?)( +\S+){4}$`, "$1")
	rccl := strings.NewReplacer(
		"# nThread 1 nGpus 1", "# nThreads: 1 nGpus: 1 nRanks: 1",
		"# Using devices", "rccl-tests: Version develop:0000000\n# Using devices",
		"#wrong\n", "#wrong     algo     proto   nchannels\n",
		"      0\n", "      0    Ring    SIMPLE   32\n",
	).Replace(good)

	checkLogs(t, map[string]logCase{
		"the control":        {good, goodRun},
		"a collector":        {readLog(t, "paren-prefix"), goodRun},
		"JSON lines":         {replaceAll(good, `(?m)^(.+)$`, `{"log":"$1\n","stream":"stdout"}`), goodRun},
		"one JSON string":    {strconv.Quote(good), goodRun},
		"rccl-tests":         {rccl, goodRun},
		"2018":               {first, []string{"ok, 2 ranks on [birch]" + firstRows}},
		"2018 with no heads": {replaceAll(first, `(?m)^(#|nT).*\n`, ""), []string{"ok, 2 ranks on []" + firstRows}},
		"2018's broadcast": {
			firstBroadcast, []string{"ok, 2 ranks on [birch]; broadcast float, root 1: 131 524 2097"},
		},
		"in place only": {
			readLog(t, "in-place-only"), []string{passedOnTwo + "; " + allReduce + ", in place: " + goodTimes},
		},
		"out of place only": {
			"$ all_reduce_perf\n" + strings.Replace(readLog(t, "in-place-only"), "in-place", "out-of-place", 1),
			[]string{passedOnTwo + "; " + allReduce + ": " + goodTimes},
		},
		"rccl-tests' types": {
			replaceAll(good, `(\d+) +\d+ +float`, "$1 $1 fp8_e4m3"),
			[]string{passedOnTwo + both("all_reduce f8e4m3 sum", goodTimes)},
		},
	})
}

func TestNoFailureIsDropped(t *testing.T) {
	good := readLog(t, "good")
	failedAs := func(kind string) []string {
		return []string{failedOnTwo + both(allReduce, goodTimes) + "; error " + kind}
	}
	unclosed, _, _ := strings.Cut(readLog(t, "no-hash-failed"), " Out of")
	wrongData := []string{"failed, 2 ranks on []" + both(allReduce, "104.9 209.7") + "; error wrong_data"}
	document := readSample(t, "all_reduce.json")
	jsonRun := "failed, 2 ranks on [node01 7f3a9c0d11]; " + allReduce + ": 16 64 25000; " +
		allReduce + ", in place: 12.8 51.2 24000; error below_minimum"

	checkLogs(t, map[string]logCase{
		"below the minimum":  {readLog(t, "min-bw-failed"), failedAs("below_minimum")},
		"the same in JSON":   {strings.Replace(document, `"unchecked"`, `"false"`, 1), []string{jsonRun}},
		"a footer with no #": {readLog(t, "no-hash-failed"), wrongData},
		"rccl-tests' mark":   {strings.Replace(unclosed, "5e-01", "5e-01*", 1), wrongData},
		"HIP":                {good + "birch: Test HIP failure common.cu:9 'out of memory'\n", failedAs("error")},
		"CUDA in 2018":       {good + "Cuda failure common.cu:9 'out of memory'\n", failedAs("error")},
		"srun":               {good + "srun: error: cedar: task 1: Segmentation fault\n", failedAs("error")},
		"mpirun": {
			good + "mpirun noticed that process rank 1 with PID 7 on node cedar exited on signal 9.\n",
			failedAs("error"),
		},
		"before any heading": {
			"birch: Test CUDA failure common.cu:9 'invalid device ordinal'\n",
			[]string{"failed, 0 ranks on []; error error"},
		},
		"a footer alone": {
			good + "# Out of bounds values : 2 FAILED\n",
			[]string{passedOnTwo + both(allReduce, goodTimes), "failed, 0 ranks on []; error wrong_data"},
		},
		"no rows": {replaceAll(good, `.*float.*\n`, ""), []string{failedOnTwo + "; error nothing_measured"}},
	})
}

func TestRunsThatMayDifferAreKeptApart(t *testing.T) {
	good := readLog(t, "good")
	goodRun := passedOnTwo + both(allReduce, goodTimes)
	elsewhere := strings.NewReplacer("birch", "elm", "cedar", "fir").Replace(good)
	slower := strings.NewReplacer("104.9", "105.9", "209.7", "210.7", "419.4", "420.4").Replace(elsewhere)
	gathered := passedOnTwo + both("all_gather float", "52.4 104.9 209.7")
	exchanged := passedOnTwo + both("alltoall float", "262.1 524.3 1048.6")
	rooted := strings.ReplaceAll(readLog(t, "unnamed-a"), "none      -1", "none       0")
	rootedAs := func(name string) string { return passedOnTwo + both(name+" float, root 0", "52.4 104.9 209.7") }
	died, _, _ := strings.Cut(good, "     2097152")
	rows := replaceAll(good, `(?m)^#.*\n`, "")
	const alone = "10.5 21 41.9"

	checkLogs(t, map[string]logCase{
		"a root prompt":    {readLog(t, "root-prompt"), []string{gathered, exchanged}},
		"told by the rows": {readLog(t, "unnamed-a") + readLog(t, "unnamed-b"), []string{gathered, exchanged}},
		"not told":         {rooted + rooted, []string{rootedAs("unknown (run 1)"), rootedAs("unknown (run 2)")}},
		"told by a prompt": {
			"~# ./gather_perf\n" + rooted + "~# ./scatter_perf\n" + rooted + rooted,
			[]string{rootedAs("gather"), rootedAs("scatter"), rootedAs("unknown (run 3)")},
		},
		"told by a blank": {
			strings.NewReplacer("none", "", "20.00", "10.00").Replace(readLog(t, "unnamed-a")),
			[]string{strings.ReplaceAll(gathered, "all_gather", "hypercube")},
		},
		"told of two": {"for p in gather_perf scatter_perf\n" + rooted, []string{rootedAs("unknown (run 1)")}},
		"elided ranks": {readLog(t, "ranks-elided"), []string{
			"ok, 8 ranks on [hazel]" + both(allReduce, "26.2 52.4 104.9"),
			"ok, 64 ranks on [hazel]" + both(allReduce, goodTimes),
		}},
		"the last ranks elided": {
			replaceAll(readLog(t, "unnamed-a"), `.*Rank  1.*\n`, "...\n"),
			[]string{strings.Replace(gathered, " cedar", "", 1)},
		},
		"each its own job": {readLog(t, "each-its-own-job"), []string{
			"failed, 2 ranks on [cedar]" + both(allReduce, alone) + "; error never_joined",
			"failed, 2 ranks on [birch]" + both(allReduce+", group 1", alone) + "; error never_joined",
		}},
		"at once, with labels": {interleave(good, slower, "birch: ", "elm: "), []string{
			goodRun + "; warning never_joined",
			"ok, 2 ranks on [elm fir]" + both(allReduce+", group 1", "105.9 210.7 420.4") + "; warning never_joined",
		}},
		"repeats, and other hosts": {good + elsewhere + good, []string{
			goodRun, "ok, 2 ranks on [elm fir]" + both(allReduce+", group 1", goodTimes), goodRun,
		}},
		"bare rows": {rows + rows, []string{
			"interrupted, 2 ranks on []" + both(allReduce, goodTimes),
			"interrupted, 2 ranks on []" + both(allReduce+", group 1", goodTimes),
		}},
		"cycles after a run that died": {died + strings.Replace(good, rows, rows+rows, 1), []string{
			"interrupted, 2 ranks on [birch cedar]" + both(allReduce, "104.9"),
			passedOnTwo + both(allReduce, "104.9 104.9 209.7 209.7 419.4 419.4"),
		}},
	})
}

func TestWhatALogLacksIsNoted(t *testing.T) {
	good := readLog(t, "good")
	for want, text := range map[string]string{
		"at least 8 ranks, of which the file lists 1": readLog(t, "ranks-elided"),
		"1 row could not be read whole":               strings.Replace(good, "524288     float", "52", 1),
		"but not that run's table":                    good + "# Out of bounds values : 0 OK\n",
		"NCCL's last error was: no route":             good + "# error: no route\n",
		"whether gather or scatter ran":               strings.ReplaceAll(readLog(t, "unnamed-a"), " -1 ", " 0 "),
	} {
		if notes := mustParse(t, text, "job.out")[0].Notes; len(notes) != 1 || !strings.Contains(notes[0], want) {
			t.Errorf("got the notes %q, want one with %q", notes, want)
		}
	}
}

func TestEveryLaunchersReportOfADeathFailsTheRun(t *testing.T) {
	for _, report := range []string{
		"prterun noticed that process rank 1 with PID 701 on node cedar exited on\nsignal 11 (Segmentation fault).",
		"mpirun has exited due to process rank 1 with PID 0 on\nnode cedar exiting improperly.",
		"=   BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES",
		"slurmstepd: error: *** STEP 12.0 ON birch CANCELLED AT 2026-01-01T00:00:00 DUE TO TIME LIMIT ***",
	} {
		if run := mustParse(t, readLog(t, "good")+report+"\n", "job.out")[0]; !run.HasErrors() {
			t.Errorf("the run passed before %q", report)
		}
	}
}
