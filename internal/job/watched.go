package job

import (
	"context"
	"os"
	"strings"

	"github.com/ncclrun/ncclrun/internal/inspect/ras"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// watched implements watchdog.Job, with methods that commands should not see.
type watched struct{ job *Job }

// RanksOf gives one rank with no GPU for a process, until the devices are open.
func (w watched) RanksOf(process int) []result.Rank {
	world := w.job.World
	if ranks := w.job.ranks.Load(); ranks != nil {
		each := len(*ranks) / world.Size()
		return (*ranks)[process*each:][:each]
	}
	return []result.Rank{{Rank: process, Host: w.job.hostNames[process], Device: result.Device{GPUIndex: -1}}}
}

func (w watched) RecentWarnings() string { return w.job.ncclLog.Recent(w.job.peers.Load()) }

func (w watched) Writing() string { return w.job.results.writes.String() }

// Differences leaves out those of drivers and MPI, which do not make the ranks of NCCL disagree.
func (w watched) Differences() (differences []string) {
	r := w.job.results
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, finding := range r.report.Findings {
		if finding.Kind == "differs" && strings.Contains(finding.Message, "NCCL") {
			differences = append(differences, finding.Message)
		}
	}
	return differences
}

func (w watched) AskRAS(ctx context.Context) string {
	return ras.OwnJob(ctx, w.job.settings.Get("NCCL_RAS_ADDR"))
}

func (w watched) Announce(finding result.Finding) { w.job.results.announce(finding) }

func (w watched) SetMinority(is bool) { w.job.results.minority.Store(is) }

func (w watched) Conclude(code exit.Code, findings []result.Finding) exit.Code {
	return w.job.results.conclude(code, findings)
}

func (w watched) Verdict() exit.Code { return exit.Code(w.job.results.verdict.Load()) }

func (w watched) AwaitConclusion() { w.job.results.awaitConclusion() }

// watching is a watchdog at work.
type watching struct {
	signals <-chan os.Signal
	// stop returns once the watchdog takes no more signals, and will not end the job.
	stop func()
}

// watch starts the watchdog.
func (j *Job) watch() watching {
	ctx, cancel := context.WithCancel(j.process.lifetime)
	signals, done := j.process.catchSignals(), make(chan struct{})
	go func() {
		defer close(done)
		j.watchdog.Watch(ctx, signals)
	}()
	if j.process.launch.Rank == 0 && !j.config.Alone && !j.config.LogsNoProgress {
		go j.logProgress(ctx)
	}
	return watching{signals: signals, stop: func() {
		cancel()
		<-done
	}}
}
