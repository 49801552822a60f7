// Package arith does on host memory the arithmetic that NCCL does on a GPU, for every element type.
package arith

// #cgo CFLAGS: -O3
// #include "arith.h"
import "C"

import (
	"bytes"
	"unsafe"

	"github.com/ncclrun/ncclrun/internal/model/element"
)

// Reducer is a C function that MPI can use as an operator. Avg and MulSum are sums, around Scale or Divide.
func Reducer(t element.Type, op element.Op) unsafe.Pointer {
	if op == element.Avg || op == element.MulSum {
		op = element.Sum
	}
	return C.arith_reducer(C.int(t), C.int(op))
}

// Combine applies a Reducer to two runs of the same length, whose elements have width bytes, and gives the result.
// That overwrites into, unless into is not aligned for C, as part of a message may not be.
func Combine(reducer unsafe.Pointer, width int, from, into []byte) []byte {
	if uintptr(unsafe.Pointer(unsafe.SliceData(into)))%uintptr(width) != 0 {
		into = bytes.Clone(into)
	}
	C.arith_combine(reducer, unsafe.Pointer(unsafe.SliceData(from)), unsafe.Pointer(unsafe.SliceData(into)),
		C.int(len(into)/width))
	return into
}

// Scale multiplies each element by factor, which is first rounded to the type.
func Scale(data []byte, t element.Type, factor float64) {
	C.arith_scale(C.int(t), unsafe.Pointer(unsafe.SliceData(data)), C.size_t(len(data)/t.Size()), C.double(factor))
}

// Divide divides each element of an integer type, rounding toward zero.
func Divide(data []byte, t element.Type, divisor int) {
	C.arith_divide(C.int(t), unsafe.Pointer(unsafe.SliceData(data)), C.size_t(len(data)/t.Size()), C.int(divisor))
}
