package gpu

import "github.com/ncclrun/ncclrun/internal/model/element"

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

// Size is the width of one element in bytes, or 0 for an unknown type.
func (t DataType) Size() int { return element.Type(t).Size() }

// IsFloat reports whether t is a floating-point type.
func (t DataType) IsFloat() bool { return element.Type(t).IsFloat() }

// String gives the name that the command line uses, such as "half" or "f8e4m3".
func (t DataType) String() string { return element.Type(t).String() }
