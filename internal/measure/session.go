// Package measure times and verifies collectives on either back end. It holds the project's one timed loop.
//
// A command opens a Session, which has the devices and their buffers. It connects a communicator, and makes a Meter to
// time and verify cases on it.
package measure

import (
	"context"
	"fmt"

	"github.com/ncclrun/ncclrun/internal/backend"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// Session is a job's open devices. Every process calls its methods together. Unless a method says otherwise, all
// processes get an error if one does.
type Session struct {
	Local
	Job *job.Job
	// Ranks says where each rank of the job runs.
	Ranks []result.Rank
	// Shared says that some GPU holds several ranks.
	Shared bool
}

// Printer shows results as they come. Only the leader's is called.
type Printer interface {
	// Begin prints what comes before the results. capacity is the largest size that the buffers hold.
	Begin(report *result.Report, capacity int64)
	Print(m result.Measurement)
}

// Allocate makes every rank's buffers hold sizes up to want, or as much as the fullest device has room for.
func (s *Session) Allocate(want int64) error {
	s.Job.Enter(job.Allocating, nil)

	room, err := s.Room(want)
	if err = s.Job.Agree(err); err != nil {
		return err
	}
	// A team has no Min, so this takes the maximum of the negated values.
	negatedRoom := []float64{-float64(room)}
	if err := s.Job.Team().Max(context.Background(), negatedRoom); err != nil {
		return err
	}

	capacity := int64(-negatedRoom[0])
	NoteCutSize(s.Job, want, capacity)
	return s.Job.Agree(s.AllocateBuffers(capacity))
}

// NoteCutSize adds a note to the report if the buffers hold less than was wanted.
func NoteCutSize(j *job.Job, want, capacity int64) {
	if capacity < want {
		j.Note(fmt.Sprintf("The largest size was cut from %s to %s to fit memory.",
			human.Bytes(want), human.Bytes(capacity)))
	}
}

// Connect makes a communicator over each team. That may hang on some processes as it fails on others, so an error is
// this process's alone.
func (s *Session) Connect(team exchange.Team, options plan.Comm) (backend.Comm, error) {
	s.Job.Enter(job.Connecting, nil)
	defer s.Job.AllowConnecting(len(s.Ranks))()
	comm, err := s.Backend.Connect(context.Background(), team, options)
	if err != nil {
		return nil, err
	}
	s.connected(comm)
	return comm, nil
}

// connected follows the making of a communicator.
func (s *Session) connected(comm backend.Comm) {
	RecordMode(s.Job, comm.NonBlocking())
	// The warnings so far did no harm, and would be mistaken for the cause of a later error.
	s.Job.NCCLLog().TakeWarnings()
}

// RecordMode records whether communicators are non-blocking, since NCCL_COMM_BLOCKING overrides the plan.
func RecordMode(j *job.Job, nonBlocking bool) {
	j.Record(func(report *result.Report) {
		settings := *report.Settings // A snapshot may share the old value.
		settings.NonBlocking = nonBlocking
		report.Settings = &settings
	})
}

// Register makes the buffers known to a communicator.
func (s *Session) Register(comm backend.Comm) error {
	s.Job.Enter(job.Allocating, nil)
	return s.Job.Agree(comm.Register(context.Background()))
}

// Begin has the leader print what comes before the results.
func (s *Session) Begin(printer Printer) {
	if !s.Job.IsLeader() {
		return
	}
	report := s.Job.Snapshot()
	s.Job.Print(func() { printer.Begin(report, s.Capacity) })
}

// Meter makes a meter with the plan's timing, which reports its progress to the job.
func (s *Session) Meter(comm backend.Comm, team exchange.Team) *Meter {
	return s.WatchedMeter(comm, team, s.Job)
}

// Close closes the communicators, then the devices. An error is this process's alone.
func (s *Session) Close(comms ...backend.Comm) error {
	s.Job.Enter(job.TearingDown, nil)
	if err := s.Disconnect(comms...); err != nil {
		return err
	}
	return s.Backend.Close()
}

// Disconnect closes communicators, which must be all that the process has. An error is this process's alone.
func (s *Session) Disconnect(comms ...backend.Comm) error {
	for _, comm := range comms {
		if err := comm.Finalize(context.Background()); err != nil {
			return err
		}
	}
	s.Backend.HastenClosing()
	for _, comm := range comms {
		if err := comm.Close(context.Background()); err != nil {
			return err
		}
	}
	return nil
}
