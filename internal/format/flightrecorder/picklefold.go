package flightrecorder

import "encoding/binary"

// firstFoldedSlot is above every place in the memo that a checked pickle can use.
const firstFoldedSlot = maxValues

// foldRepeats rewrites a checked pickle so that a list that it spells out again becomes a reference to the first.
// PyTorch spells out each entry's stack, sizes and types, and decoding those takes most of a dump's time.
//
// Sharing is safe only if no list can grow afterwards. So a pickle is left as it is unless, like PyTorch's, it fills
// each container once, straight after making it.
func foldRepeats(data []byte) []byte {
	// span is the values since a mark. from and to are where their container starts in data and in folded.
	type span struct {
		from, to int
		saves    bool
	}
	var open []span
	slots := map[string]uint32{}
	folded := make([]byte, 0, len(data))
	var previous byte

	// Up to copied, data has been carried over to folded.
	copied := 0
	for at := 0; data[at] != opStop; {
		op, _, rest, _ := nextOpcode(data[at:])
		end := len(data) - len(rest)
		switch code := opcodes[op]; {
		case op == opFrame || op == opMemoize || code.kind == fill && code.pops != toMark:
			return data
		case code.kind == mark && (previous == opEmptyList || previous == opEmptyDict):
			open = append(open, span{from: at - 1, to: len(folded) + at - 1 - copied})
		case code.kind == mark:
			return data
		case code.kind == put:
			for i := range open {
				open[i].saves = true
			}
		case code.pops == toMark:
			last := open[len(open)-1]
			open = open[:len(open)-1]
			if op != opAppends || data[last.from] != opEmptyList || last.saves {
				break
			}
			folded = append(folded, data[copied:end]...)
			copied = end
			slot, isRepeat := slots[string(data[last.from:end])]
			if isRepeat {
				folded = append(folded[:last.to], opLongGet)
			} else {
				slot = firstFoldedSlot + uint32(len(slots))
				slots[string(data[last.from:end])] = slot
				folded = append(folded, opLongPut)
			}
			folded = binary.LittleEndian.AppendUint32(folded, slot)
		}
		previous, at = op, end
	}
	return append(folded, data[copied:]...)
}
