// Package history condenses saved runs into each part's figures by night, and holds a run to that past.
package history

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// History is what is kept of many runs.
type History struct {
	// Nights is in time order. A run that was found twice is in it once.
	Nights []Night
	// Series is sorted by host, and within a host is in the order of the stages.
	Series []Series
	// Skipped lists the files that gave no run. runfile.DescribeSkipped makes notes of it.
	Skipped []runfile.Skipped
}

// Night is one run, of any command. Only a check has hosts and figures.
type Night struct {
	// Name is the file's path, with the run's number if the file has several. Path and Index find the run again.
	Name  string
	Path  string
	Index int

	Command           string
	Kind              Kind
	Started, Finished time.Time
	// Time is Started, or for a log, which does not say when it ran, the time of its file.
	Time             time.Time
	Status           result.Status
	Errors, Warnings int
	// Culprits are the hosts that its errors blame, and PartsAtFault the titles of the parts that blame none.
	Culprits, PartsAtFault []string
	Coverage               *result.Coverage
	Ranks                  int

	Software result.Software
	// SetUp has what may move the figures, by name: NCCL, the driver, ncclrun and NCCL's variables.
	SetUp map[string]string
	// Changes lists how SetUp differs from that of the last night before it that has figures.
	Changes []Change

	// Unsound says why its figures are no part of any past. It is empty if they are.
	Unsound string
	// Flaw says why a run of any command can be no baseline, as in "was cut short". It is empty if it can be.
	Flaw string
	// Hosts is sorted by name.
	Hosts []HostNight

	conditions conditions
	identity   identity
	// isLast puts it after the other runs that started at the same time.
	isLast bool
}

// HostNight is how one host did in one check, beside the rest of the fleet.
type HostNight struct {
	Host string
	// Stage is the title of the stage with the host's worst score, and Grade is that score's. Share is its fraction of
	// what good hosts reached, or 0 if it was held to nothing. A host with no score has none of them.
	Stage string
	Grade result.Grade
	Share float32
	// AtFault says that an error blames the host.
	AtFault bool
	// Driver is the version of its NVIDIA driver, where the check's doctor read one.
	Driver string
}

// Change is a part of the set-up that differs between two nights.
type Change struct {
	What   string `json:"what"`
	Before string `json:"before"`
	After  string `json:"after"`
}

// String gives the change as in "NCCL 2.27.3 to 2.28.3".
func (c Change) String() string { return c.What + " " + c.Before + " to " + c.After }

// Measure is a kind of figure. Only figures of one Measure are compared.
type Measure struct {
	// Stage is the name of a result.Stage or a result.GPUStage.
	Stage string
	Rail  int
	// Model is that of the GPU. Variant has whatever else sets figures apart, such as a size or a level.
	Model, Variant string
}

// Title returns the measure's name as people are shown it, such as "rail 3".
func (m Measure) Title() string {
	if m.isRate() {
		return result.GPUStage{Name: m.Stage}.Title()
	}
	return result.Stage{Name: m.Stage, Rail: m.Rail}.Title()
}

// Unit returns the unit of the measure's figures.
func (m Measure) Unit() string {
	if m.isRate() {
		return result.UnitTFLOPS
	}
	return "GB/s"
}

func (m Measure) isRate() bool {
	return m.Stage == result.StageLoad || strings.HasPrefix(m.Stage, result.StageProducts)
}

// Series is one part's figures of one measure. A GPU or a NIC that is swapped starts a new one.
type Series struct {
	// Host and Part are empty for a figure of the whole job. Part is as the latest night describes it.
	Host    string
	Part    result.Part
	Measure Measure
	// Leaf is the switch that a NIC is behind, where that is known.
	Leaf string
	// Points is in time order, and lacks the nights on which the part gave no figure.
	Points []Point
}

// Point is one night's figure.
type Point struct {
	Night int32 // an index of History.Nights
	Value float32
	// Faulty says that the check graded the score as a fault.
	Faulty bool
}

// On returns the series' point of a night, if it has one.
func (s *Series) On(night int) (Point, bool) {
	at, found := slices.BinarySearchFunc(s.Points, night, func(p Point, night int) int {
		return cmp.Compare(int(p.Night), night)
	})
	if !found {
		return Point{}, false
	}
	return s.Points[at], true
}

// Hosts lists, sorted by name, the hosts that any night has.
func (h *History) Hosts() []string {
	var hosts []string
	seen := map[string]bool{}
	for _, night := range h.Nights {
		for _, host := range night.Hosts {
			if !seen[host.Host] {
				seen[host.Host] = true
				hosts = append(hosts, host.Host)
			}
		}
	}
	slices.Sort(hosts)
	return hosts
}

// LatestCheck returns the index of the latest night that is a check, or -1 if there is none.
func (h *History) LatestCheck() int {
	for i, night := range slices.Backward(h.Nights) {
		if night.IsCheck() {
			return i
		}
	}
	return -1
}

// IsCheck reports whether the run is a check, however far it got.
func (n *Night) IsCheck() bool { return n.Command == "check" }

// Host returns how a host did, if the night has it.
func (n *Night) Host(name string) (HostNight, bool) {
	at, found := slices.BinarySearchFunc(n.Hosts, name, func(h HostNight, name string) int {
		return cmp.Compare(h.Host, name)
	})
	if !found {
		return HostNight{}, false
	}
	return n.Hosts[at], true
}
