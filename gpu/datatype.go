package gpu

import (
	"github.com/x448/float16"

	"github.com/ncclrun/ncclrun/internal/model/element"
)

// DataType is the type of a buffer's elements. Its values are NCCL's.
type DataType uint8

// The element types that NCCL can reduce.
const (
	Int8 DataType = iota
	Uint8
	Int32
	Uint32
	Int64
	Uint64
	Float16
	Float32
	Float64
	BFloat16
	Float8E4M3
	Float8E5M2
)

// DataTypes lists every element type, in NCCL's order.
func DataTypes() []DataType {
	all := make([]DataType, len(element.Types()))
	for i := range all {
		all[i] = DataType(i)
	}
	return all
}

// Size returns the width of one element in bytes, or 0 for an unknown type.
func (t DataType) Size() int { return element.Type(t).Size() }

// IsFloat reports whether t is a floating-point type.
func (t DataType) IsFloat() bool { return element.Type(t).IsFloat() }

// String returns the name that the command line uses, such as "half" or "f8e4m3".
func (t DataType) String() string { return element.Type(t).String() }

// Element lists the Go type of each DataType. [Half] is another name for float16.Float16.
type Element interface {
	int8 | uint8 | int32 | uint32 | int64 | uint64 | float16.Float16 | float32 | float64 | BF16 | E4M3 | E5M2
}

// TypeOf returns the DataType of T.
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
