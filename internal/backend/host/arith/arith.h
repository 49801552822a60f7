#include <stddef.h>

// type and op are the values of gpu.DataType and pattern.Op.
void *arith_reducer(int type, int op);
void arith_scale(int type, void *data, size_t count, double factor);
void arith_divide(int type, void *data, size_t count, int divisor);
