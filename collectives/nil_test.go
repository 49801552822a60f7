package collectives

import (
	"errors"
	"testing"

	"github.com/ncclrun/ncclrun/gpu"
)

func TestClosingNilDoesNothing(t *testing.T) {
	var c *Comm
	for name, err := range map[string]error{
		"Comm.Close":         c.Close(),
		"Comm.Abort":         c.Abort(),
		"Comm.Finalize":      c.Finalize(t.Context()),
		"Window.Close":       (*Window)(nil).Close(),
		"Registration.Close": (*Registration)(nil).Close(),
		"DeviceComm.Close":   (*DeviceComm)(nil).Close(),
	} {
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestUsingNilIsInvalid(t *testing.T) {
	var (
		c *Comm
		w *Window
		b gpu.Buffer[float32]
	)
	ctx, stream := t.Context(), new(gpu.Stream)
	_, _, lsaTeamErr := c.LSATeam()

	for name, err := range map[string]error{
		"AllReduce":           AllReduce(c, b, b, Sum, stream),
		"Gather":              Gather(c, b, b, 0, stream),
		"AllToAll":            AllToAll(c, b, b, stream),
		"AllToAllV":           AllToAllV(c, b, nil, nil, b, nil, nil, stream),
		"PutSignal":           PutSignal(c, b, Peer{}, w, 0, stream),
		"Signal":              Signal(c, Peer{}, stream),
		"WaitSignal":          WaitSignal(c, nil, stream),
		"Wait":                c.Wait(ctx, stream),
		"Err":                 c.Err(),
		"Split":               errorOf(c.Split(ctx, 0, 0, nil)),
		"Shrink":              errorOf(c.Shrink(ctx, []int{0}, WhenIdle)),
		"Register":            errorOf(c.Register(b)),
		"RegisterWindow":      errorOf(c.RegisterWindow(ctx, b)),
		"DeviceSupport":       errorOf(c.DeviceSupport()),
		"NewDeviceComm":       errorOf(c.NewDeviceComm(ctx, nil, Requirements{})),
		"LSATeam":             lsaTeamErr,
		"Window.Handle":       errorOf(w.Handle()),
		"Window.PeerPointer":  errorOf(w.PeerPointer(0, 0)),
		"DeviceComm.Argument": errorOf((*DeviceComm)(nil).Argument()),
	} {
		if !errors.Is(err, ErrInvalid) {
			t.Errorf("%s: got %v, want ErrInvalid", name, err)
		}
	}
}
