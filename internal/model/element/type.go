// Package element names the types of a buffer's elements, and the operators that reduce them.
package element

import "fmt"

// Type is the type of a buffer's elements. Its values are NCCL's.
type Type uint8

// The element types that NCCL can reduce.
const (
	Int8 Type = iota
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

var types = [...]struct {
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

// Types lists every element type, in NCCL's order.
func Types() []Type {
	all := make([]Type, len(types))
	for i := range all {
		all[i] = Type(i)
	}
	return all
}

// Size is the width of one element in bytes, or 0 for an unknown type.
func (t Type) Size() int {
	if int(t) >= len(types) {
		return 0
	}
	return types[t].size
}

// IsFloat reports whether t is a floating-point type.
func (t Type) IsFloat() bool { return t >= Float16 && t <= Float8E5M2 }

// String gives the name that the command line uses, such as "half" or "f8e4m3".
func (t Type) String() string {
	if int(t) >= len(types) {
		return fmt.Sprintf("DataType(%d)", uint8(t))
	}
	return types[t].name
}
