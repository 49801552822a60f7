package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/google/go-cmp/cmp"

	"github.com/ncclrun/ncclrun/internal/model/plan"
)

// outputCases returns the lines whose output is compared: a sweep of each collective, and then the options.
// In a line, {dir} is a new folder with a matrix in it. A line that starts with "1 " runs as one process.
func outputCases() []string {
	var cases []string
	for _, c := range plan.Standard() {
		cases = append(cases, c.String()+"_perf -b 8 -e 4M -f 8 -J {dir}/out.json")
	}
	return append(cases,
		"all_reduce_perf -b 1K -e 4K -i 1K -w 2 -m 2 -c 2 -N 2 -a 3",
		"all_reduce_perf -b 1K -e 1K -d all -o all",
		"sendrecv_perf -b 1K -e 1K -o all",
		"broadcast_perf -b 1K -e 1K -r -1 -a 0",
		"reduce_perf --minbytes=0.5K --maxb 1K -f2 -r 0x1 -o max -a 2",
		"all_gather_perf -b 1K -e 1K -c 0 -T 30",
		"all_reduce_perf -b 1K -e 1K -z 1 -C 1 -J {dir}/out.json",
		"all_reduce_perf -b 1K -e 1K -z 2 -S 1 -u 3",
		"all_reduce_perf -b 1K -e 1K -z 3 -I 1 -K 1 -J {dir}/out.json",
		"all_reduce_perf -b 1K -e 1K -G 2 -M 1 -R 1",
		"all_reduce_perf -b 1K -e 1K -y 1 -p 1",
		"all_gather_perf -b 1K -e 1K -R 2 -x 2",
		"all_reduce_perf -b 1K -e 1K -R 2 -D 1 -V 4",
		"all_reduce_perf -b 1K -e 1K -R 2 -D 2",
		"alltoall_perf -b 1K -e 1K -R 2 -D 1",
		"alltoall_perf -b 1K -e 1K -R 2 -D 2",
		"NCCL_TESTS_SPLIT=MOD2 all_reduce_perf -b 1K -e 1K -J {dir}/out.json",
		"NCCL_TESTS_SPLIT_MASK=1 all_gather_perf -b 1K -e 1K",
		"NCCL_TESTS_MIN_BW=0.0000001 all_reduce_perf -b 1M -e 1M",
		"NCCL_TESTS_MIN_BW=100000 all_reduce_perf -b 1K -e 1K -J {dir}/out.json",
		"NCCL_TESTS_ALLTOALLV_SPREAD=0.3 alltoallv_perf -b 1K -e 64K -f 8",
		"NCCL_TESTS_ALLTOALLV_MATRIX_FILE={dir}/matrix NCCL_TESTS_ALLTOALLV_MATRIX_SCALE=1.5 "+
			"alltoallv_perf -b 1M -e 1M",
		"1 all_reduce_perf",
		"1 all_reduce_perf -b 8X",
		"1 all_reduce_perf -b 2K -e 1K",
		"1 all_reduce_perf -D 1",
		"1 all_reduce_perf -g 64",
		"1 all_reduce_perf -t 64",
	)
}

// compareOutput runs every case on both sides, and prints how their outputs differ.
func (v *versus) compareOutput() bool {
	cases := slices.DeleteFunc(outputCases(), func(line string) bool { return !v.wanted(line) })

	const jobsAtOnce = 6
	slots := make(chan struct{}, jobsAtOnce)
	differences := make([]string, len(cases))
	var running sync.WaitGroup
	for i, line := range cases {
		running.Go(func() {
			slots <- struct{}{}
			theirs := v.maskedOutput(nccltests, line)
			mine := v.maskedOutput(ours, line)
			<-slots
			differences[i] = cmp.Diff(theirs, mine)
		})
	}
	running.Wait()

	differing := 0
	for i, difference := range differences {
		if difference != "" {
			differing++
			fmt.Printf("%s (-nccl-tests +ours):\n%s\n", cases[i], difference)
		}
	}
	fmt.Printf("%d of %d cases agree\n", len(cases)-differing, len(cases))
	return differing == 0
}

// maskedOutput runs a case. It returns the exit code, the text and the JSON, in pieces that suit a diff, and with
// whatever differs between any two runs masked.
func (v *versus) maskedOutput(s side, line string) []string {
	dir := tempDir()
	defer os.RemoveAll(dir)
	matrixRow := strings.Repeat("1000 4096 ", v.ranks) + "\n"
	writeFile(filepath.Join(dir, "matrix"), strings.Repeat(matrixRow, 2*v.ranks))

	processes := v.ranks
	line, alone := strings.CutPrefix(line, "1 ")
	if alone {
		processes = 1
	}
	o := v.launch(s, processes, strings.ReplaceAll(line, "{dir}", dir)+" -n 3", v.shareGPU && !alone)

	pieces := []string{fmt.Sprint("exit ", o.code)}
	const badVerdict = 7
	if o.code != 0 && o.code != badVerdict {
		return pieces // Each program has its own wording for errors.
	}
	for textLine := range strings.Lines(maskText(strings.ReplaceAll(o.stdout, dir, ""))) {
		pieces = append(pieces, maskTimings(textLine))
	}
	document, _ := os.ReadFile(filepath.Join(dir, "out.json")) // A case with no -J leaves no file.
	return append(pieces, strings.SplitAfter(maskJSON(string(document)), "},")...)
}

func maskText(text string) string {
	text = replace(text, `(?m)^# (nccl-tests|ncclrun) version .*`, "VERSION")
	text = replace(text, `Pid +\d+`, "PID")
	text = replace(text, ` \(shared\)`, "")
	text = replace(text, `(?m)^(# Avg bus bandwidth +: )\S+`, "${1}N")
	text = replace(text, `\d{4}-\d\d-\d\d \d\d:\d\d:\d\d`, "DATE TIME")
	text = replace(text, `-?[\d.]+ [KMG]?B\b`, "AMOUNT")
	return replace(text, `(?s)\n \.\. [^\n]*Test failure.*`, "\nTest failure")
}

func maskJSON(text string) string {
	text = replace(text, `"(start_time|end_time)":"[^"]*"`, "$1")
	text = replace(text, `"args":.*,"nccl_version"`, "ARGS ENV")
	text = replace(text, `"pid":\d+`, "PID")
	text = replace(text, ` \(shared\)`, "")
	text = replace(text, `"nwrong":(\d+)\.0+`, `"nwrong":$1`)   // This keeps the count from the next mask.
	text = replace(text, `("errors":\["[^"]*"),.*"\],`, "$1],") // Our reasons for a failure follow NCCL's last error.
	return replace(text, `\d+\.\d{6}`, "N")
}

func replace(text, pattern, replacement string) string {
	return regexp.MustCompile(pattern).ReplaceAllString(text, replacement)
}

// paddedCell matches a cell of a row, with the spaces that align it.
var paddedCell = regexp.MustCompile(` +\S+`)

// maskTimings blanks the times and bandwidths of a row. It keeps the size, count, type, operator, root and #wrong, and
// the width of every column. Other lines pass unchanged.
func maskTimings(line string) string {
	const labelsWidth = 52 // the columns from the size to the root
	if !strings.HasPrefix(line, " ") || len(line) < labelsWidth {
		return line
	}
	return line[:labelsWidth] + paddedCell.ReplaceAllStringFunc(line[labelsWidth:], func(cell string) string {
		if text := strings.TrimSpace(cell); text == "0" || text == "N/A" {
			return cell
		}
		return strings.Repeat("_", len(cell))
	})
}
