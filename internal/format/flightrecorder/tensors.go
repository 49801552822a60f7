package flightrecorder

import "math"

// unknownBytes is the size of what cannot be sized, or may differ between the ranks.
const unknownBytes = -1

// elementTypes gives the name and the width of each of PyTorch's types that a collective can carry.
var elementTypes = map[string]struct {
	name  string
	bytes int64
}{
	"Bool":             {"bool", 1},
	"Byte":             {"uint8", 1},
	"Char":             {"int8", 1},
	"Short":            {"int16", 2},
	"Int":              {"int32", 4},
	"Long":             {"int64", 8},
	"UInt16":           {"uint16", 2},
	"UInt32":           {"uint32", 4},
	"UInt64":           {"uint64", 8},
	"Half":             {"float16", 2},
	"BFloat16":         {"bfloat16", 2},
	"Float":            {"float32", 4},
	"Double":           {"float64", 8},
	"ComplexHalf":      {"complex32", 4},
	"ComplexFloat":     {"complex64", 8},
	"ComplexDouble":    {"complex128", 16},
	"Float8_e4m3fn":    {"float8_e4m3fn", 1},
	"Float8_e4m3fnuz":  {"float8_e4m3fnuz", 1},
	"Float8_e5m2":      {"float8_e5m2", 1},
	"Float8_e5m2fnuz":  {"float8_e5m2fnuz", 1},
	"Float8_e8m0fnu":   {"float8_e8m0fnu", 1},
	"Float4_e2m1fn_x2": {"float4_e2m1fn_x2", 1},
}

// tensors sums up an operation's inputs or its outputs.
type tensors struct {
	count int
	bytes int64
	// elementType is "" unless all have the same, known type.
	elementType string
}

var unknownTensors = tensors{count: 1, bytes: unknownBytes}

// add takes in one tensor, by PyTorch's name for its type.
func (t *tensors) add(typeName string, elements int64) {
	element, isKnown := elementTypes[typeName]
	if !isKnown {
		t.merge(unknownTensors)
		return
	}
	t.merge(tensors{count: 1, bytes: product(elements, element.bytes), elementType: element.name})
}

func (t *tensors) merge(other tensors) {
	switch {
	case other.count == 0:
		return
	case t.count == 0:
		*t = other
		return
	}
	t.count += other.count
	if t.elementType != other.elementType {
		t.elementType = ""
	}
	if t.bytes < 0 || other.bytes < 0 || t.bytes > math.MaxInt64-other.bytes {
		t.bytes = unknownBytes
	} else {
		t.bytes += other.bytes
	}
}

// product multiplies two sizes. It gives unknownBytes if either is unknown, or the result overflows.
func product(a, b int64) int64 {
	if a < 0 || b < 0 || b > 0 && a > math.MaxInt64/b {
		return unknownBytes
	}
	return a * b
}
