package nccltests

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"pgregory.net/rapid"
)

// parsed returns the flags that a command line sets, as name=value in order of name.
func parsed(line string) (set string, warnings []string, err error) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	for name, short := range map[string]string{
		"minbytes": "b", "maxbytes": "e", "stepbytes": "i", "stepfactor": "f", "root": "r",
		"blocking": "z", "cudagraph": "G", "memory": "M", "per_iter_timing": "I", "per_iter_skip": "K",
		"device_cta_count": "V", "op": "o", "check": "c", "max-regression": "",
	} {
		flags.StringP(name, short, "0", "")
	}
	flags.IntP("iters", "n", 20, "")

	warnings, err = Parse(flags, strings.Fields(line))
	var pairs []string
	flags.Visit(func(f *pflag.Flag) { pairs = append(pairs, f.Name+"="+f.Value.String()) })
	return strings.Join(pairs, " "), warnings, err
}

// checkParse checks the flags that a command line sets, and the number of its warnings.
func checkParse(t *testing.T, line, want string, wantWarnings int) {
	t.Helper()
	got, warnings, err := parsed(line)
	if err != nil {
		t.Errorf("%s: %v", line, err)
		return
	}
	if got != want {
		t.Errorf("%s: sets %q, want %q", line, got, want)
	}
	if len(warnings) != wantWarnings {
		t.Errorf("%s: got the warnings %q, want %d", line, warnings, wantWarnings)
	}
}

func TestOptionsAreReadAsGetoptAndCReadThem(t *testing.T) {
	for line, want := range map[string]string{
		"-f2 -b8":                        "minbytes=8 stepfactor=2",
		"--min=1k --max 2G --stepf 0x10": "maxbytes=2147483648 minbytes=1024 stepfactor=16",
		"--max-regression 010":           "max-regression=010",
		"stray -n 010 words":             "iters=8",
		"-n 5 -n 7x":                     "iters=7",
		"-f 1.5 -c yes -M 2":             "check=0 memory=1 stepfactor=1",
		"-b 32MB -e 1.5GiB -i 1e3":       "maxbytes=1610612736 minbytes=33554432 stepbytes=1000",
		"-b 0x10 -e 010 -i .5k":          "maxbytes=10 minbytes=16 stepbytes=512",
		"-r all -o 010":                  "op=010 root=-1",
		"-r -1 -- --min":                 "root=-1",
		"-I 1 -K 19 -V 128":              "device_cta_count=128 per_iter_skip=19 per_iter_timing=1",
	} {
		checkParse(t, line, want, 0)
	}
}

func TestConflictsAreDroppedWithAWarning(t *testing.T) {
	for _, c := range []struct {
		line, want string
		warnings   int
	}{
		{line: "-I 1 -G 2", want: "cudagraph=2", warnings: 1},
		{line: "-I 2", want: "", warnings: 1},
		{line: "-z 3 -G 1", want: "cudagraph=1", warnings: 1},
		{line: "-z 2 -G 1", want: "blocking=2 cudagraph=1", warnings: 0},
		{line: "-K 2", want: "", warnings: 1},
		{line: "-I 1 -K 20", want: "per_iter_timing=1", warnings: 1},
		{line: "-I 1 -K 3 -n 3", want: "iters=3 per_iter_timing=1", warnings: 1},
		{line: "-I 1 -K 2 -G 1", want: "cudagraph=1", warnings: 2},
		{line: "-V 0", want: "", warnings: 1},
		{line: "-V 129", want: "", warnings: 1},
	} {
		checkParse(t, c.line, c.want, c.warnings)
	}
}

func TestBadOptionsAreNamed(t *testing.T) {
	for line, want := range map[string]string{
		"-b 8B":    `"8B" for --minbytes`,
		"-e 1T":    `"1T" for --maxbytes`,
		"-b -8":    "a size is",
		"-b inf":   "a size is",
		"-b 1e30":  "a size is",
		"--step 2": "--stepbytes or --stepfactor",
		"--nope 1": "--nope",
		"-n":       "needs an argument",
	} {
		if _, _, err := parsed(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}

func TestIntegersInAnyBaseSurviveTrailingJunk(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.Int64().Draw(t, "n")
		form := rapid.SampledFrom([]string{"%d", " %+d", "%#x", "%#X", "%#o", "%#b"}).Draw(t, "form")
		text := fmt.Sprintf(form, want) + rapid.StringMatching(`([g-w.,_ ].*)?`).Draw(t, "junk")
		if got, found := leadingInteger(text); got != want || !found {
			t.Fatalf("%q reads as %d, %t; want %d, true", text, got, found, want)
		}
	})
}

func TestProgramNames(t *testing.T) {
	for path, want := range map[string]string{
		"/opt/bin/all_reduce_perf": "all_reduce",
		"reduce_perf_mpi":          "reduce",
		"./alltoallv_perf":         "alltoallv",
		"reduce_scatter_perf":      "reduce_scatter",
		"ncclrun":                  "none",
		"/gather_perf/ncclrun":     "none",
	} {
		got := "none"
		if collective, found := CollectiveOf(path); found {
			got = collective.String()
		}
		if got != want {
			t.Errorf("%s stands for %s, want %s", path, got, want)
		}
	}
}
