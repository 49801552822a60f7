package gpu

import "fmt"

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

var dataTypes = [...]struct {
	name string
	size int
}{
	Int8:       {"int8", 1},
	Uint8:      {"uint8", 1},
	Int32:      {"int32", 4},
	Uint32:     {"uint32", 4},
	Int64:      {"int64", 8},
	Uint64:     {"uint64", 8},
	Float16:    {"half", 2},
	Float32:    {"float", 4},
	Float64:    {"double", 8},
	BFloat16:   {"bfloat16", 2},
	Float8E4M3: {"f8e4m3", 1},
	Float8E5M2: {"f8e5m2", 1},
}

// DataTypes lists every element type, in NCCL's order.
func DataTypes() []DataType {
	all := make([]DataType, len(dataTypes))
	for i := range all {
		all[i] = DataType(i)
	}
	return all
}

// Size is the width of one element in bytes, or 0 for an unknown type.
func (t DataType) Size() int {
	if int(t) >= len(dataTypes) {
		return 0
	}
	return dataTypes[t].size
}

// IsFloat reports whether t is a floating-point type.
func (t DataType) IsFloat() bool { return t >= Float16 && t <= Float8E5M2 }

// String gives the name that the command line uses, such as "half" or "f8e4m3".
func (t DataType) String() string {
	if int(t) >= len(dataTypes) {
		return fmt.Sprintf("DataType(%d)", uint8(t))
	}
	return dataTypes[t].name
}
