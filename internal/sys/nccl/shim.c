#include "shim.h"

#include <dlfcn.h>
#include <pthread.h>

static int (*setCurrent)(uintptr_t);

// The driver is already loaded, since the caller has a context.
static void findSetCurrent(void) {
  void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  setCurrent = dlsym(driver, "cuCtxSetCurrent");
}

// A context that cannot be bound fails the NCCL call that follows, with CUDA's own error.
void bindContext(uintptr_t context) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (!context) return;
  pthread_once(&once, findSetCurrent);
  setCurrent(context);
}
