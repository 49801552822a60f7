package outfile

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAStalledStreamHoldsUpOneWriteAndLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, writer := io.Pipe()
		spool := NewSpool(writer)
		var want strings.Builder
		started := time.Now()
		for line := range 1000 {
			fmt.Fprintln(io.MultiWriter(spool, &want), line)
		}
		if took := time.Since(started); took != spoolWait {
			t.Errorf("the writes took %v of simulated time, want %v", took, spoolWait)
		}

		go func() { writer.CloseWithError(spool.Drain()) }()
		if got, err := io.ReadAll(reader); err != nil || string(got) != want.String() {
			t.Errorf("the stream got %d bytes and the error %v, want the %d in order", len(got), err, want.Len())
		}
	})
}

func TestAFullSpoolWaitsAndGivesTheStreamsError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, writer := io.Pipe()
		broken := errors.New("broken pipe")
		time.AfterFunc(time.Hour, func() { reader.CloseWithError(broken) })
		if _, err := NewSpool(writer).Write(make([]byte, spoolLimit+1)); !errors.Is(err, broken) {
			t.Errorf("got %v, want %v", err, broken)
		}
	})
}
