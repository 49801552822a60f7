package gpu

import (
	"context"
	"fmt"
	"slices"
	"time"
	"unsafe"
)

// Write copies src, which has the buffer's length, to the device. The copy follows the work queued on s, and Write
// waits until it is done. To limit the wait, use [Buffer.WriteContext].
func (b Buffer[T]) Write(s *Stream, src []T) error {
	if err := b.checkSlice(src); err != nil {
		return err
	}
	host := unsafe.Pointer(unsafe.SliceData(src))
	return b.queue(s, func() error { return s.raw.Upload(b.address, host, b.Bytes()) })
}

// Read copies the buffer to dst, which has the same length. The copy follows the work queued on s, and Read waits
// until it is done. To limit the wait, use [Buffer.ReadContext].
func (b Buffer[T]) Read(s *Stream, dst []T) error {
	if err := b.checkSlice(dst); err != nil {
		return err
	}
	host := unsafe.Pointer(unsafe.SliceData(dst))
	return b.queue(s, func() error { return s.raw.Download(host, b.address, b.Bytes()) })
}

// WriteContext is [Buffer.Write], except that it returns ctx's cause if ctx ends first, even if the stream is stuck.
// It works on a copy of src, and never touches src after it has returned.
//
// If ctx ends while the work queued earlier is unfinished, nothing is written. If it ends during the write itself,
// the write may still complete later.
func (b Buffer[T]) WriteContext(ctx context.Context, s *Stream, src []T) error {
	if err := b.awaitStream(ctx, s, src); err != nil {
		return err
	}
	private := slices.Clone(src)
	return runUntilDone(ctx, func() error { return b.Write(s, private) })
}

// ReadContext is [Buffer.Read], except that it returns ctx's cause if ctx ends first, even if the stream is stuck.
// It reads into memory of its own, and changes dst only if it succeeds.
func (b Buffer[T]) ReadContext(ctx context.Context, s *Stream, dst []T) error {
	if err := b.awaitStream(ctx, s, dst); err != nil {
		return err
	}
	private := make([]T, len(dst))
	if err := runUntilDone(ctx, func() error { return b.Read(s, private) }); err != nil {
		return err
	}
	copy(dst, private)
	return nil
}

// WriteBytes is [Buffer.WriteContext] for a view of any type. The length of src is v.Bytes().
func (v View) WriteBytes(ctx context.Context, s *Stream, src []byte) error {
	return Typed[uint8](v).WriteContext(ctx, s, src)
}

// ReadBytes is [Buffer.ReadContext] for a view of any type. The length of dst is v.Bytes().
func (v View) ReadBytes(ctx context.Context, s *Stream, dst []byte) error {
	return Typed[uint8](v).ReadContext(ctx, s, dst)
}

// checkSlice fails unless the buffer is usable, and host has its length and type.
func (b Buffer[T]) checkSlice(host []T) error {
	if _, err := b.Pointer(); err != nil {
		return err
	}
	if len(host) != b.length || b.dataType != TypeOf[T]() {
		return fmt.Errorf("the buffer has %d %v elements, and the slice %d %v elements",
			b.length, b.dataType, len(host), TypeOf[T]())
	}
	return nil
}

// awaitStream checks a transfer's arguments, and waits for the work that is queued on s. A copy to or from Go memory
// would wait for that work inside the driver, where nothing can interrupt it.
func (b Buffer[T]) awaitStream(ctx context.Context, s *Stream, host []T) error {
	if err := b.checkSlice(host); err != nil {
		return err
	}
	if err := s.checkUsable(b.memory); err != nil {
		return err
	}
	if err := s.Wait(ctx); err != nil {
		return err
	}
	return context.Cause(ctx)
}

// transferGrace is how long a transfer that has begun may go on after its context has ended. Without it, a healthy
// write could be left behind, and land after the caller's next one.
const transferGrace = 100 * time.Millisecond

// runUntilDone runs transfer on another goroutine, and stops waiting for it soon after ctx ends. A transfer can hang
// even on an idle stream, if the GPU fails or another goroutine has just queued work. The goroutine then keeps the
// memory on both sides alive until the driver returns.
func runUntilDone(ctx context.Context, transfer func() error) error {
	result := make(chan error, 1)
	go func() { result <- transfer() }()

	select {
	case err := <-result:
		return err
	case <-ctx.Done():
	}

	select {
	case err := <-result:
		return err
	case <-time.After(transferGrace):
		return context.Cause(ctx)
	}
}
