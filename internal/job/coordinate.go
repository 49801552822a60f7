package job

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/ncclrun/ncclrun/hosthash"
	"github.com/ncclrun/ncclrun/internal/job/watchdog"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/transport"
	"github.com/ncclrun/ncclrun/internal/transport/coordinator"
)

// Coordinator is the one process of a coordinated command that gives orders, of type O, and gets replies, of type R.
// It is the job's leader. One goroutine uses it at a time.
type Coordinator[O, R any] struct {
	job    *Job
	leader *coordinator.Leader
	losses losses
	// unfinishedCalls says that MPI could hang as it finishes.
	unfinishedCalls bool
}

// envelope is an order as it travels. It has either field.
type envelope[O any] struct {
	// Arguments are those of a coordinator that has just won its term.
	Arguments map[string]string `json:",omitempty"`
	Order     *O                `json:",omitempty"`
}

// parting is how the coordinator tells the others that the command is over.
type parting struct {
	Code exit.Code
	// Concluded says that the results are written, and each process is to exit with no further exchange.
	Concluded bool
}

// Coordinate is the whole of a command whose Config has OutlivesLosses. Every process calls it, and returns its error.
//
// The lowest live process calls lead, and every process calls serve for each order that it is sent. If the coordinator
// is lost, the contexts end, and the next process calls lead. lead returns the errors of its Coordinator as they are.
func Coordinate[O, R any](
	j *Job, lead func(context.Context, *Coordinator[O, R]) error, serve func(context.Context, O) R,
) error {
	var absent []int
	for _, absence := range j.absences() {
		absent = append(absent, absence.Ranks...)
	}

	// Only the coordinator's own process knows the findings that end the job.
	findings := make(chan []result.Finding, 1)
	data, err := coordinator.Run(j.process.lifetime, coordinator.Config{
		Transport: j.transport,
		Absent:    absent,
		Silence:   j.Timeout() / 2,
		Lead: func(ctx context.Context, leader *coordinator.Leader) {
			c := &Coordinator[O, R]{job: j, leader: leader, losses: newLosses(j)}
			err := c.begin(ctx)
			if err == nil {
				err = lead(ctx, c)
			}
			if ctx.Err() == nil {
				c.end(ctx, err, findings)
			}
		},
		Serve: func(ctx context.Context, from int, data json.RawMessage) json.RawMessage {
			return serveEnvelope(ctx, j, from, data, serve)
		},
		Beat: func(idle bool) {
			j.blockIfEnding()
			if !idle {
				j.Tick()
			}
		},
	})
	var end parting
	if err == nil {
		err = json.Unmarshal(data, &end)
	}
	if err != nil || end.Code == exit.OK {
		return err
	}

	agreed := &agreedError{code: end.Code, concluded: end.Concluded}
	if j.IsLeader() {
		agreed.findings = <-findings
	}
	return agreed
}

// serveEnvelope carries out an order. A process that cannot read one or write its reply ends the job.
func serveEnvelope[O, R any](
	ctx context.Context, j *Job, from int, data json.RawMessage, serve func(context.Context, O) R,
) json.RawMessage {
	var e envelope[O]
	var reply json.RawMessage
	err := json.Unmarshal(data, &e)
	switch {
	case err != nil:
	case e.Order != nil:
		reply, err = json.Marshal(serve(ctx, *e.Order))
	default:
		err = j.follow(from, e.Arguments)
	}
	if err != nil {
		j.watchdog.Fail(watchdog.FailureOf(err))
		j.process.block()
	}
	return reply
}

// follow makes a new coordinator the job's leader. A loss may have cut short the first comparison of the arguments.
func (j *Job) follow(leader int, arguments map[string]string) error {
	if leader != j.World.Rank() {
		if err := j.regroup(j.World.Members()[leader:]); err != nil {
			return err
		}
	}
	return j.compareArgumentsWith(arguments)
}

// begin finds out who is there, and tells them that this process leads.
func (c *Coordinator[O, R]) begin(ctx context.Context) error {
	if err := c.leader.RollCall(ctx); err != nil {
		return err
	}
	if err := c.noteLosses(); err != nil {
		return err
	}

	arguments, err := json.Marshal(envelope[O]{Arguments: c.job.arguments()})
	if err != nil {
		return err
	}
	orders := map[int]json.RawMessage{}
	for _, rank := range c.Live() {
		orders[rank] = arguments
	}
	if _, err := c.leader.Call(ctx, orders, coordinator.Groups{}); err != nil {
		return err
	}
	return c.noteLosses()
}

