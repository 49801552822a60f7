package collectives

import (
	"context"
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/testutil/testranks"
)

type fakeComm struct {
	aborted  bool
	abortErr error
}

func (f *fakeComm) Abort() error {
	f.aborted = true
	return f.abortErr
}

func TestRestartActsAlikeOnEveryRank(t *testing.T) {
	testranks.Run(t, 2, time.Minute, func(world *testranks.World) {
		p := &process{T: t}
		first, second := new(fakeComm), new(fakeComm)
		var stepErr error
		if world.Rank() == 1 {
			stepErr = errors.New("") // An error with no text must count too.
			second.abortErr = os.ErrPermission
		}
		connect := func(context.Context) (*fakeComm, error) { return second, nil }

		got, failures, err := Restart(t.Context(), world, first, nil, connect)
		p.ok(err)
		if got != first {
			t.Error("with no failure, Restart gave another communicator")
		}
		if first.aborted {
			t.Error("with no failure, Restart aborted the communicator")
		}
		if failures != nil {
			t.Errorf("with no failure, Restart reported %v", failures)
		}

		got, failures, err = Restart(t.Context(), world, first, stepErr, connect)
		p.ok(err)
		if got != second {
			t.Error("after a failure, Restart did not give the new communicator")
		}
		if !first.aborted {
			t.Error("after a failure, Restart did not abort the old communicator")
		}
		if want := []Failure{{Process: 1}}; !slices.Equal(failures, want) {
			t.Errorf("the failures are %v, want %v", failures, want)
		}

		got, _, err = Restart(t.Context(), world, second, stepErr, connect)
		p.says(err, "process 1 could not abort")
		if got != nil {
			t.Error("after a failed abort, Restart gave a communicator")
		}
	})
}
