package gpu

import (
	"errors"
	"fmt"
	"math"
	"unsafe"

	"github.com/x448/float16"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/sys/cuda"
)

// Element is the Go type of each DataType.
type Element interface {
	int8 | uint8 | int32 | uint32 | int64 | uint64 | float16.Float16 | float32 | float64 | BF16 | E4M3 | E5M2
}

// TypeOf is the DataType of T.
func TypeOf[T Element]() DataType {
	switch any((*T)(nil)).(type) {
	case *int8:
		return Int8
	case *uint8:
		return Uint8
	case *int32:
		return Int32
	case *uint32:
		return Uint32
	case *int64:
		return Int64
	case *uint64:
		return Uint64
	case *float16.Float16:
		return Float16
	case *float32:
		return Float32
	case *float64:
		return Float64
	case *BF16:
		return BFloat16
	case *E4M3:
		return Float8E4M3
	}
	return Float8E5M2
}

// Buffer is a View whose type the compiler knows.
type Buffer[T Element] struct{ View }

// Typed is v's memory seen as elements of T, as by View.As.
func Typed[T Element](v View) Buffer[T] { return Buffer[T]{v.As(TypeOf[T]())} }

// Alloc allocates n elements on dev. They are not cleared.
func Alloc[T Element](dev *Device, n int) (Buffer[T], error) {
	return allocate[T](dev, n, func(bytes int) (uintptr, func() error, error) {
		address, err := cuda.Alloc(bytes)
		if err = public(err); errors.Is(err, ErrOutOfMemory) {
			free, _ := dev.FreeBytes()
			err = fmt.Errorf("allocating %s on GPU %d, which has %s free: %w", human.Bytes(int64(bytes)), dev.info.Index, human.Bytes(free), err)
		}
		return address, func() error { return cuda.Free(address) }, err
	})
}

// AllocMapped allocates n zeros in host memory that dev's kernels can reach, for flags and small results.
// The slice is that same memory, and must not be touched after Close.
func AllocMapped[T Element](dev *Device, n int) (Buffer[T], []T, error) {
	var host unsafe.Pointer
	buffer, err := allocate[T](dev, n, func(bytes int) (_ uintptr, _ func() error, err error) {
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

func allocate[T Element](dev *Device, n int, get func(bytes int) (address uintptr, free func() error, err error)) (Buffer[T], error) {
	v := View{length: n, dataType: TypeOf[T]()}
	if n < 0 || n > math.MaxInt/v.dataType.Size() {
		return Buffer[T]{}, fmt.Errorf("cannot allocate %d elements", n)
	}
	var err error
	v.memory, err = dev.create("buffer", func() (free func() error, err error) {
		v.address, free, err = get(max(v.Bytes(), 1)) // CUDA refuses 0
		return free, err
	})
	if err != nil {
		return Buffer[T]{}, err
	}
	return Buffer[T]{v}, nil
}

// Slice is the elements from from up to, but not including, to. It shares b's memory.
func (b Buffer[T]) Slice(from, to int) Buffer[T] { return Buffer[T]{b.View.Slice(from, to)} }
