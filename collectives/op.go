package collectives

import (
	"encoding/binary"
	"unsafe"

	"github.com/ncclrun/ncclrun/gpu"
)

// Op is how a reduction combines elements: a Builtin, or a pre-multiplied sum.
type Op interface{ isOp() }

// Builtin is an operator that needs no argument.
type Builtin int32

// The built-in operators.
const (
	Sum Builtin = iota
	Prod
	Max
	Min
	Avg
)

func (Builtin) isOp() {}

// preMulSum becomes an NCCL operator for the length of each call, so that it fits any Comm and needs no Close.
type preMulSum struct {
	dataType gpu.DataType
	bits     uint64 // the scalar, unless onDevice holds it
	onDevice Buffer
}

func (preMulSum) isOp() {}

// PreMulSum is a sum in which this rank's input is first multiplied by scalar. Each rank may give its own.
func PreMulSum[T gpu.Element](scalar T) Op {
	var bits [8]byte
	copy(bits[:], unsafe.Slice((*byte)(unsafe.Pointer(&scalar)), unsafe.Sizeof(scalar)))
	return PreMulSumBits(gpu.TypeOf[T](), binary.LittleEndian.Uint64(bits[:]))
}

// PreMulSumBits is PreMulSum for a type that is chosen at run time. The scalar's bits are the low ones.
func PreMulSumBits(dataType gpu.DataType, scalar uint64) Op {
	return preMulSum{dataType: dataType, bits: scalar}
}

// PreMulSumAt is PreMulSum with a scalar in GPU memory, one element long, which is read as the operation runs.
func PreMulSumAt(scalar Buffer) Op { return preMulSum{dataType: scalar.Type(), onDevice: scalar} }

// create makes NCCL's operator, for buffers of dataType. The caller holds c.mu, and destroys the operator.
func (p preMulSum) create(c *Comm, dataType gpu.DataType) (int32, error) {
	if p.dataType != dataType {
		return 0, invalid("a scalar of %s for buffers of %s", p.dataType, dataType)
	}
	if p.onDevice == nil {
		return c.raw.CreatePreMulSum(p.bits, int32(dataType), false)
	}
	scalar := spanOf(p.onDevice)
	if err := c.checkSpan("scalar", &scalar, 1); err != nil {
		return 0, err
	}
	return c.raw.CreatePreMulSum(uint64(scalar.address), int32(dataType), true)
}
