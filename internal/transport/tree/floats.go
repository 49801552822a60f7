package tree

import (
	"encoding/binary"
	"errors"

	"github.com/ncclrun/ncclrun/internal/transport"
)

const floatBytes = 8

var (
	errDifferentLengths = errors.New("the ranks gave different numbers of values to combine")
	errDifferentCalls   = errors.New("the ranks are not making the same exchange")
)

func encodeFloats(values []float64) []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, values) // Values of fixed size always encode.
	return data
}

func decodeFloats(data []byte) []float64 {
	values := make([]float64, len(data)/floatBytes)
	_, _ = binary.Decode(data, binary.LittleEndian, values) // The data is long enough for that many.
	return values
}

// reduceFloats combines two encoded lists. If their lengths differ it returns one byte, which no list encodes to.
// That reaches the root and then every member, so all fail and none is left waiting.
func reduceFloats(op transport.Op, ours, theirs []byte) []byte {
	if len(ours) != len(theirs) || len(ours)%floatBytes != 0 {
		return []byte{0}
	}
	combined := decodeFloats(ours)
	for i, value := range decodeFloats(theirs) {
		if op == transport.Sum {
			combined[i] += value
		} else {
			combined[i] = max(combined[i], value)
		}
	}
	return encodeFloats(combined)
}
