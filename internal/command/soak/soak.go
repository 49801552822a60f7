// Package soak is the command that runs mixed collectives for a long time, and verifies every one.
package soak

import (
	"context"
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/internal/backend"
	"github.com/ncclrun/ncclrun/internal/format/comparison"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/measure"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// The responses to a fault.
const (
	Abort   = "abort"   // End the soak.
	Restart = "restart" // Make a new communicator over the same ranks.
	Shrink  = "shrink"  // Go on without the ranks that are stuck, or restart if none is.
)

// maxWrongDataFindings is the most operations with wrong data that get a finding. Later ones are only counted.
const maxWrongDataFindings = 10

// Options say how long to run, and what a fault leads to.
type Options struct {
	Duration time.Duration
	// OnFault is Abort, Restart or Shrink.
	OnFault string
	// MaxRecoveries is the number of faults that the soak outlives. The next one ends it.
	MaxRecoveries int
	// Load keeps each GPU full of matrix products.
	Load bool
	// Gate is what the soak must reach. Its tolerance also limits the drift. Only rank 0 needs the baseline.
	Gate comparison.Gate
}

func (o Options) recovers() bool { return o.OnFault != Abort }

// runner is one process's state during a soak.
type runner struct {
	*measure.Session
	Options
	comm     backend.Comm
	stats    *statistics
	sensors  *sensors
	hardware hardware
	pauses   *pauseWatch
	hosts    placement
	// accounts has the last of each rank, and hardwareFindings what they showed. Only a keeper has them.
	accounts         map[int]hardwareAccount
	hardwareFindings []result.Finding
	started          time.Time
	// passes counts the times that the whole mix has been run.
	passes int
	faults int
}

// Run carries out a soak. Every process calls it.
func Run(j *job.Job, p plan.Plan, options Options, printer measure.Printer) error {
	p.Comm.NonBlocking = options.recovers() // Only then can a call that hangs be given up.
	var inUse []string
	if options.Load {
		inUse = measure.GPUsInUse()
	}
	session, err := measure.Open(j, p)
	if err != nil {
		return err
	}
	r := &runner{
		Session: session,
		Options: options,
		stats:   newStatistics(options, session.Ranks),
		hosts:   placementOf(session.Ranks),
		sensors: openSensors(session.Ranks[j.World.Rank()]),
	}
	defer r.sensors.close()
	defer r.hardware.close()

	if err := r.setUp(printer, inUse); err != nil {
		return err
	}
	if err := r.runWithRecovery(); err != nil {
		return err
	}
	if r.faults > 0 {
		j.EndByAbort() // A fault leaves calls unfinished, on which closing would hang.
	}
	return session.Close(r.comm)
}

func (r *runner) setUp(printer measure.Printer, inUse []string) error {
	// The schedule is wanted only for its refusals and notes, since each pass lists its own cases.
	if _, err := r.Schedule([]int{len(r.Ranks)}, 0); err != nil {
		return err
	}
	comm, err := r.Connect(r.Job.World, r.Plan.Comm)
	if err != nil {
		return err
	}
	r.comm = comm
	if err := r.Allocate(r.Plan.Sweep.Max); err != nil {
		return err
	}
	if err := r.Job.Agree(r.watchHardware(inUse)); err != nil {
		return err
	}
	r.Begin(printer)
	r.warnOfBaseline()

	if r.recovers() {
		// The exchanges of the job's first team cannot be cancelled. Those of any later one can.
		_, err = r.Job.ContinueWith(context.Background(), r.Job.World.Members())
	}
	return err
}

// runWithRecovery runs until the time is up, or until a fault that the soak does not recover from.
func (r *runner) runWithRecovery() error {
	r.started = time.Now()
	r.pauses = newPauseWatch(r.started)
	stop := make(chan struct{})
	defer close(stop)
	go r.pauses.run(stop)

	for {
		fault := r.runUntilFault()
		r.publish()
		if fault == nil || !r.recovers() {
			return fault
		}
		if err := r.recoverFrom(fault); err != nil {
			return err
		}
	}
}

// runUntilFault runs passes on the current communicator. It gives nil if the soak reaches its end.
func (r *runner) runUntilFault() error {
	ctx := context.Background()
	var watcher measure.Watcher = r.Job
	deadline := measure.NewStallDeadline(r.Job)
	defer deadline.Close()
	if r.recovers() {
		ctx = deadline.Context
		watcher = deadline
	}
	meter := r.WatchedMeter(r.comm, r.Job.Team(), watcher)
	// The round picks the data. A fault can leave the ranks on different rounds, so all start again from a new one.
	meter.SetRound(uint64(r.faults) << 48)

	// NCCL connects during the first pass. If that fails, the longer limits hold for the recovery too.
	connected := r.Job.AllowConnecting(len(r.Ranks))
	deadline.Extend(job.ConnectAllowance(deadline.Timeout(), len(r.Ranks)))
	for isFirst := true; ; isFirst = false {
		finished, err := r.runPass(ctx, meter, isFirst)
		if err != nil {
			return err
		}
		if isFirst {
			connected()
			deadline.Extend(0)
		}
		r.passes++
		if closedPoint := r.stats.endPass(); closedPoint {
			r.publish()
		}
		if finished {
			if err := r.hardware.stopLoad(ctx); err != nil {
				return err
			}
			return r.shareSensors(ctx)
		}
	}
}

// runPass runs each case of the mix once, unless the soak is finished sooner.
// isFirst marks the first pass on a communicator.
func (r *runner) runPass(ctx context.Context, meter *measure.Meter, isFirst bool) (finished bool, err error) {
	mix := r.mix()
	if len(mix) == 0 {
		return false, errNothingToRun
	}

	for _, c := range mix {
		op, err := r.runOperation(ctx, meter, c)
		if err != nil {
			return false, err
		}
		op.includesSetUp = isFirst
		r.stats.add(op)

		if op.hasSensorNews {
			if err := r.shareSensors(ctx); err != nil {
				return false, err
			}
		}
		if op.endedAt >= r.Duration || op.wrong && !r.recovers() {
			return true, nil
		}
	}
	return false, nil
}

// runOperation runs and verifies one operation, and gives every process the same account of it.
func (r *runner) runOperation(ctx context.Context, meter *measure.Meter, c mixedCase) (operation, error) {
	us, wrong, err := meter.VerifyTimed(ctx, c.Case)
	if err != nil {
		return operation{}, err
	}
	r.sensors.poll()
	if err := r.hardware.poll(); err != nil {
		return operation{}, err
	}

	// Each figure becomes its maximum over the team. All processes then see the same elapsed time, and so stop after
	// the same operation.
	const (
		timeUS = iota
		wrongDevices
		elapsed
		temperature
		throttles
		newSensorEvents
		firstPauseFigure
	)
	worst := []float64{
		timeUS:          us,
		wrongDevices:    float64(len(wrong)),
		elapsed:         float64(time.Since(r.started)),
		temperature:     float64(r.sensors.temperatureC()),
		throttles:       float64(len(r.sensors.last.Throttles)),
		newSensorEvents: float64(r.sensors.unshared + max(0, r.hardware.faults()-r.hardware.shared)),
	}
	ownPause := r.hosts.figures(r.Job.World.Rank(), r.pauses.take(time.Now()))
	worst = append(worst, ownPause[:]...)
	meter.Watcher.Enter(job.Exchanging, c.Case)
	if err := r.Job.Team().Max(ctx, worst); err != nil {
		return operation{}, err
	}
	op := operation{
		mixedCase:     c,
		timeUS:        worst[timeUS],
		pause:         r.hosts.pauseOf(pauseFigures(worst[firstPauseFigure:])),
		endedAt:       time.Duration(worst[elapsed]),
		wrong:         worst[wrongDevices] > 0,
		temperatureC:  int(worst[temperature]),
		throttled:     worst[throttles] > 0,
		hasSensorNews: worst[newSensorEvents] > 0,
	}
	r.Job.SetProgress(op.endedAt.Milliseconds(), r.Duration.Milliseconds())

	if op.wrong && r.stats.Wrong < maxWrongDataFindings {
		finding, err := r.BlameWrongData(ctx, r.Job.Team(), c.Case, wrong)
		if err != nil {
			return operation{}, err
		}
		r.recordEvent(*finding)
	}
	return op, nil
}

// recordEvent adds a finding to the report, and an event of the same kind to the soak's history.
func (r *runner) recordEvent(finding result.Finding) {
	r.Job.AddFinding(finding)
	r.stats.addEvent(time.Since(r.started), finding.Kind, finding.Message, finding.Ranks)
}

// publish puts the figures so far into the report, and replaces the findings that were drawn from the earlier ones.
func (r *runner) publish() {
	section := r.stats.section(time.Since(r.started))
	section.Started = r.started
	findings := judge(section, r.Ranks)
	for i, finding := range findings {
		for _, rank := range finding.Ranks {
			findings[i].Parts = append(findings[i].Parts, r.accounts[rank].Part)
		}
	}
	findings = append(findings, judgeStalls(section, r.Ranks)...)
	r.Job.Record(func(report *result.Report) {
		rules := driftRules{
			tolerance:     r.Gate.Tolerance,
			sharesDevices: r.Plan.Devices.Backend == plan.Host || report.SharedGPU,
			hasNetwork:    slices.Max(r.hosts) > 0,
		}
		report.Soak = section
		report.Findings = slices.DeleteFunc(report.Findings, isFromJudge)
		report.Findings = append(report.Findings, findings...)
		report.Findings = append(report.Findings, rules.judge(section)...)
	})
}
