package job

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/rs/zerolog"

	"github.com/ncclrun/ncclrun/bootstrap"
	"github.com/ncclrun/ncclrun/internal/job/watchdog"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/transport"
	"github.com/ncclrun/ncclrun/internal/transport/launcher"
	"github.com/ncclrun/ncclrun/internal/transport/mpi"
	"github.com/ncclrun/ncclrun/internal/transport/start"
	"github.com/ncclrun/ncclrun/internal/transport/tcp"
)

const (
	// waitForFirstReport keeps a process from exiting before the first has reported, since a launcher ends the whole
	// job at the first exit.
	waitForFirstReport = 2 * time.Second
	// tickWhileJoining is how often a wait that has its own time limit tells the watchdog that all is well.
	tickWhileJoining = 100 * time.Millisecond
)

// Transport carries the job's messages.
func (j *Job) Transport() transport.Transport { return j.transport }

// Messages is the transport on which the host back end moves its data. It is nil if MPI does that.
func (j *Job) Messages() transport.Transport {
	if _, isMPI := j.transport.(transport.Collectives); isMPI {
		return nil
	}
	return j.transport
}

// join sets the environment while no library has a thread that reads it, and then meets the other processes.
func (j *Job) join() error {
	for name, value := range j.config.Environment {
		if err := os.Setenv(name, value); err != nil {
			return fmt.Errorf("setting %s: %w", name, err)
		}
	}
	j.ncclLog = j.process.captureLog(j.sources)
	j.warnOfUnjoined()
	for _, note := range j.config.Start.Notes {
		j.Note(note)
	}

	j.Enter(StartingMPI, nil)
	// A file system can hang, so these wait until the watchdog runs.
	j.results.emptyEarlierFiles(j.process.jobID)
	for _, output := range j.config.Outputs {
		j.results.writes.during(output.Path, func() { j.results.noteState(output.Path) })
	}
	host, err := j.process.host()
	if err != nil {
		return fmt.Errorf("identifying this host: %w", err)
	}
	own := bootstrap.Introduction{Host: host, Node: j.process.node}
	if j.transport, err = j.startTransport(own); err != nil {
		return err
	}
	j.results.minority.Store(false)
	world, err := bootstrap.IntroduceOver(context.Background(), j.transport, own)
	if err != nil {
		return err
	}
	j.World = world
	j.team = world
	j.nameHosts()
	j.watchdog.Join(world)
	j.recordJoin()
	return nil
}

func (j *Job) startTransport(own bootstrap.Introduction) (transport.Transport, error) {
	starting, done := context.WithCancel(context.Background())
	defer done()
	return j.process.start(context.Background(), own, func(mpiErr error) {
		// Until it has joined, this host may be cut off from others that go on without it.
		j.results.minority.Store(j.config.OutlivesLosses)
		if mpiErr != nil {
			j.Note(fmt.Sprintf("The ranks met over TCP, because MPI could not be used: %v.", mpiErr))
		}
		go func() {
			for ; starting.Err() == nil; time.Sleep(tickWhileJoining) {
				j.Tick()
			}
		}()
	})
}

// warnOfUnjoined keeps a job of one process from passing for the larger one that the user may have meant.
func (j *Job) warnOfUnjoined() {
	starter := j.config.Start.Unjoined
	if starter == "" || j.config.Refusal != nil || j.process.launch.Rank != 0 {
		return
	}
	finding := result.Finding{
		Severity: result.Warning,
		Kind:     result.RanAlone,
		Message:  "this ran alone, and says nothing of the other processes that " + starter + " started",
		Fix:      "If all of them run ncclrun, give --bootstrap tcp to make them one job.",
	}
	j.AddFinding(finding)
	warnAlways(j.Log).Msgf("running alone, without the other processes that %s started", starter)
}

// warnAlways starts a warning that shows at every log level, and so in a drop-in run too.
func warnAlways(log zerolog.Logger) *zerolog.Event {
	log = log.Level(zerolog.WarnLevel)
	return log.Warn()
}

// joinedOverTCP reports how the processes did meet, which a plan that allows either way does not say.
func (j *Job) joinedOverTCP() bool {
	way := j.config.Start.Way
	return way == start.OverTCP || way == start.OverMPIOrTCP && j.Messages() != nil
}

// recordJoin notes which MPI library the job uses, if any, and warns if strangers could have joined it.
func (j *Job) recordJoin() {
	library := ""
	if j.Messages() == nil {
		library = bootstrap.Library()
	}
	j.Record(func(report *result.Report) { report.Software.MPI = library })

	plan := j.config.Start
	if j.joinedOverTCP() && plan.TCP.Secret == "" && j.IsLeader() {
		warnAlways(j.Log).Msgf("%s is not set, so the job's key comes from its identity under %s. "+
			"That keeps jobs apart, but not other users out.", start.TokenVariable, plan.Launcher)
	}
}

// failBeforeJoining has no way to agree, so the launcher's first process reports for all.
// Over TCP that process may be the absent one, or print on another host's terminal, so each host says why it exits.
func (j *Job) failBeforeJoining(err error) exit.Code {
	joinErr, overTCP := errors.AsType[*tcp.JoinError](err)
	failure := watchdog.FailureOf(errors.Join(j.config.Refusal, err))
	if overTCP && j.config.Refusal != nil { // The others had no reason to come.
		failure = watchdog.FailureOf(j.config.Refusal)
	}
	finding := failure.Finding()
	if overTCP && j.config.Refusal == nil {
		finding.Ranks = joinErr.AbsentRanks
		finding.Hosts = joinErr.AbsentHosts
		if len(finding.Hosts) > 0 {
			finding.Action = result.Retry
			j.nameAbsentNodes(finding.Hosts)
		}
	}

	if overTCP && j.process.launch.Rank != 0 {
		// It may be this host that is cut off, while another reports for the rest.
		j.results.minority.Store(true)
	}

	if errors.Is(err, mpi.ErrCannotJoin) && j.process.launch.Launcher == launcher.Srun {
		finding.Fix = "If every task runs ncclrun, --bootstrap tcp joins them with no MPI."
	}

	perHost := j.config.Start.TCP.PerHost
	firstOfHost := perHost > 0 && j.process.launch.Rank%perHost == 0
	switch {
	case overTCP && joinErr.Late: // The files are those of the job that is running.
		if perHost == 0 || firstOfHost {
			j.results.announce(finding)
		}
	case j.process.launch.Rank == 0, overTCP && !joinErr.FromCoordinator && (perHost == 0 || firstOfHost):
		return j.results.conclude(failure.Code, []result.Finding{finding})
	case firstOfHost:
		j.results.announce(finding)
	}
	time.Sleep(waitForFirstReport)
	return failure.Code
}
