// Gives every thread of the process a stack that is large enough for NCCL.
//
// glibc sizes the stacks of new threads by RLIMIT_STACK, but under `ulimit -s unlimited` it gives them only 2 MiB.
// NCCL's search of the topology can overflow that on multi-node NVLink. From 2.28 on NCCL raises the default itself,
// but only for the threads that start after its first init, and so not for those of Go's on which it is called.
#define _GNU_SOURCE
#include <pthread.h>

enum { SAFE_STACK_BYTES = 8 << 20 };

// This runs before Go's runtime starts its first thread. The priority keeps that so where Go is built as a C library,
// whose runtime starts from a constructor too.
__attribute__((constructor(101))) static void raiseDefaultStackSize(void) {
  pthread_attr_t defaults;
  if (pthread_getattr_default_np(&defaults) != 0) return;

  size_t bytes = 0;
  pthread_attr_getstacksize(&defaults, &bytes);
  if (bytes < SAFE_STACK_BYTES) {
    pthread_attr_setstacksize(&defaults, SAFE_STACK_BYTES);
    pthread_setattr_default_np(&defaults);
  }
  pthread_attr_destroy(&defaults);
}
