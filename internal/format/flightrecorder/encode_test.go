package flightrecorder

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
)

// dict is keys and values in turn, in the order that they are written.
type dict []any

type tuple [2]any

func (d dict) MarshalJSON() ([]byte, error) {
	object := map[string]any{}
	for i := 0; i < len(d); i += 2 {
		object[d[i].(string)] = d[i+1]
	}
	return json.Marshal(object)
}

// pickler lays out a pickle as PyTorch does: each string and each shared dict is written once and then referred to.
type pickler struct {
	data []byte
	memo map[any]int
}

func encodePickle(value any) []byte {
	p := pickler{data: []byte{opProtocol, 2}, memo: map[any]int{}}
	p.write(value)
	return append(p.data, '.')
}

func (p *pickler) write(value any) {
	switch v := value.(type) {
	case nil:
		p.data = append(p.data, 'N')
	case bool:
		p.data = append(p.data, map[bool]byte{true: 0x88, false: 0x89}[v])
	case int:
		p.writeInt(v)
	case float64:
		p.data = binary.BigEndian.AppendUint64(append(p.data, 'G'), math.Float64bits(v))
	case string:
		p.once(v, func() {
			p.data = binary.LittleEndian.AppendUint32(append(p.data, 'X'), uint32(len(v)))
			p.data = append(p.data, v...)
		})
	case *dict:
		p.once(v, func() { p.write(*v) })
	case dict:
		p.writeAll("}(", v, 'u')
	case []any:
		p.writeAll("](", v, 'e')
	case tuple:
		p.writeAll("", v[:], 0x86)
	default:
		panic(fmt.Sprintf("cannot pickle a %T", value))
	}
}

func (p *pickler) writeInt(n int) {
	switch {
	case n >= 0 && n <= math.MaxUint8:
		p.data = append(p.data, 'K', byte(n))
	case n >= 0 && n <= math.MaxUint16:
		p.data = binary.LittleEndian.AppendUint16(append(p.data, 'M'), uint16(n))
	case n >= math.MinInt32 && n <= math.MaxInt32:
		p.data = binary.LittleEndian.AppendUint32(append(p.data, 'J'), uint32(n))
	default:
		p.data = binary.LittleEndian.AppendUint64(append(p.data, 0x8a, 8), uint64(n))
	}
}

func (p *pickler) writeAll(before string, values []any, after byte) {
	p.data = append(p.data, before...)
	for _, value := range values {
		p.write(value)
	}
	p.data = append(p.data, after)
}

func (p *pickler) once(key any, write func()) {
	short, long := byte('h'), byte('j')
	if _, isSaved := p.memo[key]; !isSaved {
		write()
		p.memo[key] = len(p.memo)
		short, long = 'q', 'r'
	}
	if slot := p.memo[key]; slot <= math.MaxUint8 {
		p.data = append(p.data, short, byte(slot))
	} else {
		p.data = binary.LittleEndian.AppendUint32(append(p.data, long), uint32(slot))
	}
}
