package gpu

import (
	"errors"
	"fmt"
)

// View is a run of elements in a device's memory, with a type chosen at run time. Like a slice, it is a small value
// that refers to the memory. A view that was cut or converted wrongly carries its error to wherever it is used.
type View struct {
	memory   *resource
	address  uintptr
	length   int
	dataType DataType
	err      error // The first mistake in cutting or converting the view.
}

var errZeroView = errors.New("the buffer was never allocated")

// Wrap makes a view, of type Uint8, of memory that another library allocated on dev.
// Closing the view or the device calls free, once, with the device's context current. free may be nil.
func Wrap(dev *Device, pointer uintptr, bytes int, free func() error) (View, error) {
	if bytes < 0 || pointer == 0 && bytes > 0 {
		return View{}, fmt.Errorf("cannot wrap %d bytes at address %#x", bytes, pointer)
	}
	if free == nil {
		free = freeNothing
	}

	memory, err := dev.create("buffer", func() (freeFunc, error) { return free, nil })
	if err != nil {
		return View{}, err
	}
	return View{memory: memory, address: pointer, length: bytes, dataType: Uint8}, nil
}

// Len returns the number of elements.
func (v View) Len() int { return v.length }

// Bytes returns the size of the elements together.
func (v View) Bytes() int { return v.length * v.dataType.Size() }

// Type returns the type of the elements.
func (v View) Type() DataType { return v.dataType }

// Device returns the device that holds the memory, or nil for the zero View.
func (v View) Device() *Device {
	if v.memory == nil {
		return nil
	}
	return v.memory.dev
}

// Pointer returns the first element's address on the device, for calls to other CUDA libraries.
// It is valid until Close.
func (v View) Pointer() (uintptr, error) {
	switch {
	case v.err != nil:
		return 0, v.err
	case v.memory == nil:
		return 0, errZeroView
	}
	return v.address, v.memory.check()
}

// Slice returns the elements from index from up to, but not including, index to. It shares v's memory.
func (v View) Slice(from, to int) View {
	if from < 0 || to < from || to > v.length {
		return v.failed(fmt.Errorf("slice [%d:%d] is outside a buffer of %d elements", from, to, v.length))
	}
	v.address += uintptr(from * v.dataType.Size())
	v.length = to - from
	return v
}

// As returns the same memory seen as another type. Bytes at the end that make no whole element are left out.
func (v View) As(t DataType) View {
	size := t.Size()
	switch {
	case size == 0:
		return v.failed(fmt.Errorf("%v is not an element type", t))
	case v.address%uintptr(size) != 0:
		return v.failed(fmt.Errorf("a view of type %v must start at a multiple of %d bytes", t, size))
	}
	v.length = v.Bytes() / size
	v.dataType = t
	return v
}

// failed returns an empty view that carries err, or v itself if it already carries an error.
func (v View) failed(err error) View {
	if v.err == nil {
		v.length = 0
		v.err = err
	}
	return v
}

// Zero queues the clearing of every element.
func (v View) Zero(s *Stream) error {
	return v.queue(s, func() error { return s.raw.Zero(v.address, v.Bytes()) })
}

// CopyFrom queues a copy of src, which has the same type and length, and may be on another device.
func (v View) CopyFrom(s *Stream, src View) error {
	from, err := src.Pointer()
	if err != nil {
		return err
	}
	// If v carries an error, its length means nothing, and queue returns that error.
	if v.err == nil && (src.dataType != v.dataType || src.length != v.length) {
		return fmt.Errorf("cannot copy %d %v elements over %d %v elements",
			src.length, src.dataType, v.length, v.dataType)
	}
	return v.queue(s, func() error { return s.raw.Copy(v.address, from, v.Bytes()) })
}

// queue runs f, which puts work that uses v on s. It skips f for an empty view, which may have no address.
func (v View) queue(s *Stream, f func() error) error {
	if _, err := v.Pointer(); err != nil {
		return err
	}
	return s.queue(v.memory, func() error {
		if v.length == 0 {
			return nil
		}
		return f()
	})
}

// Close frees the whole allocation that v is part of, after which every view of it gives [ErrClosed].
func (v View) Close() error {
	if v.memory == nil {
		return nil
	}
	return v.memory.destroy()
}
