// Package tune is the command that searches for algorithms, protocols and channel counts that beat NCCL's own choice.
// It steers NCCL through the tuner plugin, and writes a table for that same plugin.
package tune

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/internal/command/tune/plugin"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/measure"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// tuner is one process's state while tuning. All the processes make the same decisions, from the same figures.
type tuner struct {
	*measure.Session
	plugin *plugin.Plugin
	// otherTuner is the path of the tuner that NCCL would load in place of ours, if any.
	otherTuner string

	// meter and series are what is being measured now, and deadline is when its share of the budget ends.
	meter    *measure.Meter
	series   plan.Series
	deadline time.Time

	// table and sizes are the results so far.
	table plugin.Table
	sizes []result.TunedSize
	// cutShort says that something was left out for lack of time.
	cutShort bool
}

// Run searches at each size of the plan, and then measures the advice. Every process calls it.
func Run(j *job.Job, p plan.Plan, options Options, printer measure.Printer) error {
	tunerPlugin, err := openPlugin(p, options, j.World.Size())
	if err := j.Agree(err); err != nil {
		return err
	}
	session, err := measure.Open(j, p)
	if err != nil {
		return err
	}
	t := &tuner{Session: session, plugin: tunerPlugin}
	if err := t.adoptOtherTuner(); err != nil {
		return err
	}
	return t.run(options.Budget, printer)
}

// openPlugin refuses a job that has nothing to tune, and otherwise loads the plugin that NCCL will use.
func openPlugin(p plan.Plan, options Options, processes int) (*plugin.Plugin, error) {
	if p.Devices.Backend != plan.NCCL {
		return nil, exit.Errorf(exit.Unsupported, "tune chooses among NCCL's algorithms, so it needs --backend nccl")
	}
	if processes*p.Devices.PerProcess() == 1 {
		return nil, exit.Errorf(exit.Unsupported,
			"one rank has no algorithm to choose: start the ranks that the application will have")
	}

	path, err := options.pluginPath()
	if err != nil {
		return nil, err
	}
	opened, err := plugin.Open(path)
	if err != nil {
		return nil, err
	}
	// An empty table takes the place of any that the environment names.
	return opened, opened.Use(plugin.Table{})
}

func (t *tuner) run(budget time.Duration, printer measure.Printer) error {
	schedule, err := t.Schedule([]int{len(t.Ranks)}, 0)
	if err != nil {
		return err
	}
	comm, err := t.Connect(t.Job.World, t.Plan.Comm)
	if err != nil {
		return err
	}
	if err := t.Allocate(t.Plan.Sweep.Max); err != nil {
		return err
	}
	t.Begin(printer)
	t.meter = t.Meter(comm, t.Job.World)

	// The last fifth of the budget is kept for the advice.
	end := time.Now().Add(budget)
	cases := t.cases(schedule)
	if err := t.searchAll(cases, end.Add(-budget/5)); err != nil {
		return err
	}
	if !slices.ContainsFunc(t.sizes, func(size result.TunedSize) bool { return size.Tried > 0 }) {
		return t.Job.Agree(exit.Errorf(exit.Usage, "nothing could be tried: raise --budget or -e, or tune fewer sizes"))
	}
	if t.otherTuner != "" {
		t.Job.AddFinding(replacementWarning(t.otherTuner, t.sizes))
	}
	if err := t.Disconnect(comm); err != nil {
		return err
	}

	t.deadline = end
	if err := t.advise(cases); err != nil {
		return err
	}
	if t.cutShort {
		t.Job.Note("The budget cut the search short: raise --budget to try everything.")
	}
	return t.Close()
}

// cases lists the sizes of each series. Small sizes can round to the same case, which is listed only once.
func (t *tuner) cases(schedule []plan.Series) []plan.Case {
	var cases []plan.Case
	for _, series := range schedule {
		var lastBytes int64
		for bytes := range t.Plan.Sweep.CutTo(t.Capacity).Sizes() {
			if c := series.At(bytes); c.Bytes() > lastBytes {
				cases = append(cases, c)
				lastBytes = c.Bytes()
			}
		}
	}
	return cases
}

// searchAll tunes each case in turn, sharing the time until end among them. It leaves the default in force.
func (t *tuner) searchAll(cases []plan.Case, end time.Time) error {
	for i, c := range cases {
		query, err := t.startCase(c)
		if err != nil {
			return err
		}

		// The search gets two thirds of this case's share. The rest is for comparing its best with the default.
		share := time.Until(end) / time.Duration(len(cases)-i)
		t.deadline = time.Now().Add(share * 2 / 3)
		offered, err := t.offeredToAll(query.Offered)
		if err != nil {
			return err
		}
		size, rule, err := tuneSize(t, rangeAround(cases, i), offered, query.Nodes)
		if err == nil && rule == nil && size.Tried > 0 && t.otherTuner != "" {
			err = timeUntuned(t, &size)
		}
		if err != nil {
			return err
		}

		size.Collective = c.Collective.String()
		t.sizes = append(t.sizes, size)
		if rule != nil {
			rule.Collective = c.Collective
			t.table.Rules = append(t.table.Rules, *rule)
		}
		t.publish()
		t.Job.SetProgress(int64(i+1), int64(len(cases)))
	}
	return t.force(plugin.Choice{})
}

// startCase runs a case with NCCL's default, and gives what NCCL asked of the plugin for it.
func (t *tuner) startCase(c plan.Case) (plugin.Query, error) {
	t.series = c.Series
	if _, err := t.timeUS(plugin.Choice{}, c.Bytes()); err != nil {
		return plugin.Query{}, err
	}

	query := t.plugin.Last()
	t.table.Nodes = query.Nodes
	t.table.Ranks = query.Ranks
	var notAsked error
	if query.Asked == 0 {
		notAsked = exit.Errorf(exit.Unsupported,
			"NCCL did not ask the tuner plugin: that needs NCCL 2.22 or later, and no other tuner in a network plugin")
	}
	return query, t.Job.Agree(notAsked)
}

// rangeAround gives the sizes that a rule for cases[i] may cover: those up to half way, on a logarithmic scale, to the
// same collective's next case on either side.
func rangeAround(cases []plan.Case, i int) sizeRange {
	bytes := cases[i].Bytes()
	halfWayTo := func(neighbour int) int64 {
		if neighbour < 0 || neighbour == len(cases) || cases[neighbour].Collective != cases[i].Collective {
			return bytes
		}
		return int64(math.Sqrt(float64(bytes) * float64(cases[neighbour].Bytes())))
	}
	return sizeRange{low: min(halfWayTo(i-1)+1, bytes), bytes: bytes, high: halfWayTo(i + 1)}
}

// offeredToAll lists the choices that NCCL offered on every rank, so that all the ranks try the same ones.
func (t *tuner) offeredToAll(offered []plugin.Choice) ([]plugin.Choice, error) {
	var common []plugin.Choice
	for _, choice := range plugin.Pairs() {
		missing, err := exchange.Any(context.Background(), t.Job.World, !slices.Contains(offered, choice))
		if err != nil {
			return nil, err
		}
		if !missing {
			common = append(common, choice)
		}
	}
	return common, nil
}

// publish puts a copy of the results so far into the report.
func (t *tuner) publish() {
	section := &result.Tune{
		Sizes:    slices.Clone(t.sizes),
		Table:    t.table.String(),
		Plugin:   t.plugin.Path,
		Rules:    len(t.table.Rules),
		Replaces: t.otherTuner,
	}
	t.Job.Record(func(report *result.Report) { report.Tune = section })
}
