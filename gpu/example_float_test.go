package gpu_test

import (
	"fmt"
	"math"

	"github.com/ncclrun/ncclrun/gpu"
)

func ExampleBF16FromFloat32() {
	pi := gpu.BF16FromFloat32(math.Pi)
	fmt.Printf("%v has the bits %#x\n", pi.Float32(), pi)

	// A Go conversion sets the bits, which is seldom what is meant.
	fmt.Println(gpu.BF16(2).Float32())
	// Output:
	// 3.140625 has the bits 0x4049
	// 1.83671e-40
}

func ExampleHalfFromFloat32() {
	for _, f := range []float32{math.Pi, 100_000} {
		fmt.Println(gpu.HalfFromFloat32(f).Float32())
	}
	// Output:
	// 3.140625
	// +Inf
}

func ExampleE4M3FromFloat32() {
	for _, f := range []float32{math.Pi, 17, 100_000} {
		fmt.Println(gpu.E4M3FromFloat32(f).Float32())
	}
	// Output:
	// 3.25
	// 16
	// 448
}

func ExampleE5M2FromFloat32() {
	for _, f := range []float32{math.Pi, -100_000} {
		fmt.Println(gpu.E5M2FromFloat32(f).Float32())
	}
	// Output:
	// 3
	// -57344
}

func ExampleTypeOf() {
	dataType := gpu.TypeOf[gpu.Half]()
	fmt.Println(dataType, dataType.Size(), dataType.IsFloat())
	// Output: half 2 true
}
