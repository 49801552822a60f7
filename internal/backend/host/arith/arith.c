#include "arith.h"

#include <stdint.h>
#include <string.h>

// The values of element.Type.
enum { INT8, UINT8, INT32, UINT32, INT64, UINT64, FLOAT16, FLOAT32, FLOAT64, BFLOAT16, E4M3, E5M2 };

enum { FLOAT_MANTISSA = 23 };

// narrow_format describes a floating-point type of 8 or 16 bits. C has no arithmetic for those, so it is done in float.
typedef struct {
  int bits, mantissa;
  // Shifted into a float's bits, the exponent and mantissa give the value divided by this power of two.
  float rebias;
  // What overflow gives: infinity, or for the 8-bit types the largest number.
  uint32_t largest;
} narrow_format;

static const narrow_format half = {.bits = 16, .mantissa = 10, .rebias = 0x1p112f, .largest = 0x7c00};
static const narrow_format bfloat = {.bits = 16, .mantissa = 7, .rebias = 1, .largest = 0x7f80};
static const narrow_format e4m3 = {.bits = 8, .mantissa = 3, .rebias = 0x1p120f, .largest = 0x7e};
static const narrow_format e5m2 = {.bits = 8, .mantissa = 2, .rebias = 0x1p112f, .largest = 0x7b};

// widen gives the value of a narrow float's bits.
static inline float widen(narrow_format f, uint32_t bits) {
  uint32_t sign = bits >> (f.bits - 1);
  uint32_t magnitude = bits ^ (sign << (f.bits - 1));
  uint32_t wide = (sign << 31) | (magnitude << (FLOAT_MANTISSA - f.mantissa));

  float value;
  memcpy(&value, &wide, sizeof value);
  return value * f.rebias;
}

// round_to gives the bits of the narrow float nearest to value, with ties to even.
static inline uint32_t round_to(narrow_format f, float value) {
  value /= f.rebias;
  uint32_t wide;
  memcpy(&wide, &value, sizeof wide);
  uint32_t sign = wide >> 31;
  uint32_t magnitude = wide & 0x7fffffff;

  // Adding just under half rounds all but a tie. The lowest kept bit then tips a tie upward only from an odd number.
  uint32_t dropped = FLOAT_MANTISSA - f.mantissa;
  uint32_t under_half = (1u << (dropped - 1)) - 1;
  uint32_t odd = (magnitude >> dropped) & 1;
  magnitude = (magnitude + under_half + odd) >> dropped;

  return (sign << (f.bits - 1)) | (magnitude < f.largest ? magnitude : f.largest);
}

// AS_IS takes the place of widen and round_to for the types that C has.
#define AS_IS(format, x) (x)

// REDUCER defines an MPI operator that sets each element of into to an expression of a and b, computed in Wide.
#define REDUCER(name, Stored, Wide, format, load, store, expression) \
  static void name(void *from, void *into, int *count, void *type) { \
    const Stored *in = from;                                         \
    Stored *out = into;                                              \
    for (int i = 0, n = *count; i < n; i++) {                        \
      Wide a = load(format, in[i]);                                  \
      Wide b = load(format, out[i]);                                 \
      out[i] = store(format, expression);                            \
    }                                                                \
  }

// FUNCTIONS defines the four reducers and the scaling of one type. Elements are compared as Ordered, and added and
// multiplied as Wrapping. For integers that is unsigned, since signed overflow is undefined.
#define FUNCTIONS(name, Stored, Ordered, Wrapping, format, load, store)    \
  REDUCER(name##_sum, Stored, Wrapping, format, load, store, a + b)        \
  REDUCER(name##_prod, Stored, Wrapping, format, load, store, a * b)       \
  REDUCER(name##_max, Stored, Ordered, format, load, store, a > b ? a : b) \
  REDUCER(name##_min, Stored, Ordered, format, load, store, a < b ? a : b) \
  static void name##_scale(void *data, size_t count, double factor) {      \
    Stored *x = data;                                                      \
    Wrapping by = load(format, (Stored)store(format, factor));             \
    for (size_t i = 0; i < count; i++) {                                   \
      x[i] = store(format, by * load(format, x[i]));                       \
    }                                                                      \
  }

#define NATIVE_TYPE(name, Type, Wrapping) FUNCTIONS(name, Type, Type, Wrapping, , AS_IS, AS_IS)
#define NARROW_TYPE(name, Stored, format) FUNCTIONS(name, Stored, float, float, format, widen, round_to)

NATIVE_TYPE(i8, int8_t, uint8_t)
NATIVE_TYPE(u8, uint8_t, uint8_t)
NATIVE_TYPE(i32, int32_t, uint32_t)
NATIVE_TYPE(u32, uint32_t, uint32_t)
NATIVE_TYPE(i64, int64_t, uint64_t)
NATIVE_TYPE(u64, uint64_t, uint64_t)
NARROW_TYPE(f16, uint16_t, half)
NATIVE_TYPE(f32, float, float)
NATIVE_TYPE(f64, double, double)
NARROW_TYPE(bf16, uint16_t, bfloat)
NARROW_TYPE(f8e4, uint8_t, e4m3)
NARROW_TYPE(f8e5, uint8_t, e5m2)

#define ENTRY(name) {.reducers = {name##_sum, name##_prod, name##_max, name##_min}, .scale = name##_scale}

static const struct {
  void (*reducers[4])(void *, void *, int *, void *);  // indexed by element.Op
  void (*scale)(void *, size_t, double);
} types[] = {
    [INT8] = ENTRY(i8),     [UINT8] = ENTRY(u8),      [INT32] = ENTRY(i32),   [UINT32] = ENTRY(u32),
    [INT64] = ENTRY(i64),   [UINT64] = ENTRY(u64),    [FLOAT16] = ENTRY(f16), [FLOAT32] = ENTRY(f32),
    [FLOAT64] = ENTRY(f64), [BFLOAT16] = ENTRY(bf16), [E4M3] = ENTRY(f8e4),   [E5M2] = ENTRY(f8e5),
};

void *arith_reducer(int type, int op) { return (void *)types[type].reducers[op]; }

void arith_combine(void *reducer, void *from, void *into, int count) {
  ((void (*)(void *, void *, int *, void *))reducer)(from, into, &count, NULL);
}

void arith_scale(int type, void *data, size_t count, double factor) { types[type].scale(data, count, factor); }

void arith_divide(int type, void *data, size_t count, int divisor) {
#define DIVIDE(Stored) for (size_t i = 0; i < count; i++) ((Stored *)data)[i] /= divisor
  switch (type) {
    case INT8: DIVIDE(int8_t); break;
    case UINT8: DIVIDE(uint8_t); break;
    case INT32: DIVIDE(int32_t); break;
    case UINT32: DIVIDE(uint32_t); break;
    case INT64: DIVIDE(int64_t); break;
    case UINT64: DIVIDE(uint64_t); break;
  }
#undef DIVIDE
}
