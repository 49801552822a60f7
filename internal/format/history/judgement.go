package history

import (
	"time"

	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// The kinds of findings.
const (
	DecliningGPU    = "declining_gpu"
	DecliningLink   = "declining_link"
	DecliningHost   = "declining_host"
	DecliningRail   = "declining_rail"
	DecliningSwitch = "declining_switch"
	DecliningFleet  = "declining_fleet"
	Dip             = "dip"
	TooLittlePast   = "too_little_past"
	UnsoundRun      = "unsound_run"
)

// Options say how strictly a run is judged.
type Options struct {
	// Tolerance is the least loss that is a finding, as a fraction. Zero takes DefaultTolerance.
	Tolerance float64
}

// DefaultTolerance is half of the loss that the judge is built to find, so that an estimate's error hides none.
const DefaultTolerance = 0.04

// MinNights is the fewest earlier figures that a part is judged by.
const MinNights = 7

// Judgement is what came of holding one check to its past. It is the "history" section of compare's JSON.
type Judgement struct {
	Run     string    `json:"run"`
	Started time.Time `json:"started"`
	// Nights counts the earlier checks that it was held to, of which the first started at Since.
	Nights    int       `json:"nights"`
	Since     time.Time `json:"since,omitzero"`
	Tolerance float64   `json:"tolerance"`
	// Coverage counts as tested the parts of the run that had enough of a past.
	Coverage result.Coverage `json:"coverage"`
	// NewHosts are the run's hosts that had too little past, and GoneHosts those that only the night before had.
	NewHosts  []string `json:"new_hosts"`
	GoneHosts []string `json:"gone_hosts"`

	// Declines has the parts that fell behind their own past, the worst first.
	Declines []Shift `json:"declines"`
	// Steps has the shifts, up or down, that like parts made together, in time order.
	Steps []Shift `json:"steps"`
	// Changes has every change of set-up, in time order.
	Changes []DatedChange `json:"changes"`
	// LeftOut has the files and runs that are no part of the past.
	LeftOut []runfile.Skipped `json:"left_out"`

	// Findings and Notes belong in the report. The run's own findings are not among them.
	Findings []result.Finding `json:"-"`
	Notes    []string         `json:"-"`
}

// Shape is how a figure moved.
type Shape string

// The shapes.
const (
	Step  Shape = "step"
	Drift Shape = "drift"
)

// Shift is a move in a figure that noise does not explain.
type Shift struct {
	// Host and Part are empty for a step of the fleet.
	Host string       `json:"host,omitempty"`
	Part *result.Part `json:"part,omitempty"`
	// Series is an index of History.Series, or -1 for the median of like parts.
	Series int `json:"-"`

	Stage string `json:"stage"`
	Rail  int    `json:"rail"`
	Title string `json:"title"`
	Unit  string `json:"unit"`

	// Before and After are fitted figures. Those of a part are at the fleet's latest level, so that Change, which is
	// the fraction between them, leaves out what like parts lost or gained too.
	Before float64 `json:"before"`
	After  float64 `json:"after"`
	Change float64 `json:"change"`
	Shape  Shape   `json:"shape"`
	// Since is the start of the first night that it affects, and Night is its index. Nights counts its figures.
	Since  time.Time `json:"since"`
	Night  int       `json:"-"`
	Nights int       `json:"nights"`
	// Sigmas is its size in standard errors.
	Sigmas float64 `json:"sigmas"`
	// Beside lists what changed in the set-up as it began.
	Beside []Change `json:"beside,omitempty"`

	measure Measure
}

// DatedChange is a change of set-up, with the start of the first night that had it.
type DatedChange struct {
	Change
	Since time.Time `json:"since"`
	Night int       `json:"-"`
}
