package tune

import (
	"context"
	"fmt"
	"maps"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/internal/command/tune/plugin"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// technique is a way to go faster that no table can turn on, because the application itself must use it.
type technique struct {
	name          string
	register      plan.Registration
	zeroCTAs      bool
	graphLaunches int
}

var techniques = []technique{
	{name: "graph", graphLaunches: 3},
	{name: "registered", register: plan.Local},
	{name: "windows", register: plan.Symmetric},
	{name: "zero_cta", register: plan.Symmetric, zeroCTAs: true},
}

// commOptions gives the options of a communicator that uses the technique.
func (tech technique) commOptions(options plan.Comm) plan.Comm {
	options.Register = tech.register
	if tech.zeroCTAs {
		options.CTAPolicy = int(collectives.ZeroCTAs)
	}
	return options
}

// applicable lists the indexes of the cases that the technique can help.
func (tech technique) applicable(cases []plan.Case) []int {
	var indexes []int
	for i, c := range cases {
		// With zero CTAs the copy engines do the work, and they cannot reduce.
		if !tech.zeroCTAs || c.Collective == plan.AllGather {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// advise times each technique with NCCL's own choices, as far as the budget allows.
func (t *tuner) advise(cases []plan.Case) error {
	for _, tech := range techniques {
		if len(tech.applicable(cases)) == 0 {
			continue
		}
		if late, err := t.outOfTime(); err != nil || late {
			return err
		}

		refusal, err := t.firstRefusal(cases[0].Series, tech.commOptions(t.Plan.Comm))
		if err != nil {
			return err
		}
		if refusal != nil {
			t.Job.Note(fmt.Sprintf("No advice on %s: %s.", tech.name, *refusal))
			continue
		}
		if err := t.tryTechnique(tech, cases); err != nil {
			return err
		}
	}
	return nil
}

// firstRefusal gives the reason of the first rank that cannot run a series with these options, or nil if all can.
func (t *tuner) firstRefusal(series plan.Series, options plan.Comm) (*string, error) {
	return exchange.FirstFailure(context.Background(), t.Job.World, t.Backend.CheckSupported(series, options))
}

// tryTechnique times the cases with a technique, on a communicator of its own.
func (t *tuner) tryTechnique(tech technique, cases []plan.Case) error {
	ctx := context.Background()
	comm, err := t.Connect(t.Job.World, tech.commOptions(t.Plan.Comm))
	if err != nil {
		return err
	}
	if err := t.Register(comm); err != nil {
		return err
	}

	// A communicator has notes where Register did less than was asked.
	lacksWindows, err := exchange.Any(ctx, t.Job.World, len(comm.Notes()) > 0)
	if err != nil {
		return err
	}
	if lacksWindows {
		t.Job.Note(fmt.Sprintf("No advice on %s: these ranks cannot have symmetric windows.", tech.name))
		return t.Disconnect(comm)
	}

	t.meter = t.Meter(comm, t.Job.World)
	t.meter.Timing.GraphLaunches = tech.graphLaunches
	for _, i := range tech.applicable(cases) {
		late, err := t.outOfTime()
		if err != nil {
			return err
		}
		if late {
			break
		}
		if err := t.addAdvice(&t.sizes[i], cases[i], tech.name); err != nil {
			return err
		}
	}
	t.publish()
	return t.Disconnect(comm)
}

// addAdvice verifies and times a case on the current meter, and enters the time in size under name.
func (t *tuner) addAdvice(size *result.TunedSize, c plan.Case, name string) error {
	t.series = c.Series
	if right, err := t.verify(c, name); err != nil || !right {
		return err
	}
	us, err := t.timeUS(plugin.Choice{}, size.Bytes)
	if err != nil {
		return err
	}

	// The report shares the old map, so that one must not change.
	advice := map[string]float64{name: us}
	maps.Copy(advice, size.Advice)
	size.Advice = advice
	return nil
}
