package worker

import (
	"context"
	"fmt"
	"net/rpc"
	"os"
	"os/exec"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/ncclrun/ncclrun/internal/inspect/ncclenv"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/job/inject"
	"github.com/ncclrun/ncclrun/internal/measure"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/sys/calltrace"
	"github.com/ncclrun/ncclrun/internal/transport"
)

// child is the executor of GPU work: this program again, in a process of its own. The two call each other by net/rpc
// over a pair of sockets that have no name, so no other process can reach either.
type child struct {
	job      *job.Job
	settings Settings
	command  *exec.Cmd
	client   *rpc.Client
	service  *ParentService
	// exited is closed once the process has been waited for.
	exited chan struct{}
}

func startChild(j *job.Job, settings Settings) (*child, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	ours, theirs, err := socketPairs()
	if err != nil {
		return nil, err
	}
	defer closeAll(theirs)

	settings.TraceEvents = calltrace.Limit()
	c := &child{job: j, settings: settings, service: &ParentService{peers: j.Transport()}, exited: make(chan struct{})}
	c.command = exec.Command(program)
	// The doctor must see the user's settings, and not those that this process has added.
	c.command.Env = append([]string{childVariable + "=1"}, ncclenv.Local().Environ...)
	c.command.Stdout = os.Stdout
	c.command.Stderr = os.Stderr
	c.command.ExtraFiles = theirs
	c.command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	started := make(chan error)
	go c.startAndWait(started)
	if err := <-started; err != nil {
		closeAll(ours)
		return nil, err
	}

	c.client = rpc.NewClient(ours[toChild])
	go serve(c.service, ours[toParent])
	return c, nil
}

// startAndWait keeps to one thread, because the kernel kills the child when the thread that started it ends.
func (c *child) startAndWait(started chan<- error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := c.command.Start()
	started <- err
	if err == nil {
		_ = c.command.Wait() // ProcessState says how it went.
		close(c.exited)
	}
}

// socketPairs gives the two ends of the connections toChild and toParent.
func socketPairs() (ours, theirs []*os.File, err error) {
	for range 2 {
		pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC|syscall.SOCK_NONBLOCK, 0)
		if err != nil {
			closeAll(append(ours, theirs...))
			return nil, nil, err
		}
		ours = append(ours, os.NewFile(uintptr(pair[0]), "the child"))
		theirs = append(theirs, os.NewFile(uintptr(pair[1]), "the parent"))
	}
	return ours, theirs, nil
}

func closeAll(files []*os.File) {
	for _, file := range files {
		_ = file.Close() // Nothing has been written.
	}
}

func (c *child) do(ctx context.Context, order Order, watcher measure.Watcher) (Reply, error) {
	c.service.current.Store(&currentOrder{ctx: ctx, watcher: watcher})
	var outcome Outcome
	if err := c.client.Call("ChildService.Do", Task{Settings: c.settings, Order: order}, &outcome); err != nil {
		if c.awaitExit() {
			return Reply{}, fmt.Errorf("the process on its GPU died (%s)", c.command.ProcessState)
		}
		return Reply{}, fmt.Errorf("the process on its GPU failed: %w", err)
	}
	if outcome.Calls != nil {
		calltrace.AddCalls(outcome.Calls, outcome.Epoch)
	}
	return outcome.Reply, nil
}

func (c *child) end() {
	c.signal(syscall.SIGKILL)
	_ = c.client.Close() // It fails only if it was closed before.
	c.awaitExit()
}

// awaitExit waits a while, but not for ever, since a process that is stuck in the driver cannot even be killed.
func (c *child) awaitExit() (exited bool) {
	select {
	case <-c.exited:
		return true
	case <-time.After(2 * graceToGiveUp):
		return false
	}
}

func (c *child) signal(signal syscall.Signal) {
	_ = c.command.Process.Signal(signal) // It fails only if the process has ended.
}

func (c *child) watcher() measure.Watcher { return childWatcher{Job: c.job, child: c} }

// childWatcher is the job, except that an injected stop or kill goes to the child.
type childWatcher struct {
	*job.Job
	child *child
}

func (w childWatcher) Enter(phase job.Phase, detail fmt.Stringer) {
	w.EnterFor(w.child.signal, phase, detail)
}

// ParentService is what a child calls. It and the types of its methods are exported only because net/rpc needs that.
type ParentService struct {
	peers   transport.Transport
	current atomic.Pointer[currentOrder]
}

// currentOrder is the order that the child is carrying out. Its context ends with it, and so do the child's waits.
type currentOrder struct {
	ctx     context.Context
	watcher measure.Watcher
}

// Entry is the arguments of measure.Watcher's Enter.
type Entry struct {
	Phase  job.Phase
	Detail string
}

// Letter is a message between a child and another rank.
type Letter struct {
	Rank int
	Tag  transport.Tag
	Data []byte
	// Failure and Code describe the error of a call, since net/rpc would keep only its text.
	Failure string
	Code    exit.Code
}

// Enter reports a new phase.
func (s *ParentService) Enter(entry Entry, _ *bool) error {
	var detail fmt.Stringer
	if entry.Detail != "" {
		detail = text(entry.Detail)
	}
	s.current.Load().watcher.Enter(entry.Phase, detail)
	return nil
}

type text string

func (t text) String() string { return string(t) }

// Tick reports progress.
func (s *ParentService) Tick(bool, *bool) error {
	s.current.Load().watcher.Tick()
	return nil
}

// Injected asks whether an injected fault is due.
func (s *ParentService) Injected(action inject.Action, isDue *bool) error {
	*isDue = s.current.Load().watcher.Injected(action)
	return nil
}

// Send passes a message to another rank.
func (s *ParentService) Send(letter Letter, outcome *Letter) error {
	outcome.setFailure(s.peers.Send(s.current.Load().ctx, letter.Rank, letter.Tag, letter.Data))
	return nil
}

// Receive waits for a message from another rank.
func (s *ParentService) Receive(wanted Letter, letter *Letter) error {
	message, err := s.peers.Receive(s.current.Load().ctx, wanted.Rank, wanted.Tag)
	letter.Rank = message.From
	letter.Data = message.Data
	letter.setFailure(err)
	return nil
}

func (l *Letter) setFailure(err error) {
	if err != nil {
		l.Failure = err.Error()
		l.Code = exit.CodeOf(err)
	}
}
