// Package job runs one command on every process, and sees to it that the job ends: with its results written, its
// failure reported once, and no rank left waiting.
package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/ncclrun/ncclrun/bootstrap"
	"github.com/ncclrun/ncclrun/internal/inspect/ncclenv"
	"github.com/ncclrun/ncclrun/internal/inspect/nccllog"
	"github.com/ncclrun/ncclrun/internal/job/inject"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// Config is what a command asks of its job.
type Config struct {
	Command, Version, Backend string
	// Alone runs the command in this one process, without MPI.
	Alone bool
	// OwnSignals leaves Ctrl-C and SIGTERM to a command that runs alone.
	OwnSignals bool
	// Arguments are the options that every process must have been given alike.
	Arguments map[string]string
	// Environment is set in the process before MPI and CUDA start their threads, after which that is not safe.
	Environment map[string]string
	// Refusal is bad usage. The job still starts, so that one process reports it for all.
	Refusal error
	// Timeout is how long the job may go without progress; 0 is for ever.
	Timeout time.Duration
	Outputs []Output
	Log     zerolog.Logger

	// Collect is called by every process once the command has returned on all of them.
	Collect func(*Job) error
	// Judge may add findings to the report of a command that ran to its end.
	Judge func(*result.Report)
	// Annotate may add notes to the report, however the job ends. It is called before anything is saved.
	Annotate func(*result.Report)
	// Conclude prints the end of the results, however the job ends. What ended it early is left to Announce.
	Conclude func(*result.Report) error
	// Retract follows a Conclude that printed a pass, if the job fails after all.
	Retract func()
	// Announce prints what ended the job early. If it is nil, that goes to Log.
	Announce func(result.Finding)
}

// Job is this process's part in a running command.
type Job struct {
	World *bootstrap.World
	Log   zerolog.Logger

	config   Config
	launch   bootstrap.Launch
	settings *ncclenv.Settings
	faults   *inject.Faults
	ncclLog  *nccllog.Log
	team     exchange.Team
	epoch    int
	progress progress

	// joined is World while roll calls work: after MPI has started, and until it finishes.
	joined   atomic.Pointer[bootstrap.World]
	peers    atomic.Pointer[nccllog.Peers]
	excluded atomic.Pointer[[]int]
	failure  atomic.Pointer[failure]
	pending  atomic.Pointer[failure] // brought to Agree
	alarmed  atomic.Bool
	ending   atomic.Bool
	verdict  atomic.Int32 // the exit code, once it is settled

	mutex     sync.Mutex
	report    result.Report
	concluded bool
	ranks     atomic.Pointer[[]result.Rank] // the report's, for when the mutex is held by a stuck writer
}

// Run starts the job, calls command, and gives the exit code. If the job cannot end in good order, Run does not return.
func Run(config Config, command func(*Job) error) int {
	sources := ncclenv.Local()
	j := &Job{Log: config.Log, config: config, launch: bootstrap.Launched(), settings: ncclenv.Resolve(sources, 0)}
	j.report = result.Report{
		Schema: result.Schema, Command: config.Command, Version: config.Version, Backend: config.Backend, Started: time.Now(),
		Environment: tuningVariables(j.settings, sources.Environ), Software: result.Software{MPI: bootstrap.Library()},
		Ranks: []result.Rank{}, Results: []result.Row{}, Findings: []result.Finding{}, Notes: []string{},
	}
	var drillErr error
	j.faults, drillErr = inject.Parse(os.Getenv(inject.Variable), j.launch.Rank, phaseNames())
	j.config.Refusal = errors.Join(config.Refusal, drillErr)
	if !config.OwnSignals {
		go j.watch(interruptions())
	}
	if config.Alone {
		return j.runAlone(command)
	}
	j.setEnvironment()
	j.ncclLog = nccllog.Capture(sources)
	j.Enter(StartingMPI, nil)
	world, err := bootstrap.Init(context.Background())
	if err != nil {
		return j.failBeforeJoining(err)
	}
	j.World = world
	world.Answer(j.answer)
	j.joined.Store(world)
	if err = j.meet(); err == nil {
		err = command(j)
	}
	return j.finish(err)
}

