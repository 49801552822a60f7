package tune

import (
	"context"
	"fmt"
	"maps"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/internal/command/tune/plugin"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// aid is something that only the application can do.
type aid struct {
	name          string
	register      plan.Registration
	zeroCTAs      bool
	graphLaunches int
}

var aids = []aid{
	{name: "graph", graphLaunches: 3}, {name: "registered", register: plan.Local},
	{name: "windows", register: plan.Symmetric}, {name: "zero_cta", register: plan.Symmetric, zeroCTAs: true},
}

// advise times each aid with NCCL's own choices, on a communicator of its own.
func (t *tuner) advise(cases []plan.Case) error {
	for _, a := range aids {
		options := t.Plan.Comm
		if options.Register = a.register; a.zeroCTAs {
			options.CTAPolicy = int(collectives.ZeroCTAs)
		}
		var helped []int
		for i, c := range cases {
			if !a.zeroCTAs || c.Collective == plan.AllGather { // copy engines cannot reduce
				helped = append(helped, i)
			}
		}
		if len(helped) == 0 || t.outOfTime() {
			continue
		}
		if why := t.Backend.Refuses(cases[0].Series, options); t.onAnyRank(why != nil) {
			t.Job.Note(fmt.Sprintf("No advice on %s: %v.", a.name, why))
		} else if err := t.tryAid(a, options, cases, helped); t.err == nil {
			t.err = err
		}
	}
	return t.err
}

func (t *tuner) tryAid(a aid, options plan.Comm, cases []plan.Case, helped []int) error {
	comm, err := t.Connect(t.Job.World, options)
	if err != nil {
		return err
	}
	if err := t.Register(comm); err != nil {
		return err
	}
	if t.onAnyRank(len(comm.Notes()) > 0) {
		t.Job.Note(fmt.Sprintf("No advice on %s: these ranks cannot have symmetric windows.", a.name))
		helped = nil
	}
	t.meter = t.Meter(comm, t.Job.World)
	t.meter.Timing.GraphLaunches = a.graphLaunches
	for _, i := range helped {
		if t.series = cases[i].Series; t.outOfTime() {
			break
		}
		if err := t.VerifyAll(context.Background(), t.meter, cases[i]); exit.CodeOf(err) == exit.BadVerdict {
			t.Job.Find(result.Blame(nil, "wrong_data", fmt.Sprintf("with %s, %v", a.name, err)))
			continue
		} else if err != nil {
			return err
		}
		size := &t.section.Sizes[i]
		t.setIters(size.Bytes)
		var times [3]float64
		for k := range times {
			times[k] = t.time(plugin.Choice{}, size.Bytes)
		}
		advice := map[string]float64{a.name: result.SpreadOf(times[:]).P50}
		maps.Copy(advice, size.Advice)
		size.Advice = advice
	}
	if t.err != nil {
		return t.err
	}
	t.publish()
	return comm.Close(context.Background())
}
