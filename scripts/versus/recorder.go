package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// A profiler is a way to watch a job. In its settings, %s is the folder for its files.
type profiler struct{ name, settings string }

const (
	unwatched    = "no profiler"
	launchesOnly = "recorder, launches only"
	withGPUTimes = "recorder"
	inspector    = "Inspector"
)

// inspectorSettings have the Inspector write once a second. With no interval it writes nothing.
const inspectorSettings = " NCCL_INSPECTOR_ENABLE=1 NCCL_INSPECTOR_DUMP_THREAD_INTERVAL_MICROSECONDS=1000000" +
	" NCCL_INSPECTOR_DUMP_DIR=%s"

// compareRecorder times programs that are not ours, with and without the recorder, and with NCCL's Inspector.
func (v *versus) compareRecorder() bool {
	if v.inspector == "" {
		fatal(errors.New("recorder needs --inspector"))
	}
	recorder := "NCCL_PROFILER_PLUGIN=" + v.path(ours, "libnccl-profiler-ncclrun.so") + " NCCLRUN_RECORDER_DIR=%s"
	none := profiler{name: unwatched}
	full := profiler{name: withGPUTimes, settings: recorder}

	ok := true
	if name := "all_reduce, 8 KiB"; v.wanted(name) {
		us := v.timeUnder(name, "us", v.smallAllReduce, none, full,
			profiler{name: launchesOnly, settings: recorder + " NCCLRUN_RECORDER_GPU_TIMES=0"},
			profiler{name: inspector, settings: "NCCL_PROFILER_PLUGIN=" + v.inspector + inspectorSettings})
		ok = us[withGPUTimes] <= us[inspector] && us[launchesOnly] <= 1.03*us[unwatched]
	}
	if name := "a step of DDP"; v.wanted(name) {
		ms := v.timeUnder(name, "ms", v.trainingStep, none, full)
		ok = ok && ms[withGPUTimes] <= 1.01*ms[unwatched]
	}
	return ok
}

// timeUnder measures under each profiler in turn, starting each run with the next one. It prints and returns the
// medians by name. The ratios are to the first profiler.
func (v *versus) timeUnder(
	work, unit string, measure func(settings string) float64, profilers ...profiler,
) map[string]float64 {
	runs := map[string][]float64{}
	for run := range v.runs {
		for i := range profilers {
			p := profilers[(run+i)%len(profilers)]
			runs[p.name] = append(runs[p.name], p.watch(measure))
		}
	}

	medians := map[string]float64{}
	for _, p := range profilers {
		all := runs[p.name]
		medians[p.name] = result.Median(all)
		fmt.Printf("%-18s %-24s %8.2f %s (%.2f to %.2f)  ratio %.3f\n", work, p.name,
			medians[p.name], unit, slices.Min(all), slices.Max(all), medians[p.name]/medians[profilers[0].name])
	}
	return medians
}

// watch measures once. NCCL goes on without a plugin that fails to load, so a profiler must leave a file.
func (p profiler) watch(measure func(settings string) float64) float64 {
	if p.settings == "" {
		return measure("")
	}
	dir := tempDir()
	defer os.RemoveAll(dir)
	figure := measure(fmt.Sprintf(p.settings, dir))
	if files, _ := filepath.Glob(dir + "/*"); len(files) == 0 {
		fatal(fmt.Errorf("%s left no file", p.name))
	}
	return figure
}

// smallAllReduce returns the microseconds that nccl-tests reports for 8 KiB.
func (v *versus) smallAllReduce(settings string) float64 {
	t := times{}
	t.add(v.mustRun(nccltests, v.ranks, settings+" all_reduce_perf -b 8K -e 8K -n 1000 -N 9"))
	return t[8<<10][0]
}

var stepMilliseconds = regexp.MustCompile(`rank 0: finished \d+ steps of ([\d.]+) ms`)

// trainingStep returns the milliseconds of a median step of the tests' DDP job, which here never waits for data.
func (v *versus) trainingStep(settings string) float64 {
	o := execute(splitLine(fmt.Sprintf("%s torchrun --standalone --local-addr 127.0.0.1 --nproc-per-node %d "+
		"test/e2e/testdata/training/train.py healthy --steps 120 --load-ms 0 --layers 16 --batch 32768",
		settings, v.ranks)))
	found := stepMilliseconds.FindStringSubmatch(o.stdout)
	if o.code != 0 || found == nil {
		fatal(fmt.Errorf("the training exited %d:\n%s%s", o.code, o.stdout, o.stderr))
	}
	ms, err := strconv.ParseFloat(found[1], 64)
	if err != nil {
		fatal(err)
	}
	return ms
}
