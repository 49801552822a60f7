#include "arith.h"

#include <stdint.h>
#include <string.h>

// A narrow float's exponent and mantissa, shifted into a float's, are its value times a power of two.
typedef struct {
  int bits, mantissa;
  float rebias;
  uint32_t largest;  // what overflow gives: infinity, or for the 8-bit types the largest number
} narrow;

static const narrow half = {16, 10, 0x1p112f, 0x7c00}, bfloat = {16, 7, 1, 0x7f80};
static const narrow e4m3 = {8, 3, 0x1p120f, 0x7e}, e5m2 = {8, 2, 0x1p112f, 0x7b};

static inline float widen(narrow f, uint32_t bits) {
  uint32_t sign = bits >> (f.bits - 1), magnitude = bits ^ sign << (f.bits - 1);
  uint32_t wide = sign << 31 | magnitude << (23 - f.mantissa);
  float value;
  memcpy(&value, &wide, 4);
  return value * f.rebias;
}

static inline uint32_t round_to(narrow f, float value) {
  uint32_t wide, dropped = 23 - f.mantissa;
  value /= f.rebias;
  memcpy(&wide, &value, 4);
  uint32_t magnitude = wide & 0x7fffffff;
  magnitude = (magnitude + (1u << (dropped - 1)) - 1 + (magnitude >> dropped & 1)) >> dropped;
  return wide >> 31 << (f.bits - 1) | (magnitude < f.largest ? magnitude : f.largest);
}

#define PLAIN(format, x) (x)

#define REDUCER(name, Stored, Wide, format, load, store, expression)    \
  static void name(void *from, void *into, int *count, void *type) {    \
    const Stored *in = from;                                            \
    Stored *out = into;                                                 \
    for (int i = 0, n = *count; i < n; i++) {                           \
      Wide a = load(format, in[i]), b = load(format, out[i]);           \
      out[i] = store(format, expression);                               \
    }                                                                   \
  }

// Wrapping is unsigned for integers, where signed overflow would be undefined.
#define TYPE(name, Stored, Ordered, Wrapping, format, load, store)                \
  REDUCER(name##_sum, Stored, Wrapping, format, load, store, a + b)               \
  REDUCER(name##_prod, Stored, Wrapping, format, load, store, a * b)              \
  REDUCER(name##_max, Stored, Ordered, format, load, store, a > b ? a : b)        \
  REDUCER(name##_min, Stored, Ordered, format, load, store, a < b ? a : b)        \
  static void name##_scale(void *data, size_t count, double factor) {             \
    Stored *x = data;                                                             \
    Wrapping by = load(format, (Stored)store(format, factor));                    \
    for (size_t i = 0; i < count; i++) x[i] = store(format, by * load(format, x[i])); \
  }

TYPE(i8, int8_t, int8_t, uint8_t, , PLAIN, PLAIN)
TYPE(u8, uint8_t, uint8_t, uint8_t, , PLAIN, PLAIN)
TYPE(i32, int32_t, int32_t, uint32_t, , PLAIN, PLAIN)
TYPE(u32, uint32_t, uint32_t, uint32_t, , PLAIN, PLAIN)
TYPE(i64, int64_t, int64_t, uint64_t, , PLAIN, PLAIN)
TYPE(u64, uint64_t, uint64_t, uint64_t, , PLAIN, PLAIN)
TYPE(f16, uint16_t, float, float, half, widen, round_to)
TYPE(f32, float, float, float, , PLAIN, PLAIN)
TYPE(f64, double, double, double, , PLAIN, PLAIN)
TYPE(bf16, uint16_t, float, float, bfloat, widen, round_to)
TYPE(f8e4, uint8_t, float, float, e4m3, widen, round_to)
TYPE(f8e5, uint8_t, float, float, e5m2, widen, round_to)

#define ENTRY(name) {{name##_sum, name##_prod, name##_max, name##_min}, name##_scale}

static const struct {
  void (*reducers[4])(void *, void *, int *, void *);
  void (*scale)(void *, size_t, double);
} types[] = {ENTRY(i8),  ENTRY(u8),  ENTRY(i32), ENTRY(u32),  ENTRY(i64),  ENTRY(u64),
             ENTRY(f16), ENTRY(f32), ENTRY(f64), ENTRY(bf16), ENTRY(f8e4), ENTRY(f8e5)};

void *arith_reducer(int type, int op) { return (void *)types[type].reducers[op]; }

void arith_scale(int type, void *data, size_t count, double factor) { types[type].scale(data, count, factor); }

#define DIVIDE(Stored) \
  for (size_t i = 0; i < count; i++) ((Stored *)data)[i] /= divisor; \
  break

void arith_divide(int type, void *data, size_t count, int divisor) {
  switch (type) {
    case 0: DIVIDE(int8_t);
    case 1: DIVIDE(uint8_t);
    case 2: DIVIDE(int32_t);
    case 3: DIVIDE(uint32_t);
    case 4: DIVIDE(int64_t);
    case 5: DIVIDE(uint64_t);
  }
}
