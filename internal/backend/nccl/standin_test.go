package nccl_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/bootstrap"
	"github.com/ncclrun/ncclrun/internal/backend"
	"github.com/ncclrun/ncclrun/internal/backend/nccl"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/job/inject"
	"github.com/ncclrun/ncclrun/internal/measure"
	"github.com/ncclrun/ncclrun/internal/model/element"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/testutil/standin"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// A case has standInCaseBytes, and each buffer has room for several.
const standInCaseBytes, standInBufferBytes = 1024, 16 << 10

// standInProcess is one process of a job on the stand-in driver, with its buffers allocated.
type standInProcess struct {
	backend.Backend
	t     *testing.T
	world *bootstrap.World
	plan  plan.Plan
}

// standInWith returns the usual machine with another release of NCCL, and with some variables set.
func standInWith(release int, env ...string) standin.Machine {
	machine := standin.EightGPUs()
	machine.NCCL = release
	machine.Env = env
	return machine
}

// standInPlan returns the default plan with so many GPUs on each process's one thread.
func standInPlan(gpus int) plan.Plan {
	p := plan.Default()
	p.Devices.PerThread = gpus
	return p
}

// standInJob opens the back end in each of several processes, calls step there, and closes it.
func standInJob(t *testing.T, processes int, p plan.Plan, step func(standInProcess)) {
	standInPrepare(t, p.Devices)
	standin.Processes(t, processes, func(world *bootstrap.World) {
		opened := standin.Must(nccl.Open(t.Context(), world, p.Devices))
		for _, device := range opened.Devices() {
			standin.WantOK(t, device.Allocate(standInBufferBytes))
		}
		step(standInProcess{Backend: opened, t: t, world: world, plan: p})
		standin.WantOK(t, opened.Close())
	})
}

func standInPrepare(t *testing.T, devices plan.Devices) {
	for name, value := range nccl.PrepareEnvironment(devices) {
		t.Setenv(name, value)
	}
}

// standInOnComm is standInJob with a communicator over the whole job, whose buffers are registered.
func standInOnComm(t *testing.T, processes int, p plan.Plan, step func(standInProcess, backend.Comm)) {
	standInJob(t, processes, p, func(process standInProcess) {
		comm := process.connect(process.world)
		step(process, comm)
		standin.WantOK(t, comm.Close(t.Context()))
	})
}

func (p standInProcess) connect(team exchange.Team) backend.Comm {
	comm := standin.Must(p.Connect(p.t.Context(), team, p.plan.Comm))
	standin.WantOK(p.t, comm.Register(p.t.Context()))
	return comm
}

// series returns a collective that sums floats over team, with the last rank as its root.
func (p standInProcess) series(team exchange.Team, collective plan.Collective) plan.Series {
	ranks := team.Size() * len(p.Devices())
	return plan.Series{
		Collective: collective, Type: element.Float32, Op: element.Sum, Ranks: ranks, Root: ranks - 1,
		Traffic: p.plan.Traffic,
	}
}

// wrongData runs a case once with the benchmark's own verification, and returns what that found.
func (p standInProcess) wrongData(comm backend.Comm, team exchange.Team, c plan.Case) []measure.Wrong {
	session := measure.Local{Plan: p.plan, Capacity: standInBufferBytes}
	return standin.Must(session.WatchedMeter(comm, team, standInWatcher{}).Verify(p.t.Context(), c, 1))
}

// verify checks that a series gives right results, in each placement that can be checked.
func (p standInProcess) verify(comm backend.Comm, team exchange.Team, series plan.Series) {
	p.t.Helper()
	standin.WantOK(p.t, comm.Ready(p.t.Context(), series))
	c := series.At(standInCaseBytes)
	for _, c.InPlace = range series.Collective.Placements() {
		if !c.Races() {
			standin.WantEqual(p.t, fmt.Sprint("wrong data in ", c), p.wrongData(comm, team, c), nil)
		}
	}
}

// verifySum checks that a communicator works.
func (p standInProcess) verifySum(comm backend.Comm, team exchange.Team) {
	p.t.Helper()
	p.verify(comm, team, p.series(team, plan.AllReduce))
}

// standInWatcher is a measure.Watcher for a meter that has no job.
type standInWatcher struct{}

func (standInWatcher) Enter(job.Phase, fmt.Stringer) {}
func (standInWatcher) Tick()                         {}
func (standInWatcher) Timeout() time.Duration        { return 0 }
func (standInWatcher) Injected(inject.Action) bool   { return false }
