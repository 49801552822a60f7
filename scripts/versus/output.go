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

// {dir} is a folder of the run's own, with a matrix in it. A case that starts with "1 " has one process.
var options = []string{
	"all_reduce_perf -b 1K -e 4K -i 1K -w 2 -m 2 -c 2 -N 2 -a 3", "all_reduce_perf -b 1K -e 1K -d all -o all", "sendrecv_perf -b 1K -e 1K -o all",
	"broadcast_perf -b 1K -e 1K -r -1 -a 0", "reduce_perf --minbytes=0.5K --maxb 1K -f2 -r 0x1 -o max -a 2", "all_gather_perf -b 1K -e 1K -c 0 -T 30",
	"all_reduce_perf -b 1K -e 1K -z 1 -C 1 -J {dir}/out.json", "all_reduce_perf -b 1K -e 1K -z 2 -S 1 -u 3", "all_reduce_perf -b 1K -e 1K -z 3 -I 1 -K 1 -J {dir}/out.json",
	"all_reduce_perf -b 1K -e 1K -G 2 -M 1 -R 1", "all_reduce_perf -b 1K -e 1K -y 1 -p 1", "all_gather_perf -b 1K -e 1K -R 2 -x 2",
	"all_reduce_perf -b 1K -e 1K -R 2 -D 1 -V 4", "all_reduce_perf -b 1K -e 1K -R 2 -D 2", "alltoall_perf -b 1K -e 1K -R 2 -D 1", "alltoall_perf -b 1K -e 1K -R 2 -D 2",
	"NCCL_TESTS_SPLIT=MOD2 all_reduce_perf -b 1K -e 1K -J {dir}/out.json", "NCCL_TESTS_SPLIT_MASK=1 all_gather_perf -b 1K -e 1K",
	"NCCL_TESTS_MIN_BW=0.0000001 all_reduce_perf -b 1M -e 1M", "NCCL_TESTS_MIN_BW=100000 all_reduce_perf -b 1K -e 1K -J {dir}/out.json",
	"NCCL_TESTS_ALLTOALLV_SPREAD=0.3 alltoallv_perf -b 1K -e 64K -f 8",
	"NCCL_TESTS_ALLTOALLV_MATRIX_FILE={dir}/matrix NCCL_TESTS_ALLTOALLV_MATRIX_SCALE=1.5 alltoallv_perf -b 1M -e 1M",
	"1 all_reduce_perf", "1 all_reduce_perf -b 8X", "1 all_reduce_perf -b 2K -e 1K", "1 all_reduce_perf -D 1", "1 all_reduce_perf -g 64", "1 all_reduce_perf -t 64",
}

func compareOutput() bool {
	var cases []string
	for _, c := range plan.Standard() {
		cases = append(cases, c.String()+"_perf -b 8 -e 4M -f 8 -J {dir}/out.json")
	}
	cases = slices.DeleteFunc(append(cases, options...), func(line string) bool { return !wanted(line) })
	differences, slots := make([]string, len(cases)), make(chan struct{}, 6)
	var running sync.WaitGroup
	for i, line := range cases {
		running.Go(func() {
			slots <- struct{}{}
			differences[i] = cmp.Diff(observe(peer, line), observe(ours, line))
			<-slots
		})
	}
	running.Wait()
	differing := 0
	for i, difference := range differences {
		if difference != "" {
			differing++
			fmt.Printf("%s (-peer +ours):\n%s\n", cases[i], difference)
		}
	}
	fmt.Printf("%d of %d cases agree\n", len(cases)-differing, len(cases))
	return differing == 0
}

// observe gives a run's exit code, text and JSON, with what must differ masked.
func observe(s side, line string) []string {
	dir, err := os.MkdirTemp("", "versus")
	if err == nil {
		row := strings.Repeat("1000 4096 ", *ranks) + "\n"
		err = os.WriteFile(filepath.Join(dir, "matrix"), []byte(strings.Repeat(row, 2**ranks)), 0o644)
	}
	if err != nil {
		fatal(err)
	}
	defer os.RemoveAll(dir)
	processes := *ranks
	line, alone := strings.CutPrefix(line, "1 ")
	if alone {
		processes = 1
	}
	o := launch(s, processes, strings.ReplaceAll(line, "{dir}", dir)+" -n 3", *share && !alone)
	seen := []string{fmt.Sprint("exit ", o.code)}
	if o.code != 0 && o.code != 7 { // the wording of errors is each program's own
		return seen
	}
	document, _ := os.ReadFile(filepath.Join(dir, "out.json"))
	for line := range strings.Lines(mask(strings.ReplaceAll(o.stdout, dir, ""), textMasks)) {
		seen = append(seen, maskTimings(line))
	}
	return append(seen, strings.SplitAfter(mask(string(document), jsonMasks), "},")...)
}

// Each pair is a pattern and what stands for it.
var (
	textMasks = []string{
		`(?m)^# (nccl-tests|ncclrun) version .*`, "VERSION", `Pid +\d+`, "PID", ` \(shared\)`, "", `(?m)^(# Avg bus bandwidth +: )\S+`, "${1}N",
		`\d{4}-\d\d-\d\d \d\d:\d\d:\d\d`, "DATE TIME", `-?[\d.]+ [KMG]?B\b`, "AMOUNT", `(?s)\n \.\. [^\n]*Test failure.*`, "\nTest failure",
	}
	jsonMasks = []string{
		`"(start_time|end_time)":"[^"]*"`, "$1", `"args":.*,"nccl_version"`, "ARGS ENV", `"pid":\d+`, "PID", ` \(shared\)`, "",
		`"nwrong":(\d+)\.0+`, `"nwrong":$1`, `\d+\.\d{6}`, "N",
	}
	field = regexp.MustCompile(` +\S+`)
)

func mask(text string, masks []string) string {
	for pair := range slices.Chunk(masks, 2) {
		text = regexp.MustCompile(pair[0]).ReplaceAllString(text, pair[1])
	}
	return text
}

// maskTimings keeps a row's size, count, type, operator, root, #wrong and widths.
func maskTimings(line string) string {
	const labels = 52
	if !strings.HasPrefix(line, " ") || len(line) < labels {
		return line
	}
	return line[:labels] + field.ReplaceAllStringFunc(line[labels:], func(cell string) string {
		if text := strings.TrimSpace(cell); text == "0" || text == "N/A" {
			return cell
		}
		return strings.Repeat("_", len(cell))
	})
}
