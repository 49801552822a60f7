// Command versus runs ncclrun beside a build of nccl-tests, on the same GPUs and library, and compares them.
package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"

	"github.com/spf13/pflag"
)

const usage = `usage: versus --peer NCCL_TESTS_BUILD [flags] COMPARISON...

  output     everything but the timings, over all programs and options
  allreduce  all_reduce's time per operation at four sizes
  each       a sweep of ten collectives, also with -n auto; every collective's time, and all_reduce's with -G and -R 2
  kernels    the tuned all-reduce kernel against the better of those of nccl-tests
  wall       all types and operators, check rounds, start-up, and the largest size
  tuned      nccl-tests alone, with and without the table that ncclrun tune writes
  recorder   what the recorder adds to nccl-tests, beside NCCL's Inspector, and to a step of PyTorch's DDP

` + "It exits 1 if outputs differ, or a time per operation is worse than 1.03 times that of nccl-tests " +
	"and outside the spread of nccl-tests.\n" +
	"-n auto must be within 3% of -n 200 from 16 MiB, and repeat as well as nccl-tests below 64 KiB.\n" +
	"The recorder may cost no more than the Inspector, 3% without GPU times, " +
	"and 1% of a step.\n"

// side is one of the two programs that are compared.
type side int

const (
	nccltests side = iota
	ours
)

// versus holds the options, which every comparison follows.
type versus struct {
	folders   [2]string // where each side's programs are
	inspector string
	ranks     int
	runs      int
	shareGPU  bool

	only       *regexp.Regexp
	anyMatched bool // whether any case has matched only
}

func main() {
	var v versus
	pflag.StringVar(&v.folders[nccltests], "peer", "", "the `folder` of all_reduce_perf and the rest, built with MPI=1")
	pflag.StringVar(&v.folders[ours], "ours", "bin", "the `folder` that make build filled")
	pflag.StringVar(&v.inspector, "inspector", "", "the `path` of libnccl-profiler-inspector.so")
	pflag.IntVar(&v.ranks, "ranks", 2, "processes")
	pflag.IntVar(&v.runs, "runs", 7, "alternating runs of each")
	pflag.BoolVar(&v.shareGPU, "share-gpu", false,
		"put all ranks on GPU 0; start MPS first, and use NCCL 2.30 or later")
	only := pflag.String("only", "", "run just the cases, or the collectives of each, that match this `regexp`")
	pflag.Usage = func() { fmt.Fprint(os.Stderr, usage, "\n", pflag.CommandLine.FlagUsages()) }
	pflag.Parse()

	// Each comparison prints what it finds, and reports whether ncclrun passed.
	comparisons := map[string]func() bool{
		"output":    v.compareOutput,
		"allreduce": v.compareAllReduce,
		"each":      v.compareEach,
		"kernels":   v.compareKernels,
		"wall":      v.compareWall,
		"tuned":     v.compareTuned,
		"recorder":  v.compareRecorder,
	}
	anyUnknown := slices.ContainsFunc(pflag.Args(), func(name string) bool { return comparisons[name] == nil })
	pattern, err := regexp.Compile(*only)
	if v.folders[nccltests] == "" || v.runs < 1 || err != nil || pflag.NArg() == 0 || anyUnknown {
		pflag.Usage()
		os.Exit(255)
	}
	v.only = pattern

	status := 0
	for _, name := range pflag.Args() {
		fmt.Printf("== %s\n", name)
		passed := comparisons[name]()
		if !passed {
			status = 1
		}
	}
	if *only != "" && !v.anyMatched {
		fatal(fmt.Errorf("--only %s matches no case", *only))
	}
	os.Exit(status)
}

// wanted reports whether --only lets the named case run.
func (v *versus) wanted(name string) bool {
	if !v.only.MatchString(name) {
		return false
	}
	v.anyMatched = true
	return true
}

func fatal(err error) {
	fmt.Fprintln(os.Stderr, "versus:", err)
	os.Exit(1)
}
