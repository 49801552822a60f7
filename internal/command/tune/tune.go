// Package tune searches for algorithms, protocols and channel counts that beat NCCL's own choice.
package tune

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/internal/command/tune/plugin"
	"github.com/ncclrun/ncclrun/internal/job"
	measure "github.com/ncclrun/ncclrun/internal/measure"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// Each timed loop lasts about this long, within these numbers of iterations.
const (
	loopUS              = 3000
	fewIters, manyIters = 5, 200
)

// tuner is the real bench. It keeps its first error, after which it measures nothing and is out of time.
type tuner struct {
	*measure.Session
	plugin   *plugin.Plugin
	meter    *measure.Meter
	table    plugin.Table
	series   plan.Series
	deadline time.Time
	cutShort bool
	section  result.Tune
	err      error
}

// Run tunes. Every process calls it.
func Run(j *job.Job, p plan.Plan, options Options, printer measure.Printer) error {
	t := &tuner{}
	if err := j.Agree(t.loadPlugin(p, options.Plugin, j.World.Size())); err != nil {
		return err
	}
	var err error
	if t.Session, err = measure.Open(j, p); err != nil {
		return err
	}
	series, err := t.Schedule([]int{len(t.Ranks)}, 0)
	if err != nil {
		return err
	}
	comm, err := t.Connect(j.World, p.Comm)
	if err != nil {
		return err
	}
	if err := t.Allocate(p.Sweep.Max); err != nil {
		return err
	}
	t.Begin(printer)
	t.meter = t.Meter(comm, j.World)
	end := time.Now().Add(options.Budget)
	cases := t.cases(series)
	if err := t.searchAll(cases, end.Add(-options.Budget/5)); err != nil {
		return err
	}
	if !slices.ContainsFunc(t.section.Sizes, func(size result.TunedSize) bool { return size.Tried > 0 }) {
		return j.Agree(exit.Errorf(exit.Usage, "nothing could be tried: raise --budget or -e, or tune fewer sizes"))
	}
	if err := comm.Close(context.Background()); err != nil {
		return err
	}
	if t.deadline = end; t.advise(cases) != nil {
		return t.err
	}
	if t.cutShort {
		j.Note("The budget cut the search short: raise --budget to try everything.")
	}
	return t.Close()
}

func (t *tuner) loadPlugin(p plan.Plan, path string, processes int) (err error) {
	switch {
	case p.Devices.Backend != plan.NCCL:
		return exit.Errorf(exit.Unsupported, "tune chooses among NCCL's algorithms, so it needs --backend nccl")
	case processes*p.Devices.PerProcess() == 1:
		return exit.Errorf(exit.Unsupported, "one rank has no algorithm to choose: start the ranks that the application will have")
	case path == "":
		if path, err = plugin.Find(); err != nil {
			return err
		}
	}
	if t.plugin, err = plugin.Open(path); err != nil {
		return err
	}
	t.section.Plugin = t.plugin.Path
	return t.plugin.Use(plugin.Table{}) // in place of any that the environment names
}

// cases has each size once, since small ones round to the same.
func (t *tuner) cases(series []plan.Series) (all []plan.Case) {
	for _, s := range series {
		last := int64(0)
		for bytes := range t.Plan.Sweep.CutTo(t.Capacity).Sizes() {
			if c := s.At(bytes); c.Bytes() > last {
				all, last = append(all, c), c.Bytes()
			}
		}
	}
	return all
}

func (t *tuner) searchAll(cases []plan.Case, end time.Time) error {
	for i, c := range cases {
		t.series = c.Series
		t.setIters(c.Bytes())
		query := t.plugin.Last()
		if t.err != nil {
			return t.err
		}
		if query.Asked == 0 {
			t.err = exit.Errorf(exit.Unsupported, "NCCL did not ask the tuner plugin: that needs NCCL 2.22 or later, and no other tuner in a network plugin")
		}
		if err := t.Job.Agree(t.err); err != nil {
			return err
		}
		t.deadline = time.Now().Add(time.Until(end) / time.Duration(len(cases)-i) * 2 / 3) // the rest is for the duels
		t.table.Nodes, t.table.Ranks = query.Nodes, query.Ranks
		// A rule may reach half way, on a logarithmic scale, to each neighbouring size.
		halfWay := func(k int) int64 {
			if k < 0 || k == len(cases) || cases[k].Collective != c.Collective {
				return c.Bytes()
			}
			return int64(math.Sqrt(float64(c.Bytes()) * float64(cases[k].Bytes())))
		}
		size, rule := tuneSize(t, min(halfWay(i-1)+1, c.Bytes()), c.Bytes(), halfWay(i+1), t.offeredToAll(query.Offered), query.Nodes)
		if t.err != nil {
			return t.err
		}
		if size.Collective = c.Collective.String(); rule != nil {
			rule.Collective = c.Collective
			t.table.Rules = append(t.table.Rules, *rule)
		}
		t.section.Sizes = append(t.section.Sizes, size)
		t.publish()
		t.Job.SetProgress(int64(i+1), int64(len(cases)))
	}
	return t.plugin.Use(plugin.Table{})
}

func (t *tuner) publish() {
	section := t.section
	section.Sizes, section.Table, section.Rules = slices.Clone(section.Sizes), t.table.String(), len(t.table.Rules)
	t.Job.Update(func(report *result.Report) { report.Tune = &section })
}

// offeredToAll keeps the ranks in step even if NCCL offered them different choices.
func (t *tuner) offeredToAll(offered []plugin.Choice) []plugin.Choice {
	return slices.DeleteFunc(plugin.Pairs(), func(pair plugin.Choice) bool { return t.onAnyRank(!slices.Contains(offered, pair)) })
}

func (t *tuner) onAnyRank(holds bool) bool {
	if t.err == nil {
		holds, t.err = exchange.Any(context.Background(), t.Job.World, holds)
	}
	return holds || t.err != nil
}

func (t *tuner) setIters(bytes int64) {
	t.meter.Timing.Iters = fewIters
	t.meter.Timing.Iters = int(min(max(loopUS/t.time(plugin.Choice{}, bytes), fewIters), manyIters))
}

func (t *tuner) use(choice plugin.Choice) {
	table := plugin.Table{Nodes: t.table.Nodes, Ranks: t.table.Ranks}
	if choice != (plugin.Choice{}) {
		table.Rules = []plugin.Rule{{Collective: t.series.Collective, MaxBytes: t.Capacity, Choice: choice}}
	}
	if t.err == nil {
		t.err = t.plugin.Use(table)
	}
}

func (t *tuner) admit(choice plugin.Choice, bytes int64) bool {
	if t.use(choice); t.err != nil {
		return false
	}
	c := t.series.At(bytes)
	if t.err = t.VerifyAll(context.Background(), t.meter, c); exit.CodeOf(t.err) == exit.BadVerdict {
		t.Job.Find(result.Blame(nil, "wrong_data", fmt.Sprintf("with %s, %v", choice, t.err)))
		t.err = nil
		return false
	}
	return !t.onAnyRank(!t.plugin.Last().Applied)
}

func (t *tuner) time(choice plugin.Choice, bytes int64) (us float64) {
	if t.use(choice); t.err == nil {
		us, t.err = t.meter.Slowest(context.Background(), t.series.At(bytes))
	}
	return max(us, 1e-3)
}

func (t *tuner) outOfTime() bool {
	late := t.onAnyRank(time.Now().After(t.deadline))
	t.cutShort = t.cutShort || late
	return late
}
