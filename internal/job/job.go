// Package job runs one command on every process, and sees to it that the job ends: with its results written, its
// failure reported once, and no rank left waiting.
//
// A job ends in one of two ways. If the processes are in step, because the command returned nil or an error from
// Agree, rank 0 concludes and all close the transport. Any other error goes to package watchdog, which aborts the job.
package job

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/ncclrun/ncclrun/bootstrap"
	"github.com/ncclrun/ncclrun/internal/inspect/ncclenv"
	"github.com/ncclrun/ncclrun/internal/inspect/nccllog"
	"github.com/ncclrun/ncclrun/internal/job/inject"
	"github.com/ncclrun/ncclrun/internal/job/watchdog"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/transport"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
	"github.com/ncclrun/ncclrun/internal/transport/start"
)

// Config is what a command asks of its job.
type Config struct {
	Command, Version, Backend string
	// Alone runs the command in this one process, without MPI.
	Alone bool
	// Start is how the process meets the others, unless it runs alone.
	Start start.Plan
	// OutlivesLosses says that the command calls Coordinate, and so can go on without some processes.
	OutlivesLosses bool
	// JudgesHosts says that the command's verdict is about whole hosts, so it must say which it left out.
	JudgesHosts bool
	// NamesNodes says that the report is to have the scheduler's name for each host.
	NamesNodes bool
	// PerGPU is nil unless the job may start a rank for each GPU.
	PerGPU *PerGPU
	// OwnSignals leaves Ctrl-C and SIGTERM to a command that runs alone.
	OwnSignals bool
	// LogsNoProgress is for a command that runs for as long as something else does, and prints only its news.
	LogsNoProgress bool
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

	// The functions below are optional, and are listed in the order of their calls.

	// Collect is called by every process once the command has returned on all of them.
	Collect func(*Job) error
	// Judge may add findings to the report of a command that ran to its end.
	Judge func(*result.Report)
	// Annotate may add notes to the report, however the job ends. It is called before anything is saved.
	Annotate func(*result.Report)
	// Announce prints a finding that ended the job early. If it is nil, that goes to Log.
	Announce func(result.Finding)
	// Conclude prints the end of the results, however the job ends. Its copy of the report lacks what was announced.
	Conclude func(*result.Report) error
	// Drain follows Conclude, and waits until stdout has taken all that was printed.
	Drain func() error
	// Retract follows a Conclude that printed a pass, if the job fails after all.
	Retract func()
}

// Job is this process's part in a running command.
type Job struct {
	// World is every process that was started. It is nil for a command that runs alone.
	World *bootstrap.World
	Log   zerolog.Logger

	config    Config
	transport transport.Transport
	process   process
	watchdog  *watchdog.Watchdog
	faults    *inject.Faults
	results   *results

	// sources and settings are the user's settings of NCCL, without those that the job adds.
	sources  ncclenv.Sources
	settings *ncclenv.Settings
	ncclLog  *nccllog.Log
	peers    atomic.Pointer[nccllog.Peers]
	ranks    atomic.Pointer[[]result.Rank]
	// hostNames has the name of each process's host, as the report gives it.
	hostNames []string

	// team is the processes that are in the job now, and epoch counts the times that it was made anew.
	team  exchange.Team
	epoch int
	// agreedTeam is the processes that agreed on the start. It is nil if a loss kept them from that.
	agreedTeam exchange.Team
	// percentDone is -1 unless the command says how far it has come.
	percentDone atomic.Int64
}

// Run starts the job, calls command, and gives the exit code. If the job cannot end in good order, Run does not return.
func Run(config Config, command func(*Job) error) int {
	return int(run(thisProcess(config), config, command))
}

func run(p process, config Config, command func(*Job) error) exit.Code {
	j := newJob(p, config)
	var watch watching
	if !config.OwnSignals {
		watch = j.watch()
	}
	if config.Alone {
		return j.runAlone(command)
	}

	if err := j.join(); err != nil {
		return j.failBeforeJoining(err)
	}
	if err := j.checkStart(); err != nil {
		return j.finish(err)
	}
	plans, err := j.planRanks()
	if err != nil {
		return j.finish(err)
	}
	if plans != nil {
		return j.runRanks(plans, watch)
	}
	j.reportNodesLeftOut()
	return j.finish(command(j))
}

func newJob(p process, config Config) *Job {
	j := &Job{Log: config.Log, config: config, process: p, sources: ncclenv.Local()}
	j.settings = ncclenv.Resolve(j.sources, 0)
	j.percentDone.Store(-1)

	var err error
	j.faults, err = inject.Parse(p.injectedFaults, p.launch.Rank, phaseNames())
	j.config.Refusal = errors.Join(config.Refusal, err)

	j.results = newResults(config, p.launch.Rank)
	j.Record(func(report *result.Report) {
		report.JobID = p.jobID
		report.Environment = tuningVariables(j.settings, j.sources.Environ)
	})
	j.watchdog = watchdog.New(watchdog.Config{
		Job:            watched{j},
		Launch:         p.launch,
		Timeout:        config.Timeout,
		Exit:           p.exit,
		Leave:          p.leave,
		Unsupervised:   j.joinedOverTCP,
		OutlivesLosses: config.OutlivesLosses,
	})
	return j
}

func (j *Job) runAlone(command func(*Job) error) exit.Code {
	err := j.config.Refusal
	if err == nil {
		err = j.results.probeOutputs()
	}
	if err == nil {
		err = command(j)
	}
	if err != nil {
		return j.concludeWithError(err)
	}
	return j.results.conclude(exit.OK, nil)
}

func (j *Job) concludeWithError(err error) exit.Code {
	failure := watchdog.FailureOf(err)
	return j.results.conclude(failure.Code, []result.Finding{failure.Finding()})
}
