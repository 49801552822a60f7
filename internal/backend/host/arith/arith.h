// Arithmetic on host memory for every element type. type is an element.Type, and op an element.Op.
#include <stddef.h>

// arith_reducer gives a function of the form that MPI_Op_create takes. op is sum, prod, max or min.
void *arith_reducer(int type, int op);

// arith_combine calls a function that arith_reducer gave. The result replaces into.
void arith_combine(void *reducer, void *from, void *into, int count);

// arith_scale multiplies each element by factor, which is first rounded to the type.
void arith_scale(int type, void *data, size_t count, double factor);

// arith_divide divides each element of an integer type, rounding toward zero.
void arith_divide(int type, void *data, size_t count, int divisor);
