// Package check is the command that names the slow or failing GPU, host or link. One process coordinates it: package
// judge tells it which trials to run and who is at fault, and package worker runs each rank's part of them.
// A rank that fails or is lost is left out, and the rest are still checked.
package check

import (
	"context"
	"errors"

	"github.com/ncclrun/ncclrun/internal/command/check/judge"
	"github.com/ncclrun/ncclrun/internal/command/check/worker"
	"github.com/ncclrun/ncclrun/internal/inspect/hostcheck"
	"github.com/ncclrun/ncclrun/internal/inspect/nccllog"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/measure"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// order is what the coordinator sends: work, or else a copy of the results so far.
type order struct {
	Work worker.Order `json:",omitzero"`
	Copy *resultsCopy `json:",omitempty"`
}

// runner is the coordinator's state.
type runner struct {
	*job.Coordinator[order, worker.Reply]
	job     *job.Job
	plan    plan.Plan
	options *Options

	// The set-up fills these in.
	ranks  []result.Rank
	shared bool
	peers  *nccllog.Peers
	exam   *hostcheck.Exam
	// lacksCPUs says that the ranks of some host have fewer CPUs than one each.
	lacksCPUs bool
	// capacity is the size at which bandwidth is measured. room is what the buffers hold, which may be more.
	capacity, room int64
	inventory      []result.HostInventory

	// failed holds the ranks that are alive, but whose devices take no further part.
	failed map[int]worker.Failure
	trials trials
	gpus   gpuTests
	// hostCopies has, by rank, the last figures of the stage that copies to and from the host.
	hostCopies map[int]worker.Figures
	progress   progress
	// held has the communicators that the ranks have kept from their trials. keepsWholeJob allows each a second one.
	held          map[holder]*communicator
	keepsWholeJob bool
	// base has the findings and notes from before the trials, and counted those from the error counters after them.
	// verdict is the judge's, so far.
	base, counted remarks
	verdict       verdict
}

// Run checks the fleet. Every process calls it. The plan's smallest size measures latency, and its largest bandwidth.
func Run(j *job.Job, p plan.Plan, options *Options, printer measure.Printer) error {
	p.Comm.NonBlocking = true // Only then can a trial that hangs be given up.
	start := j.Snapshot()
	supervisor := worker.NewSupervisor(j, p)
	defer supervisor.End()
	var standby standby

	lead := func(ctx context.Context, c *job.Coordinator[order, worker.Reply]) error {
		r := &runner{
			Coordinator: c,
			job:         j,
			plan:        p,
			options:     options,
			exam:        &hostcheck.Exam{},
			failed:      map[int]worker.Failure{},
			trials:      trials{Outcomes: map[string][]judge.Outcome{}, retriedInVain: map[int]bool{}},
			base:        remarks{Findings: start.Findings, Notes: start.Notes},
		}
		r.inherit(standby.copied.Load())
		return r.check(ctx, printer)
	}
	return job.Coordinate(j, lead, func(ctx context.Context, o order) worker.Reply {
		if o.Copy != nil {
			standby.keep(j, o.Copy)
			return worker.Reply{}
		}
		return supervisor.Do(ctx, o.Work)
	})
}

func (r *runner) check(ctx context.Context, printer measure.Printer) error {
	if err := r.options.loadBaseline(r.plan); err != nil {
		const preamble = "the host that coordinates cannot use the baseline: "
		r.base.Findings = append(r.base.Findings, result.Blame(nil, "nothing_judged", preamble+err.Error()))
	}
	r.record()
	r.job.Checkpoint()
	if err := r.setUp(ctx); err != nil {
		return err
	}

	// The findings that may yet change are printed at the end.
	begun := r.job.Snapshot()
	begun.Findings = r.settledFindings()
	begun.Settings = &result.Settings{} // No communicator has shown its mode yet.
	r.job.Print(func() { printer.Begin(begun, r.capacity) })
	r.estimate()
	for _, step := range []func(context.Context) error{r.testProducts, r.judge, r.testMemory, r.readCounters} {
		if err := step(ctx); err != nil {
			return err
		}
		if err := r.save(ctx); err != nil {
			return err
		}
	}
	if err := r.failIfNoneWorks(); err != nil {
		return err
	}

	_, err := r.callEach(ctx, r.Live(), func(int) worker.Order { return worker.Order{Step: worker.Close} })
	r.record()
	return err
}

// errRanksChanged ends a run of the judge, because a rank has been left out since it began.
var errRanksChanged = errors.New("a rank was left out")

// judge runs the judge, and starts it again without any rank that is left out meanwhile. So a lost rank's trials count
// against none of its partners. A trial that has an outcome is not run again.
func (r *runner) judge(ctx context.Context) error {
	hasGPUs := r.plan.Devices.Backend == plan.NCCL
	rules := judge.Options{
		Tolerance: r.options.Gate.Tolerance,
		MinBusBW:  r.options.Gate.MinBusBW,
		Baseline:  r.options.baselineStages(),
		AllPairs:  r.options.AllPairs || r.options.Level == Deep,
		Quick:     r.options.Level == Quick,
		GPUs:      hasGPUs,
		Contended: !hasGPUs || r.shared || r.lacksCPUs,
		Bytes:     r.capacity,
		Room:      r.room,
		Inventory: r.inventory,

		Oversubscription: r.options.Oversubscription,
	}
	rules.Loads, _ = r.loads()
	for len(r.working()) > 0 {
		rules.LeftOut = r.leftOut()
		r.trials.rewind()
		var latest *judge.Verdict
		publish := func(verdict *judge.Verdict) {
			latest = verdict
			r.showVerdict(verdict, false)
		}
		err := judge.Run(r.ranks, rules, func(round []judge.Trial) ([]judge.Outcome, error) {
			return r.runRound(ctx, round, len(rules.LeftOut))
		}, publish)
		if err == nil {
			r.showVerdict(latest, true)
		}
		if !errors.Is(err, errRanksChanged) {
			return err
		}
		r.record()
	}
	return nil
}
