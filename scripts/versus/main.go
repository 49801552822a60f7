// Command versus runs ncclrun beside a build of nccl-tests, on the same GPUs and library, and compares them.
package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

const usage = `usage: versus --peer NCCL_TESTS_BUILD [flags] COMPARISON...

  output     everything but the timings, over all programs and options
  allreduce  all_reduce's time per operation at four sizes
  each       a sweep of ten collectives; every collective's time, and all_reduce's with -G and -R 2
  kernels    the tuned all-reduce kernel against the better of the peer's
  wall       all types and operators, check rounds, start-up, and the largest size
  tuned      the peer alone, with and without the table that ncclrun tune writes

It exits 1 if outputs differ, or a time per operation is worse than 1.03 times the peer's and outside the peer's spread.
`

type side int

const (
	peer side = iota
	ours
)

var (
	folders = [...]*string{peer: pflag.String("peer", "", "the `folder` of all_reduce_perf and the rest, built with MPI=1"), ours: pflag.String("ours", "bin", "the `folder` that make build filled")}
	ranks   = pflag.Int("ranks", 2, "processes")
	runs    = pflag.Int("runs", 7, "alternating runs of each")
	share   = pflag.Bool("share-gpu", false, "put all ranks on GPU 0; start MPS first, and use NCCL 2.30 or later")
	only    = pflag.String("only", "", "run just the cases, or the collectives of each, that match this `regexp`")
)

var comparisons = map[string]func() bool{
	"output": compareOutput, "allreduce": compareAllReduce, "each": compareEach, "kernels": compareKernels, "wall": compareWall, "tuned": compareTuned,
}

func main() {
	pflag.Usage = func() { fmt.Fprint(os.Stderr, usage, "\n", pflag.CommandLine.FlagUsages()) }
	pflag.Parse()
	known := slices.Collect(maps.Keys(comparisons))
	_, badPattern := regexp.Compile(*only)
	if *folders[peer] == "" || *runs < 1 || badPattern != nil || pflag.NArg() == 0 || slices.ContainsFunc(pflag.Args(), func(name string) bool { return !slices.Contains(known, name) }) {
		pflag.Usage()
		os.Exit(255)
	}
	status := 0
	for _, name := range pflag.Args() {
		fmt.Printf("== %s\n", name)
		if !comparisons[name]() {
			status = 1
		}
	}
	if *only != "" && !anyWanted {
		fatal(fmt.Errorf("--only %s matches no case", *only))
	}
	os.Exit(status)
}

var anyWanted bool

func wanted(name string) bool {
	matches := regexp.MustCompile(*only).MatchString(name)
	anyWanted = anyWanted || matches
	return matches
}

type outcome struct {
	stdout, stderr string
	code           int
	took           time.Duration
}

// launch runs a line such as "NAME=value all_reduce_perf -b 8" under mpirun.
func launch(s side, processes int, line string, shared bool) outcome {
	words := strings.Fields(line)
	at := slices.IndexFunc(words, func(word string) bool { return !strings.Contains(word, "=") })
	program, _ := filepath.Abs(filepath.Join(*folders[s], words[at]))
	args := slices.Concat([]string{"--oversubscribe", "--bind-to", "none", "-np", fmt.Sprint(processes), program}, words[at+1:])
	env := append(os.Environ(), words[:at]...)
	if shared && s == ours {
		args = append(args, "--share-gpu")
	} else if shared {
		env = append(env, "NCCL_TESTS_DEVICE=0", "NCCL_MULTI_RANK_GPU_ENABLE=1")
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "mpirun", args...)
	var stdout, stderr strings.Builder
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = env, &stdout, &stderr, 5*time.Second
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	start := time.Now()
	if err := cmd.Run(); cmd.ProcessState == nil {
		fatal(err)
	}
	return outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode(), time.Since(start)}
}

// succeed is launch for a run that must pass.
func succeed(s side, processes int, line string) outcome {
	o := launch(s, processes, line, *share)
	if o.code != 0 {
		fatal(fmt.Errorf("%s in %s exited %d:\n%s%s", line, *folders[s], o.code, o.stdout, o.stderr))
	}
	return o
}

func fatal(err error) {
	fmt.Fprintln(os.Stderr, "versus:", err)
	os.Exit(1)
}

// alternate calls measure for each side in turn, and swaps which goes first.
func alternate(measure func(s side)) {
	for run := range *runs {
		measure(side(run % 2))
		measure(side(1 - run%2))
	}
}
