package comparison

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/nccltests"
)

// Difference is a part of the set-up that two files both record, and differ in.
type Difference struct {
	What   string `json:"what"`
	Before string `json:"before"`
	After  string `json:"after"`
}

const unset = "unset"

// Differences goes by the first run of each file.
func Differences(before, after runfile.File) []Difference {
	a, b := before.Runs[0], after.Runs[0]
	earlier, later := setUp(a), setUp(b)
	if recordsEnvironment(a) && recordsEnvironment(b) {
		for _, name := range slices.Concat(slices.Collect(maps.Keys(a.Environment)), slices.Collect(maps.Keys(b.Environment))) {
			if a.Command == b.Command || strings.HasPrefix(name, "NCCL_") {
				earlier[name], later[name] = variable(a, name), variable(b, name)
			}
		}
	}
	earlier["hosts"], later["hosts"] = hostsOnlyIn(a, b), hostsOnlyIn(b, a)
	differences := []Difference{}
	for _, what := range slices.Sorted(maps.Keys(earlier)) {
		if earlier[what] != "" && later[what] != "" && earlier[what] != later[what] {
			differences = append(differences, Difference{what, earlier[what], later[what]})
		}
	}
	return differences
}

// peerSettings are the settings that nccl-tests' output always tells.
var peerSettings = []string{"max_bytes", "iters", "warmup_iters", "agg_iters", "checks", "graph_launches", "threads", "gpus_per_thread"}

func setUp(run *result.Report) map[string]string {
	facts := map[string]string{
		"program": "ncclrun " + run.Version, "back end": run.Backend, "shared GPU": fmt.Sprint(run.SharedGPU),
		"NCCL": run.Software.NCCL, "CUDA driver": run.Software.CUDADriver, "MPI": run.Software.MPI,
	}
	if run.Command == nccltests.Command && run.Version == "" {
		facts["program"], facts["shared GPU"] = nccltests.Command, ""
	}
	var models []string
	for _, rank := range run.Ranks {
		// The name shows sharing also beside a file of nccl-tests, which cannot say whether there was any.
		name := strings.TrimSuffix(rank.GPUName, result.SharedSuffix)
		if run.SharedGPU {
			name += result.SharedSuffix
		}
		models = append(models, name)
	}
	if slices.Sort(models); len(models) > 0 {
		facts["ranks"], facts["GPU"] = fmt.Sprint(len(models)), human.List(slices.Compact(models))
	}
	var settings map[string]json.RawMessage
	text, _ := json.Marshal(run.Settings) // plain data
	_ = json.Unmarshal(text, &settings)
	for name, value := range settings {
		if run.Command != nccltests.Command || slices.Contains(peerSettings, name) {
			facts[name] = string(value)
		}
	}
	return facts
}

// The text of nccl-tests has no environment.
func recordsEnvironment(run *result.Report) bool { return run.Environment != nil }

func variable(run *result.Report, name string) string {
	if value := run.Environment[name]; value != "" {
		return value
	}
	return unset
}

func hostsOnlyIn(run, other *result.Report) string {
	hosts, theirs := run.Hosts(), map[string]bool{}
	if len(hosts) == 0 {
		return ""
	}
	for _, host := range other.Hosts() {
		theirs[host] = true
	}
	count := fmt.Sprint(len(hosts))
	if hosts = slices.DeleteFunc(hosts, func(host string) bool { return theirs[host] }); len(hosts) == 0 {
		return count
	}
	return count + " with " + human.List(hosts)
}
