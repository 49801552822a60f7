// What the C wrappers share. Addresses cross from Go as integers: none is Go's, and so cgo has nothing to check.
#pragma once
#include "types.h"

#define SINCE(version) 1
#define FUNCTION(result, name, ...) typedef result name##Fn(__VA_ARGS__);
#include "functions.h"
#undef FUNCTION

// Target is a function, with the CUDA context and communicator to call it for.
typedef struct { uintptr_t function, context, comm; } Target;

// Reply carries an output beside the status, since a pointer to a Go variable would move it to the heap.
typedef struct { int status; uintptr_t value; } Reply;

// bindContext makes a CUDA context current on this thread, unless it is 0.
void bindContext(uintptr_t context);

// CALL calls the Target t as the named function. NCCL takes its device from the thread, and a goroutine may change
// threads between two C calls, so the context is bound in the same one.
#define CALL(name, ...) (bindContext(t.context), ((name##Fn *)t.function)(__VA_ARGS__))
#define COMM ((ncclComm_t)t.comm)
