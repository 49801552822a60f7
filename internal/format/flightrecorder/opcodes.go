package flightrecorder

import (
	"errors"
	"fmt"
)

const (
	opProtocol  = 0x80
	opFrame     = 0x95
	opStop      = '.'
	opEmptyDict = '}'
	opEmptyList = ']'
	opAppends   = 'e'
	opMemoize   = 0x94
	opLongPut   = 'r'
	opLongGet   = 'j'
)

// opcodeKind is what an opcode does to a pickle's stack.
type opcodeKind uint8

const (
	refused opcodeKind = iota
	framing
	scalar
	mark
	// build makes a container of the values that it pops, and fill adds them to the container below them.
	build
	fill
	// put saves the top value in the memo, and get pushes a saved one.
	put
	get
	stop
)

// toMark stands for all the values above the last mark.
const toMark = -1

type opcode struct {
	kind opcodeKind
	// width is the size of the argument in bytes. If counted is set, those bytes give the size of the argument.
	width   uint8
	counted bool
	pops    int8
}

// opcodes are those with which PyTorch and Python write plain data. None of them names a class or makes a call.
var opcodes = [256]opcode{
	opProtocol: {kind: framing, width: 1},
	opFrame:    {kind: framing, width: 8},
	opStop:     {kind: stop},
	'(':        {kind: mark},

	'N':  {kind: scalar},                          // NONE
	0x88: {kind: scalar},                          // NEWTRUE
	0x89: {kind: scalar},                          // NEWFALSE
	'K':  {kind: scalar, width: 1},                // BININT1
	'M':  {kind: scalar, width: 2},                // BININT2
	'J':  {kind: scalar, width: 4},                // BININT
	'G':  {kind: scalar, width: 8},                // BINFLOAT
	0x8a: {kind: scalar, width: 1, counted: true}, // LONG1
	0x8c: {kind: scalar, width: 1, counted: true}, // SHORT_BINUNICODE
	'X':  {kind: scalar, width: 4, counted: true}, // BINUNICODE

	opEmptyDict: {kind: build},
	opEmptyList: {kind: build},
	')':         {kind: build},               // EMPTY_TUPLE
	0x85:        {kind: build, pops: 1},      // TUPLE1
	0x86:        {kind: build, pops: 2},      // TUPLE2
	0x87:        {kind: build, pops: 3},      // TUPLE3
	't':         {kind: build, pops: toMark}, // TUPLE
	'a':         {kind: fill, pops: 1},       // APPEND
	opAppends:   {kind: fill, pops: toMark},
	's':         {kind: fill, pops: 2},      // SETITEM
	'u':         {kind: fill, pops: toMark}, // SETITEMS

	opMemoize: {kind: put},
	'q':       {kind: put, width: 1}, // BINPUT
	opLongPut: {kind: put, width: 4},
	'h':       {kind: get, width: 1}, // BINGET
	opLongGet: {kind: get, width: 4},
}

var errNotPlain = errors.New("it is damaged, or holds more than the plain data of a dump")

// nextOpcode splits the first opcode and its argument from data, which is not empty.
func nextOpcode(data []byte) (op byte, argument, rest []byte, err error) {
	op, rest = data[0], data[1:]
	code := opcodes[op]
	if code.kind == refused {
		return 0, nil, nil, fmt.Errorf("%w (pickle opcode %#02x)", errNotPlain, op)
	}
	if len(rest) < int(code.width) {
		return 0, nil, nil, errCutShort
	}
	argument, rest = rest[:code.width], rest[code.width:]
	if !code.counted {
		return op, argument, rest, nil
	}
	size := littleEndian(argument)
	if uint64(len(rest)) < size {
		return 0, nil, nil, errCutShort
	}
	return op, rest[:size], rest[size:], nil
}

func littleEndian(data []byte) (n uint64) {
	for i, b := range data {
		n |= uint64(b) << (8 * i)
	}
	return n
}
