// Package transport says what a job needs in order to pass messages between its processes.
// The packages below it implement that: mpi and tcp for real jobs, and memory for tests.
package transport

import (
	"context"
	"errors"
	"fmt"

	"github.com/ncclrun/ncclrun/internal/model/exit"
)

// Transport is one process's connection to the others. Any goroutine may call it at any time.
type Transport interface {
	// Rank is this process's number, from 0.
	Rank() int
	// Size is the number of processes.
	Size() int
	// Send passes a copy of data to a rank. Messages with the same sender and tag arrive in the order sent.
	// An Exchange message may wait for its receiver until ctx ends, and can still arrive after that.
	// The other kinds never wait.
	Send(ctx context.Context, to int, tag Tag, data []byte) error
	// Receive waits until a message with the tag has come from a rank, or from AnyRank.
	Receive(ctx context.Context, from int, tag Tag) (Message, error)
	// Abort ends every process of the job with an exit code. It returns only if there is no other process to end.
	Abort(code int)
	// Close ends this process's part in the job, and may wait for the others to do the same. It is called once.
	Close() error
}

// Collectives are exchanges among all the members of a set, which make the same calls in the same order.
// Package tree builds them on any Transport. A Transport that has faster ones for the whole job implements this too.
type Collectives interface {
	// Barrier returns once every member has called it.
	Barrier(ctx context.Context) error
	// Broadcast replaces data, which has the same length on every member, with root's.
	Broadcast(ctx context.Context, root int, data []byte) error
	// Reduce replaces each value with its sum or maximum over all members.
	Reduce(ctx context.Context, op Op, values []float64) error
	// Gather gives the first member every member's data, of any lengths, in order. The others get nil.
	Gather(ctx context.Context, mine []byte) ([][]byte, error)
	// AllGather is Gather with the result given to every member.
	AllGather(ctx context.Context, mine []byte) ([][]byte, error)
}

// Introducer is a Transport that has passed on each process's host as it started. A world on it needs no first
// exchange, in which a lost rank could not yet be named.
type Introducer interface {
	// Introductions gives what each rank said of its host, as JSON values one after another, in order.
	Introductions() []byte
}

// Partial is a Transport that may have started without some of its ranks. Those keep their numbers and count in Size.
// They are lost from the start, and one whose whole host is absent has null as its introduction.
type Partial interface {
	// Absences is the same in every process, and in the order of the ranks.
	Absences() []Absence
}

// Absence is the ranks of one host that did not join.
type Absence struct {
	Ranks []int
	// Host is the name under which the host was expected. It is empty if there was no list of hosts.
	Host string
	// TooFew says that the host came, but started fewer ranks than most do.
	TooFew bool
	// Text says what happened, as in "ranks 4-5 on node3 did not join within 1m0s".
	Text string
}

// Op says how Reduce combines values.
type Op int

// The operators.
const (
	Sum Op = iota
	Max
)

// AnyRank makes Receive take a message from whichever rank has sent one.
const AnyRank = -1

// Kind is the purpose of a message. It tells a transport how urgent the message is.
type Kind uint8

const (
	// Exchange is a step of a collective. Its receiver is waiting, so it should arrive as soon as it can.
	Exchange Kind = iota
	// Question opens a roll call. Every process listens for one all the time, which must cost almost no CPU.
	Question
	// Answer is the reply to a Question.
	Answer
	// Control passes between a coordinator and its members. They listen all the time, and should hear within
	// milliseconds.
	Control
)

// Tag keeps the messages of different conversations apart.
type Tag struct {
	Kind Kind
	ID   uint64
}

// Message is what a rank sent.
type Message struct {
	From int
	Data []byte
}

// ErrClosed is the error of a call after Close.
var ErrClosed = errors.New("the world is closed")

// LostError says that a rank has gone for good. MPI never gives one, because its launcher then ends the whole job.
type LostError struct{ Rank int }

func (e *LostError) Error() string { return fmt.Sprintf("rank %d has left the job", e.Rank) }
func (e *LostError) Unwrap() error { return exit.ErrLost }
