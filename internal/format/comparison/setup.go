package comparison

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/nccltests"
)

// Difference is a part of the set-up that two files both record, and differ in.
type Difference struct {
	What   string `json:"what"`
	Before string `json:"before"`
	After  string `json:"after"`
}

// Differences compares the set-ups of the first run of each file. The result is sorted by What.
func Differences(before, after runfile.File) []Difference {
	earlier := describeSetUp(before.Runs[0], after.Runs[0])
	later := describeSetUp(after.Runs[0], before.Runs[0])

	differences := []Difference{}
	for _, what := range slices.Sorted(maps.Keys(earlier)) {
		d := Difference{What: what, Before: earlier[what], After: later[what]}
		if d.Before != "" && d.After != "" && d.Before != d.After {
			differences = append(differences, d)
		}
	}
	return differences
}

// setUp holds the parts of a run's set-up by name. A part that the file does not record is missing or empty.
type setUp map[string]string

// describeSetUp returns a run's set-up, in the form in which it is compared with the other run's.
func describeSetUp(run, other *result.Report) setUp {
	s := setUp{
		"program":     "ncclrun " + run.Version,
		"back end":    run.Backend,
		"shared GPU":  strconv.FormatBool(run.SharedGPU),
		"NCCL":        run.Software.NCCL,
		"CUDA driver": run.Software.CUDADriver,
		"MPI":         run.Software.MPI,
	}
	// A file in the layout of nccl-tests has a version only if ncclrun printed it.
	if run.Command == nccltests.Command && run.Version == "" {
		s["program"] = nccltests.Command
		delete(s, "shared GPU")
	}

	if len(run.Ranks) > 0 {
		s["ranks"] = strconv.Itoa(len(run.Ranks))
		s["GPU"] = describeGPUs(run)
		s["groups"] = describeSplit(run)
	}
	if run.Soak != nil {
		s["load"] = strconv.FormatBool(run.Soak.Load != nil)
	}
	s.addSettings(run)
	s.addVariables(run, other)
	s["hosts"] = describeHosts(run, other)
	return s
}

// describeGPUs lists the models of a run's GPUs. Their names show whether they were shared,
// so that sharing is also noticed beside a file of nccl-tests, which has no field for it.
func describeGPUs(run *result.Report) string {
	var models []string
	for _, rank := range run.Ranks {
		name := strings.TrimSuffix(rank.GPUName, result.SharedSuffix)
		if run.SharedGPU {
			name += result.SharedSuffix
		}
		models = append(models, name)
	}
	slices.Sort(models)
	return human.List(slices.Compact(models))
}

// nccltestsSettings are the settings that the output of nccl-tests always records.
var nccltestsSettings = []string{
	"max_bytes", "iters", "warmup_iters", "agg_iters", "checks", "graph_launches", "threads", "gpus_per_thread",
}

// addSettings adds a run's settings under their JSON keys.
func (s setUp) addSettings(run *result.Report) {
	// Settings are plain data, so neither step can fail.
	var settings map[string]json.RawMessage
	text, _ := json.Marshal(run.Settings)
	_ = json.Unmarshal(text, &settings)

	for name, value := range settings {
		if run.Command != nccltests.Command || slices.Contains(nccltestsSettings, name) {
			s[name] = string(value)
		}
	}
	if run.Settings != nil && run.Settings.IsAuto() {
		s["iters"] = plan.Auto
	}
}

// addVariables adds the run's value of each variable that is set in either run.
func (s setUp) addVariables(run, other *result.Report) {
	if run.Environment == nil || other.Environment == nil {
		return // The text of nccl-tests records no environment.
	}

	for _, environment := range []map[string]string{run.Environment, other.Environment} {
		for name := range environment {
			// Only NCCL's variables are recorded by every command.
			if run.Command == other.Command || strings.HasPrefix(name, "NCCL_") {
				s[name] = cmp.Or(run.Environment[name], "unset")
			}
		}
	}
}

// describeHosts counts a run's hosts, and names those that the other run does not have.
func describeHosts(run, other *result.Report) string {
	hosts := run.Hosts()
	if len(hosts) == 0 {
		return ""
	}
	count := strconv.Itoa(len(hosts))

	inOther := map[string]bool{}
	for _, host := range other.Hosts() {
		inOther[host] = true
	}
	onlyHere := slices.DeleteFunc(hosts, func(host string) bool { return inOther[host] })
	if len(onlyHere) == 0 {
		return count
	}
	return count + " with " + human.List(onlyHere)
}
