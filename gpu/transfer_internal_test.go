package gpu

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestATransferOutlivesItsContextOnlyBriefly(t *testing.T) {
	errCause := errors.New("the context's cause")
	errTransfer := errors.New("the transfer's result")
	for _, c := range []struct {
		name        string
		cancelAfter time.Duration
		takes       time.Duration
		want        error
		wantWait    time.Duration
	}{
		{name: "slow", cancelAfter: time.Hour, takes: time.Minute, want: errTransfer, wantWait: time.Minute},
		{name: "nearly done", takes: transferGrace / 2, want: errTransfer, wantWait: transferGrace / 2},
		{name: "hung", takes: time.Hour, want: errCause, wantWait: transferGrace},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeoutCause(t.Context(), c.cancelAfter, errCause)
			defer cancel()

			start := time.Now()
			err := runUntilDone(ctx, func() error {
				time.Sleep(c.takes)
				return errTransfer
			})
			if !errors.Is(err, c.want) {
				t.Errorf("%s: got %v, want %v", c.name, err, c.want)
			}
			if waited := time.Since(start); waited != c.wantWait {
				t.Errorf("%s: waited %v, want %v", c.name, waited, c.wantWait)
			}

			time.Sleep(c.takes) // synctest fails if the transfer's goroutine does not end now.
		})
	}
}
