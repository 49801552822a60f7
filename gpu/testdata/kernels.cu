// The kernels that the tests and examples of package gpu launch.
#include <cooperative_groups.h>
#include <stdint.h>

extern "C" __global__ void scale(float *data, int64_t n, float factor) {
  for (int64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) data[i] *= factor;
}

// Mixed has padding between its fields.
struct Mixed {
  uint8_t small;
  uint64_t large;
};

// echo writes its arguments to out, which shows whether values of different sizes arrive intact.
extern "C" __global__ void echo(uint8_t a, Mixed b, uint16_t c, uint64_t *out) {
  out[0] = a;
  out[1] = b.small;
  out[2] = b.large;
  out[3] = c;
}

// census needs a cooperative launch. Each block adds 1 to counts[0], and after the grid's barrier the last block copies
// the result to counts[1].
extern "C" __global__ void census(uint32_t *counts) {
  if (threadIdx.x == 0) atomicAdd(&counts[0], 1);
  cooperative_groups::this_grid().sync();
  if (threadIdx.x == 0 && blockIdx.x == gridDim.x - 1) counts[1] = atomicAdd(&counts[0], 0);
}

// await spins until the flag is set. It stops after about ten seconds, so that a failing test does not hang the GPU.
extern "C" __global__ void await(volatile uint32_t *flag) {
  long long start = clock64();
  while (!*flag && clock64() - start < 20000000000) {
  }
}
