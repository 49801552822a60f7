package gpu

import (
	"errors"
	"fmt"
	"math"
	"unsafe"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/sys/cuda"
)

// Buffer is a [View] whose element type the compiler knows.
type Buffer[T Element] struct{ View }

// Typed returns v's memory seen as elements of T, as [View.As] does.
func Typed[T Element](v View) Buffer[T] { return Buffer[T]{View: v.As(TypeOf[T]())} }

// Slice returns the elements from index from up to, but not including, index to. It shares b's memory.
func (b Buffer[T]) Slice(from, to int) Buffer[T] { return Buffer[T]{View: b.View.Slice(from, to)} }

// Alloc allocates n elements on dev. They are not cleared.
func Alloc[T Element](dev *Device, n int) (Buffer[T], error) {
	return allocate[T](dev, n, func(bytes int) (uintptr, freeFunc, error) {
		address, err := cuda.Alloc(bytes)
		err = publicError(err)
		if errors.Is(err, ErrOutOfMemory) {
			free, _ := dev.FreeBytes() // The figure only adds to the message.
			err = fmt.Errorf("allocating %s on GPU %d, which has %s free: %w",
				human.Bytes(int64(bytes)), dev.info.Index, human.Bytes(free), err)
		}
		return address, func() error { return cuda.Free(address) }, err
	})
}

// AllocMapped allocates n zeros in host memory that dev's kernels can reach, for flags and small results.
// The slice is that same memory, and must not be touched after Close.
func AllocMapped[T Element](dev *Device, n int) (Buffer[T], []T, error) {
	var host unsafe.Pointer
	buffer, err := allocate[T](dev, n, func(bytes int) (address uintptr, free freeFunc, err error) {
		host, err = cuda.AllocHost(bytes)
		return uintptr(host), func() error { return cuda.FreeHost(host) }, err
	})
	if err != nil {
		return buffer, nil, err
	}

	elements := unsafe.Slice((*T)(host), n)
	clear(elements)
	return buffer, elements, nil
}

// allocator gets one kind of memory in the current context.
type allocator func(bytes int) (address uintptr, free freeFunc, err error)

// allocate makes a buffer of n elements, with memory from alloc.
func allocate[T Element](dev *Device, n int, alloc allocator) (Buffer[T], error) {
	v := View{length: n, dataType: TypeOf[T]()}
	if n < 0 || n > math.MaxInt/v.dataType.Size() {
		return Buffer[T]{}, fmt.Errorf("cannot allocate %d elements", n)
	}

	memory, err := dev.create("buffer", func() (free freeFunc, err error) {
		v.address, free, err = alloc(max(v.Bytes(), 1)) // CUDA refuses 0 bytes.
		return free, err
	})
	if err != nil {
		return Buffer[T]{}, err
	}
	v.memory = memory
	return Buffer[T]{View: v}, nil
}