func (j *Job) runAlone(command func(*Job) error) int {
	err := j.config.Refusal
	if err == nil {
		err = j.probeOutputs()
	}
	if err == nil {
		err = command(j)
	}
	if err != nil {
		f := failureOf(err)
		return j.conclude(f.Code, []result.Finding{f.finding()})
	}
	return j.conclude(exit.OK, nil)
}

// failBeforeJoining has no way to agree, so the launcher's first process speaks.
func (j *Job) failBeforeJoining(err error) int {
	f := failureOf(errors.Join(j.config.Refusal, err))
	if j.launch.Rank != 0 {
		time.Sleep(2 * time.Second) // a launcher ends the job at the first exit, and would cut the speaker off
		return int(f.Code)
	}
	return j.conclude(f.Code, []result.Finding{f.finding()})
}

// meet settles, before any long work, that the command can run at all.
func (j *Job) meet() error {
	j.Enter(Exchanging, nil)
	if err := j.Agree(cmp.Or(j.config.Refusal, j.faults.CheckRanks(j.World.Size()))); err != nil {
		return err
	}
	err := j.compareArguments()
	if err == nil && j.World.Rank() == 0 {
		err = j.probeOutputs()
	}
	if j.faults.Any() {
		j.Note(fmt.Sprintf("This was a drill: %s=%s.", inject.Variable, os.Getenv(inject.Variable)))
	}
	return j.Agree(err)
}

// finish ends a job whose processes are all in step, and otherwise leaves the end to the watchdog.
func (j *Job) finish(err error) int {
	ctx := context.Background()
	agreed, inStep := errors.AsType[*agreedError](err)
	if err == nil {
		agreed = &agreedError{}
	} else if !inStep {
		j.fail(err)
	}
	j.Enter(TearingDown, nil)
	if err == nil {
		j.must(j.warnOfIdleDrills())
	}
	// Only rank 0 knows the agreed code, and ranks given different arguments may not all have a Collect.
	skip, err := exchange.Any(ctx, j.World, j.config.Collect == nil || agreed.code == exit.Usage)
	if j.must(err); !skip {
		j.must(j.config.Collect(j))
	}
	code := []byte{0}
	if j.World.Rank() == 0 {
		code[0] = byte(j.conclude(agreed.code, agreed.findings))
	}
	j.must(j.World.Broadcast(ctx, 0, code))
	j.verdict.Store(int32(code[0]))
	j.joined.Store(nil)
	j.Enter(FinishingMPI, nil)
	j.must(j.World.Close())
	return int(code[0])
}

func (j *Job) must(err error) {
	if err != nil {
		j.fail(err)
	}
}

// Update changes the report, or prints from it, unless it has been concluded.
func (j *Job) Update(change func(*result.Report)) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	if !j.concluded {
		change(&j.report)
	}
}

// Note adds a note to the report.
func (j *Job) Note(text string) { j.Update(func(r *result.Report) { r.Note(text) }) }

// Find adds a finding to the report.
func (j *Job) Find(f result.Finding) {
	j.Update(func(r *result.Report) { r.Findings = append(r.Findings, f) })
}

// SetRanks says where the ranks run, so that a failure can name their GPUs.
func (j *Job) SetRanks(ranks []result.Rank) {
	j.ranks.Store(&ranks)
	j.Update(func(r *result.Report) { r.Ranks = ranks })
}

// IsLeader reports whether this process prints the results.
func (j *Job) IsLeader() bool {
	if j.excluded.Load() == nil {
		return j.World == nil || j.World.Rank() == 0
	}
	return j.World.Rank() == j.live()[0]
}
