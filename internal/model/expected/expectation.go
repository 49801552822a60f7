package expected

import (
	"fmt"

	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Expectation is what a figure is held to. Its zero value holds it to nothing.
type Expectation struct {
	// allowed is the most that the data sheet or the link allows. measured is what check gave on healthy hardware, and
	// published what others have measured by their own methods.
	allowed, measured, published float64
	// lenient says that the figure fails only under a third of what is allowed, and not under half.
	lenient bool
}

// passingShare is the least share that passes of what was measured or published.
const passingShare = 0.75

// failsBelow gives the share of what is allowed below which a figure fails, as a number and in words.
func (e Expectation) failsBelow() (float64, string) {
	if e.lenient {
		return 1.0 / 3, "a third"
	}
	return 0.5, "half"
}

// Miss gives the severity of a figure's shortfall, or "" if it has none.
func (e Expectation) Miss(figure float64) result.Severity {
	switch share, _ := e.failsBelow(); {
	case figure < share*e.allowed, figure < passingShare*e.measured:
		return result.Error
	case figure < passingShare*e.published:
		return result.Warning
	}
	return ""
}

// Regrade gives the grade of a figure that has had another from its peers. A warning changes none.
func (e Expectation) Regrade(grade result.Grade, figure float64) result.Grade {
	switch miss := e.Miss(figure); {
	case grade.IsFault() || e == Expectation{} || miss == result.Warning:
		return grade
	case miss == result.Error:
		return result.Slow
	}
	return result.Good
}

// Shortfall says what a figure has missed, as the end of a sentence.
func (e Expectation) Shortfall(figure float64, unit string) string {
	reached := "reached " + human.Figure(figure) + " " + unit
	switch share, inWords := e.failsBelow(); {
	case figure < share*e.allowed:
		return fmt.Sprintf("%s, under %s of the %g that the hardware allows", reached, inWords, e.allowed)
	case figure < passingShare*e.measured:
		return fmt.Sprintf("%s, where a healthy one reaches %g in this test", reached, e.measured)
	}
	return fmt.Sprintf("%s, where %g is published for such hardware", reached, e.published)
}

// Miss is a figure that has missed what is expected of it, whatever its peers reach.
type Miss struct {
	Severity result.Severity
	// Ranks are of one host, and Parts are their GPUs.
	Ranks    []result.Rank
	Parts    []result.Part
	Evidence string
}

// The kinds of the findings.
const (
	SlowGPU       = "slow_gpu"
	slowFleet     = "slow_fleet"
	belowExpected = "below_expected"
)

// SlowGPUFix is the advice for a GPU that is slow by itself.
const SlowGPUFix = "look at the GPU's clocks, links and errors with nvidia-smi -q, and for Xid lines in dmesg"

// Findings reports the misses of a stage that ran on so many hosts. What most of several hosts miss blames none.
func Findings(misses []Miss, hosts int) (findings []result.Finding) {
	for _, alike := range grouping.By(misses, func(m Miss) result.Severity { return m.Severity }) {
		missedOn := len(grouping.By(alike, func(m Miss) string { return m.Ranks[0].Host }))
		if missedOn > 1 && 2*missedOn > hosts {
			evidence := fmt.Sprintf("on %d of %d hosts, such as %s, %s",
				missedOn, hosts, alike[0].Ranks[0].Host, alike[0].Evidence)
			findings = append(findings, fleetFinding(alike[0].Severity, evidence))
			continue
		}
		for _, miss := range alike {
			findings = append(findings, miss.finding())
		}
	}
	return findings
}

func (m Miss) finding() result.Finding {
	kind, headline := SlowGPU, " has a slow GPU: "
	if m.Severity == result.Warning {
		kind, headline = belowExpected, " is slower than expected: "
	}
	finding := result.Blame(m.Ranks, kind, m.Ranks[0].Host+headline+m.Evidence)
	finding.Severity = m.Severity
	finding.Fix = SlowGPUFix
	finding.Action = result.Inspect
	finding.Parts = m.Parts
	return finding
}

func fleetFinding(severity result.Severity, evidence string) result.Finding {
	finding := result.Finding{
		Severity: severity,
		Kind:     slowFleet,
		Message:  "the fleet as a whole is slow: " + evidence,
		Fix:      "look for what the hosts share: settings, software, power limits and switches",
		Action:   result.Configure,
	}
	if severity == result.Warning {
		finding.Kind = belowExpected
	}
	return finding
}
