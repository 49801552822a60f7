package collectives

import (
	"context"
	"fmt"

	"github.com/ncclrun/ncclrun/internal/sys/nccl"
)

// Window is a buffer on every rank that the others can reach directly. Collectives on slices of windows, at the same
// offsets on every rank, may use faster kernels or the copy engines.
type Window struct {
	resource *resource
	buffer   Buffer
	handle   uintptr
	bytes    int
}

var (
	errNilWindow    = invalid("a nil window")
	errWindowClosed = fmt.Errorf("window %w", ErrClosed)
	errNoWindows    = fmt.Errorf("a symmetric window is %w: NCCL needs peer access between the GPUs, "+
		"and NCCL_CUMEM_ENABLE and NCCL_WIN_ENABLE left on", ErrNotAvailable)
)

// RegisterWindow makes a symmetric window (NCCL 2.27). Every rank calls it, with a buffer of the same size that came
// from Alloc, or a slice of one at a multiple of 4,096 bytes. Close it before buf.
//
// Where the ranks cannot reach each other's memory the error is ErrNotAvailable, and the communicator is still good.
func (c *Comm) RegisterWindow(ctx context.Context, buf Buffer) (*Window, error) {
	s, err := c.spanToRegister(buf)
	if err != nil {
		return nil, err
	}
	if past := s.address % nccl.WindowAlignment; past != 0 {
		const format = "a window must start at a multiple of %d bytes, and this one is %d past"
		return nil, invalid(format, nccl.WindowAlignment, past)
	}

	w := &Window{buffer: buf, bytes: s.bytes()}
	err = c.callWithPeers(ctx, func() error {
		if err := c.settle(ctx, c.raw.RegisterWindow(s.address, w.bytes)); err != nil {
			return err
		}
		w.handle = c.raw.Handle()
		if w.handle == 0 {
			return errNoWindows
		}
		w.resource = c.addResource(func() error { return c.raw.DeregisterWindow(w.handle) })
		return nil
	})
	if err != nil {
		return nil, err
	}
	return w, nil
}

// Bytes is the window's size on each rank. It is 0 for a nil Window.
func (w *Window) Bytes() int {
	if w == nil {
		return 0
	}
	return w.bytes
}

// Close ends the window, which no rank may still be using. It may be called more than once, and on nil.
func (w *Window) Close() error {
	if w == nil {
		return nil
	}
	return w.resource.close()
}

// Handle is the ncclWindow_t, to give to a kernel.
func (w *Window) Handle() (uintptr, error) {
	if w == nil {
		return 0, errNilWindow
	}
	if err := w.resource.comm.callLocal(w.checkOpen); err != nil {
		return 0, err
	}
	return w.handle, nil
}

// PeerPointer is the address, for kernels and copies on this GPU, of a byte of a rank's window (NCCL 2.29).
// The error is ErrNotAvailable if loads and stores cannot reach that rank.
func (w *Window) PeerPointer(rank, offset int) (uintptr, error) {
	return w.pointer(nccl.PeerPointer, rank, offset, "a pointer to a rank outside this one's LSA team")
}

// LSAPointer is PeerPointer by rank within the LSA team: the ranks that loads and stores can reach.
func (w *Window) LSAPointer(lsaRank, offset int) (uintptr, error) {
	return w.pointer(nccl.LSAPointer, lsaRank, offset, "an LSA pointer")
}

// MultimemPointer is the address that stands for a byte of the window on the whole LSA team (NCCL 2.29).
// The error is ErrNotAvailable without NVLink SHARP. Only that refusal has been run on hardware.
func (w *Window) MultimemPointer(offset int) (uintptr, error) {
	return w.pointer(nccl.MultimemPointer, 0, offset, "a multimem pointer, which needs NVLink SHARP,")
}

// pointer asks f for an address. If NCCL has none, the error says that what is not available.
func (w *Window) pointer(f *nccl.Function, rank, offset int, what string) (uintptr, error) {
	if w == nil {
		return 0, errNilWindow
	}
	c := w.resource.comm
	if err := c.checkRank(rank); err != nil {
		return 0, err
	}

	var address uintptr
	err := c.callLocal(func() error {
		err := w.checkRange(offset, 1)
		if err != nil {
			return err
		}
		address, err = c.raw.Pointer(f, w.handle, offset, rank)
		return err
	})
	if err == nil && address == 0 {
		return 0, fmt.Errorf("%s is %w", what, ErrNotAvailable)
	}
	return address, err
}

// checkOpen checks that neither the window nor its buffer has been closed. The caller holds the Comm's lock.
func (w *Window) checkOpen() error {
	if !w.resource.isOpen() {
		return errWindowClosed
	}
	if _, err := w.buffer.Pointer(); err != nil {
		return fmt.Errorf("the window's buffer: %w", err)
	}
	return nil
}

// checkRange checks that the window is open and holds these bytes. The caller holds the Comm's lock.
func (w *Window) checkRange(offset, bytes int) error {
	if err := w.checkOpen(); err != nil {
		return err
	}
	if offset < 0 || offset > w.bytes-bytes {
		return invalid("%d bytes at offset %d are outside a window of %d", bytes, offset, w.bytes)
	}
	return nil
}
