// Package check is the command that names the slow or failing GPU, host or link. Package judge decides which trials to
// run and who is at fault. This package runs those trials on the devices, and records the verdict.
package check

import (
	"context"
	"slices"

	"github.com/ncclrun/ncclrun/internal/command/check/judge"
	"github.com/ncclrun/ncclrun/internal/inspect/hostcheck"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/measure"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// runner is one process's state during a check.
type runner struct {
	*measure.Session
	options Options
	exam    *hostcheck.Exam

	// round counts the rounds of trials so far. It keeps the messages of one round apart from those of another.
	round int
	// anyTrialFailed says that some calls of MPI or NCCL may have been left unfinished.
	anyTrialFailed bool
	// published counts the findings at the end of the report that came from the judge's last verdict.
	published int
}

// Run checks the fleet. Every process calls it. The plan's smallest size measures latency, and its largest bandwidth.
func Run(j *job.Job, p plan.Plan, options Options, printer measure.Printer) error {
	exam, err := measure.Examine(j, p.Devices)
	if err != nil {
		return err
	}
	hasGPUs := p.Devices.Backend == plan.NCCL
	if hasGPUs {
		j.Record(func(report *result.Report) { report.Environment[algorithmVariable] = algorithm })
	}

	p.Comm.NonBlocking = true // Only then can a trial that hangs be given up.
	session, err := measure.Open(j, p)
	if err != nil {
		return err
	}
	if err := session.Allocate(p.Sweep.Max); err != nil {
		return err
	}

	// Every process runs the judge, and all must ask for the same trials, so all need the baseline.
	baseline, err := exchange.Broadcast(context.Background(), j.World, 0, options.baselineStages())
	if err != nil {
		return err
	}
	rules := judge.Options{
		Tolerance: options.Gate.Tolerance,
		MinBusBW:  options.Gate.MinBusBW,
		Baseline:  baseline,
		AllPairs:  options.AllPairs,
		GPUs:      hasGPUs,
		Contended: !hasGPUs || session.Shared,
	}

	session.Begin(printer)
	r := &runner{Session: session, options: options, exam: exam}
	if err := judge.Run(session.Ranks, rules, r.runRound, r.publish); err != nil {
		return err
	}
	return r.finish()
}

// publish replaces the verdict in the report, so that a check that is cut short still has the stages so far.
func (r *runner) publish(verdict *judge.Verdict) {
	section := &result.Check{Tolerance: r.options.Gate.Tolerance, Bytes: r.Capacity, Stages: []result.Stage{}}
	for _, stage := range verdict.Stages {
		stage.Ceiling = ceiling(stage.Name, r.exam.Hosts)
		section.Stages = append(section.Stages, stage)
	}
	findings := verdict.Findings()

	r.Job.Record(func(report *result.Report) {
		report.Check = section
		report.Findings = report.Findings[:len(report.Findings)-r.published]
		report.Findings = append(report.Findings, findings...)
		for _, note := range slices.Concat(r.exam.Unchecked, verdict.Notes) {
			report.Note(note)
		}
	})
	r.published = len(findings)
}

// finish closes the devices. A failed trial may have left calls on which that would hang, so if the check has failed
// anyway, the job ends without closing.
func (r *runner) finish() error {
	if r.anyTrialFailed {
		// Only the leader has the doctor's findings, and all must take the same way out.
		failed, err := exchange.Any(context.Background(), r.Job.World, r.Job.Snapshot().HasErrors())
		if failed || err != nil {
			r.Job.EndByAbort()
		}
	}
	return r.Close()
}
