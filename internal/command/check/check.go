// Package check carries out on real devices the trials that package check asks for.
package check

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/ncclrun/ncclrun/internal/command/check/judge"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/measure"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

type runner struct {
	*measure.Session
	round int
	// abandoned says that some trial failed, and may have left calls unfinished.
	abandoned bool
}

// Run checks the fleet. The plan's least size measures latency, and its largest bandwidth. Only rank 0 needs the baseline.
func Run(j *job.Job, p plan.Plan, given Options, printer measure.Printer) error {
	options := given.judgeOptions()
	if earlier := given.earlierCheck(); earlier != nil {
		options.Baseline = earlier.Check.Stages
	}
	exam, err := measure.Examine(j, p.Devices)
	if err != nil {
		return err
	}
	if p.Devices.Backend == plan.NCCL {
		j.Update(func(report *result.Report) { report.Environment["NCCL_ALGO"] = "Ring" })
	}
	p.Comm.NonBlocking = true
	session, err := measure.Open(j, p)
	if err != nil {
		return err
	}
	if err := session.Allocate(p.Sweep.Max); err != nil {
		return err
	}
	if options.Baseline, err = shareBaseline(j, options.Baseline); err != nil {
		return err
	}
	options.GPUs = p.Devices.Backend == plan.NCCL
	options.Contended = !options.GPUs || session.Shared
	session.Begin(printer)
	r, published := &runner{Session: session}, 0
	err = judge.Run(session.Ranks, options, r.measure, func(verdict *judge.Verdict) {
		section := &result.Check{Tolerance: options.Tolerance, Bytes: session.Capacity, Stages: append([]result.Stage{}, verdict.Stages...)}
		for i := range section.Stages {
			section.Stages[i].Ceiling = ceiling(section.Stages[i].Name, exam.Hosts)
		}
		j.Update(func(report *result.Report) {
			findings := verdict.Findings()
			report.Check, report.Findings = section, append(report.Findings[:len(report.Findings)-published], findings...)
			published = len(findings)
			for _, note := range slices.Concat(exam.Unchecked, verdict.Notes) {
				report.Note(note)
			}
		})
	})
	if err != nil {
		return err
	}
	if r.abandoned && hasErrors(j) {
		j.Leave()
	}
	return session.Close()
}

// hasErrors is the same on every process.
func hasErrors(j *job.Job) bool {
	var here bool
	j.Update(func(report *result.Report) { here = report.HasErrors() })
	anywhere, err := exchange.Any(context.Background(), j.World, here)
	return anywhere || err != nil
}

func shareBaseline(j *job.Job, stages []result.Stage) (shared []result.Stage, err error) {
	var text []byte
	for _, stage := range stages {
		stage.Scores = nil
		shared = append(shared, stage)
	}
	if j.IsLeader() {
		text, _ = json.Marshal(shared) // plain data
	}
	all, err := j.World.AllGather(context.Background(), text)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(all[0], &shared)
	return shared, err
}

// measure runs this process's trial, if it has one, and then learns the outcome of them all.
func (r *runner) measure(round []judge.Trial) ([]judge.Outcome, error) {
	const bandwidth, latency, failed, each = 0, 1, 2, 3
	ctx, world := context.Background(), r.Job.World
	r.round++
	figures := make([]float64, each*len(round))
	var failure []byte
	if mine := slices.IndexFunc(round, func(t judge.Trial) bool { return slices.Contains(t.Ranks, world.Rank()) }); mine >= 0 {
		outcome, err := r.try(round[mine])
		figures[mine*each+bandwidth], figures[mine*each+latency] = outcome.Bandwidth, outcome.LatencyUS
		if err != nil {
			figures[mine*each+failed], failure = 1, describe(r.Job.Explain(err), r.Ranks[world.Rank()])
		}
	}
	r.Job.Rejoin(job.Exchanging)
	if err := world.Max(ctx, figures); err != nil {
		return nil, err
	}
	var failures [][]byte
	outcomes := make([]judge.Outcome, len(round))
	for i, trial := range round {
		if figures[i*each+failed] == 0 {
			outcomes[i] = judge.Outcome{Bandwidth: figures[i*each+bandwidth], LatencyUS: figures[i*each+latency]}
			r.recordEveryone(trial, outcomes[i])
			continue
		}
		if r.abandoned = true; failures == nil {
			var err error
			if failures, err = world.AllGather(ctx, failure); err != nil {
				return nil, err
			}
		}
		telling := slices.MaxFunc(trial.Ranks, func(a, b int) int { return cmp.Compare(weight(failures[a]), weight(failures[b])) })
		outcomes[i].Failure = string(failures[telling][1:])
	}
	return outcomes, nil
}

// recordEveryone keeps the whole job's figure as a row too, which can be compared with a benchmark's.
func (r *runner) recordEveryone(trial judge.Trial, outcome judge.Outcome) {
	if trial.Stage != result.StageEveryone || len(trial.Ranks) != len(r.Ranks) || len(trial.Ranks) == 1 {
		return
	}
	c := r.allReduce(len(trial.Ranks), r.Capacity)
	_, perSecond := c.Bandwidth(1)
	row := result.NewRow(c, 1e6*perSecond/outcome.Bandwidth)
	row.FastestUS, row.SlowestUS, row.Wrong = row.TimeUS, row.TimeUS, new(int64(0))
	r.Job.Update(func(report *result.Report) { report.Results = append(report.Results, row) })
}

// stage words a trial for a roll call.
type stage judge.Trial

func (s stage) String() string { return fmt.Sprintf("stage %s", s.Stage) }

// ceiling is the median, over the hosts, of what their links allow a stage.
func ceiling(name string, hosts []result.ExaminedHost) float64 {
	var all []float64
	for _, host := range hosts {
		links, speeds := host.Links, []float64(nil)
		inside := name == result.StageHost || name == result.StageGPUPairs
		switch {
		case name == result.StageRail:
			speeds = links.Network
		case inside && len(links.NVLink) > 0:
			speeds = slices.Collect(maps.Values(links.NVLink))
		case inside || name == result.StageHostCopy:
			speeds = slices.Collect(maps.Values(links.PCIe))
		}
		if len(speeds) > 0 {
			all = append(all, slices.Max(speeds))
		}
	}
	return result.Median(all)
}
