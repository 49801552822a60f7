// Converts numbers on the host with CUDA's own headers, as the reference for float_test.go.
// For each 32-bit word on standard input, it writes one Converted to standard output.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

// Each array is in the order half, bf16, e4m3, e5m2.
struct Converted {
  uint16_t narrowed[4]; // The word as a float, rounded to each type.
  float widened[4];     // The word's low bits as each type, widened to a float.
};

// Converts one way and the other for type T, on a little-endian machine.
template <typename T> static void convert(uint32_t word, uint16_t *narrowed, float *widened) {
  float value;
  memcpy(&value, &word, sizeof value);
  T narrow(value);
  memcpy(narrowed, &narrow, sizeof narrow);

  memcpy((void *)&narrow, &word, sizeof narrow);
  *widened = float(narrow);
}

int main() {
  uint32_t word;
  while (fread(&word, sizeof word, 1, stdin) == 1) {
    Converted c = {};
    convert<__half>(word, &c.narrowed[0], &c.widened[0]);
    convert<__nv_bfloat16>(word, &c.narrowed[1], &c.widened[1]);
    convert<__nv_fp8_e4m3>(word, &c.narrowed[2], &c.widened[2]);
    convert<__nv_fp8_e5m2>(word, &c.narrowed[3], &c.widened[3]);
    fwrite(&c, sizeof c, 1, stdout);
  }
}
