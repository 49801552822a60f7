// A library that poses as NCCL just far enough to be opened. Asked for its version, it gives 2.18 plus the MiB of
// stack of the calling thread or, with -DON_NEW_THREAD, of a thread that it starts as NCCL starts its own.
#define _GNU_SOURCE
#include <pthread.h>

static void *measure(void *version) {
  pthread_attr_t attributes;
  size_t bytes = 0;
  pthread_getattr_np(pthread_self(), &attributes);
  pthread_attr_getstacksize(&attributes, &bytes);
  pthread_attr_destroy(&attributes);

  size_t mebibytes = bytes >> 20;
  *(int *)version = 21800 + (mebibytes < 99 ? mebibytes : 99);  // The main thread's stack may have no limit.
  return NULL;
}

int ncclGetVersion(int *version) {
#ifdef ON_NEW_THREAD
  pthread_t thread;
  pthread_create(&thread, NULL, measure, version);
  pthread_join(thread, NULL);
#else
  measure(version);
#endif
  return 0;
}
