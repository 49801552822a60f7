#include <cooperative_groups.h>
#include <stdint.h>

extern "C" __global__ void scale(float *data, int64_t n, float factor) {
  for (int64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) data[i] *= factor;
}

struct Mixed {
  uint8_t small;
  uint64_t large;
};

extern "C" __global__ void echo(uint8_t a, Mixed b, uint16_t c, uint64_t *out) {
  out[0] = a, out[1] = b.small, out[2] = b.large, out[3] = c;
}

// Each block signs in, and after the grid's barrier the last one reports how many did.
extern "C" __global__ void census(uint32_t *counts) {
  if (threadIdx.x == 0) atomicAdd(&counts[0], 1);
  cooperative_groups::this_grid().sync();
  if (threadIdx.x == 0 && blockIdx.x == gridDim.x - 1) counts[1] = atomicAdd(&counts[0], 0);
}

// The limit of about ten seconds keeps a failing test from wedging the GPU.
extern "C" __global__ void await(volatile uint32_t *flag) {
  for (long long start = clock64(); !*flag && clock64() - start < 20000000000;) {
  }
}
