#include "shim.h"

#include <dlfcn.h>

static int (*setCurrent)(uintptr_t);

// Whoever has a context has loaded the driver.
uintptr_t currentContext(void) {
  void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  int (*getCurrent)(uintptr_t *) = dlsym(driver, "cuCtxGetCurrent");
  __atomic_store_n(&setCurrent, dlsym(driver, "cuCtxSetCurrent"), __ATOMIC_RELAXED);
  uintptr_t context = 0;
  getCurrent(&context);
  return context;
}

// A context that cannot be bound fails the NCCL call that follows, with CUDA's own error.
void bindContext(uintptr_t context) {
  if (context) __atomic_load_n(&setCurrent, __ATOMIC_RELAXED)(context);
}
