// The arithmetic of reductions. Integers wrap. Floats are combined as doubles, and rounded once.
#include <math.h>

#include "comm.h"

typedef struct {
  size_t bytes;
  bool isSigned;
  int mantissaBits; // This is 0 for an integer.
  uint64_t largest; // These are the bits of the magnitude that an overflow gives, for floats of 8 and 16 bits.
} Type;

// The order is that of ncclDataType_t.
static const Type types[] = {
    {.bytes = 1, .isSigned = true},
    {.bytes = 1},
    {.bytes = 4, .isSigned = true},
    {.bytes = 4},
    {.bytes = 8, .isSigned = true},
    {.bytes = 8},
    {.bytes = 2, .mantissaBits = 10, .largest = 0x7c00},
    {.bytes = 4, .mantissaBits = 23},
    {.bytes = 8, .mantissaBits = 52},
    {.bytes = 2, .mantissaBits = 7, .largest = 0x7f80},
#if VERSION >= 22400
    {.bytes = 1, .mantissaBits = 3, .largest = 0x7e},
    {.bytes = 1, .mantissaBits = 2, .largest = 0x7b},
#endif
};

size_t elementBytes(int type) { return (size_t)type < sizeof types / sizeof *types ? types[type].bytes : 0; }

// An Integer holds the values of both int64_t and uint64_t.
typedef __int128 Integer;

static Integer loadInteger(const Type *t, const void *at) {
  uint64_t bits = 0;
  memcpy(&bits, at, t->bytes);
  bool negative = t->isSigned && bits >> (8 * t->bytes - 1);
  return negative ? bits - ((Integer)1 << 8 * t->bytes) : bits;
}

// lowestExponent is the exponent of the smallest normal number of a float type.
static int lowestExponent(const Type *t) { return 2 - (1 << (8 * t->bytes - t->mantissaBits - 2)); }

static double loadFloat(const Type *t, const void *at) {
  if (t->bytes == 8) return *(const double *)at;
  if (t->bytes == 4) return *(const float *)at;
  int bits = loadInteger(t, at), sign = 1 << (8 * t->bytes - 1), one = 1 << t->mantissaBits;
  int exponent = (bits & ~sign) / one, mantissa = bits % one;
  double magnitude = exponent ? ldexp(one + mantissa, exponent - 1) : mantissa;
  return ldexp(bits & sign ? -magnitude : magnitude, lowestExponent(t) - t->mantissaBits);
}

static void storeFloat(const Type *t, void *at, double value) {
  if (t->bytes == 8) {
    *(double *)at = value;
  } else if (t->bytes == 4) {
    *(float *)at = value;
  } else {
    int exponent = ilogb(value) > lowestExponent(t) ? ilogb(value) : lowestExponent(t);
    uint64_t bits = rint(ldexp(fabs(value), t->mantissaBits - exponent));
    bits += (uint64_t)(exponent - lowestExponent(t)) << t->mantissaBits;
    if (bits > t->largest) bits = t->largest;
    if (signbit(value)) bits |= 1 << (8 * t->bytes - 1);
    memcpy(at, &bits, t->bytes);
  }
}

// reduceFloats and reduceIntegers combine one element of each rank, which lie stride bytes apart.
static void reduceFloats(const Type *t, void *output, const char *input, size_t stride, int ranks, int op) {
  double result = loadFloat(t, input);
  for (int rank = 1; rank < ranks; rank++) {
    double value = loadFloat(t, input + rank * stride);
    switch (op) {
    case PROD: result *= value; break;
    case MAX: result = fmax(result, value); break;
    case MIN: result = fmin(result, value); break;
    default: result += value;
    }
  }
  storeFloat(t, output, op == AVG ? result / ranks : result);
}

static void reduceIntegers(const Type *t, void *output, const char *input, size_t stride, int ranks, int op) {
  Integer result = loadInteger(t, input);
  for (int rank = 1; rank < ranks; rank++) {
    Integer value = loadInteger(t, input + rank * stride);
    switch (op) {
    case PROD: result = (uint64_t)result * (uint64_t)value; break;
    case MAX: result = value > result ? value : result; break;
    case MIN: result = value < result ? value : result; break;
    default: result += value;
    }
  }
  if (op == AVG) result = loadInteger(t, &result) / ranks; // The sum wraps first.
  memcpy(output, &result, t->bytes);
}

void reduceElements(void *output, const void *inputs, size_t count, int ranks, int type, int op) {
  const Type *t = &types[type];
  size_t stride = count * t->bytes;
  for (size_t at = 0; at < stride; at += t->bytes) {
    (t->mantissaBits ? reduceFloats : reduceIntegers)(t, (char *)output + at, (char *)inputs + at, stride, ranks, op);
  }
}

void scaleElements(void *data, size_t count, int type, const void *factor) {
  size_t bytes = types[type].bytes;
  for (char *element = data; element < (char *)data + count * bytes; element += bytes) {
    _Alignas(double) char pair[16];
    memcpy(pair, element, bytes);
    memcpy(pair + bytes, factor, bytes);
    reduceElements(element, pair, 1, 2, type, PROD);
  }
}