// Call sends each process its order, and gives the replies of those that are not lost.
// It fails if half of the hosts are lost.
func (c *Coordinator[O, R]) Call(ctx context.Context, orders map[int]O) (map[int]R, error) {
	return c.CallGroups(ctx, orders, nil, nil)
}

// CallGroups is Call for orders that groups of processes carry out together. When one process of a group is lost, or
// failed holds for its reply, the contexts of the others' orders end.
func (c *Coordinator[O, R]) CallGroups(
	ctx context.Context, orders map[int]O, groups [][]int, failed func(R) bool,
) (map[int]R, error) {
	encoded := map[int]json.RawMessage{}
	for rank, order := range orders {
		var err error
		if encoded[rank], err = json.Marshal(envelope[O]{Order: &order}); err != nil {
			return nil, err
		}
	}
	c.job.Tick()
	answers, err := c.leader.Call(ctx, encoded, coordinator.Groups{
		Ranks: groups,
		Failed: func(answer json.RawMessage) bool {
			var reply R
			return json.Unmarshal(answer, &reply) != nil || failed(reply)
		},
	})
	if err == nil {
		err = c.noteLosses()
	}
	if err != nil {
		return nil, err
	}

	replies := map[int]R{}
	for rank, answer := range answers {
		var reply R
		if err := json.Unmarshal(answer, &reply); err != nil {
			return nil, fmt.Errorf("rank %d runs another version of this program: %w", rank, err)
		}
		if !c.IsLost(rank) {
			replies[rank] = reply
		}
	}
	return replies, nil
}

// noteLosses goes on without the processes that the last call found lost.
func (c *Coordinator[O, R]) noteLosses() error {
	c.job.blockIfEnding()
	changed, err := c.losses.update(c.leader.Losses)
	if !changed || err != nil {
		return err
	}
	return c.job.regroup(c.Live())
}

// IsLost reports whether a process never joined, or has been lost since.
func (c *Coordinator[O, R]) IsLost(process int) bool { return c.losses.has(process) }

// FellSilent reports whether a process was lost by giving no answer, and not by closing its connection.
func (c *Coordinator[O, R]) FellSilent(process int) bool {
	return c.losses.byProcess[process] == coordinator.Silent
}

// Live lists, in order, the processes that are not lost.
func (c *Coordinator[O, R]) Live() []int { return c.losses.live() }

// LossFindings blames the lost processes, once for each host and cause.
func (c *Coordinator[O, R]) LossFindings() []result.Finding { return c.losses.findings() }

// Host says where a process runs, or was to run.
func (c *Coordinator[O, R]) Host(process int) hosthash.Host { return c.losses.host(process) }

// MayHaveUnfinishedCalls has a job that has failed end by an abort, since MPI could hang as it finishes.
func (c *Coordinator[O, R]) MayHaveUnfinishedCalls() { c.unfinishedCalls = true }

// Failed is the error with which a coordinator ends the job for a cause that it has worded itself.
func Failed(code exit.Code, findings ...result.Finding) error {
	return &agreedError{code: code, findings: findings}
}

// end ends the command on every process, after lead has returned outcome.
func (c *Coordinator[O, R]) end(ctx context.Context, outcome error, findings chan<- []result.Finding) {
	j := c.job
	agreed := &agreedError{code: exit.OK}
	if outcome != nil && !errors.As(outcome, &agreed) {
		failure := watchdog.FailureOf(outcome)
		agreed = &agreedError{code: failure.Code, findings: []result.Finding{failure.Finding()}}
	}

	end := parting{Code: agreed.code}
	j.results.minority.Store(c.losses.tooMany)
	switch {
	case c.losses.tooMany && j.joinedOverTCP():
		// The other side may be going on, and an abort would reach it if the link came back.
		end.Code = j.results.conclude(agreed.code, agreed.findings)
		end.Concluded = true
	case c.losses.tooMany, len(c.Live()) < j.World.Size(), c.unfinishedCalls && j.Snapshot().HasErrors():
		j.watchdog.End(agreed.code, agreed.findings)
		return
	}
	findings <- agreed.findings
	data, _ := json.Marshal(end) // A number and a flag always encode.
	c.leader.Dismiss(ctx, data)
}

// absences lists the ranks that the job started without.
func (j *Job) absences() []transport.Absence {
	if partial, is := j.transport.(transport.Partial); is {
		return partial.Absences()
	}
	return nil
}
