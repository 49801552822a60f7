// Allocations and copies. Device memory is host memory.
#include "driver.h"

int cuMemGetInfo_v2(size_t *unused, size_t *total) {
  ENTER_CONTEXT(" ");
  *unused = freeBytes(currentGPU());
  *total = machine.gpus[currentGPU()].memory;
  return 0;
}

static int allocateAt(void **start, size_t bytes, bool onHost) {
  if (bytes == 0) return misuse(INVALID_VALUE, "the size is 0");
  Memory *memory = allocate(currentGPU(), bytes, onHost);
  if (!memory) return OUT_OF_MEMORY;
  *start = memory->start;
  return 0;
}

static int freeAt(void *start, bool onHost) {
  Memory *memory = memoryAt(start, 1);
  if (!memory || memory->start != start || memory->onHost != onHost) {
    return misuse(INVALID_VALUE, "no such allocation starts there");
  }
  return destroyHandle(memory, "memory");
}

int cuMemAlloc_v2(void **start, size_t bytes) {
  ENTER_CONTEXT("bytes=%zu", bytes);
  return allocateAt(start, bytes, false);
}

int cuMemHostAlloc(void **start, size_t bytes, unsigned flags) {
  ENTER_CONTEXT("bytes=%zu", bytes);
  return allocateAt(start, bytes, true);
}

int cuMemFree_v2(void *start) {
  ENTER_CONTEXT(" ");
  return freeAt(start, false);
}

int cuMemFreeHost(void *start) {
  ENTER_CONTEXT(" ");
  return freeAt(start, true);
}

// checkRange fails unless the bytes lie in one allocation, which is on gpu unless that is NONE or it is host memory.
static int checkRange(const void *start, size_t bytes, int gpu) {
  const Memory *memory = memoryAt(start, bytes);
  if (!memory) return misuse(INVALID_VALUE, "the bytes are not within a live allocation");
  const char *problem = problemWith(memory, "memory", memory->onHost ? NONE : gpu);
  return problem ? misuse(INVALID_VALUE, problem) : 0;
}

// A Write copies bytes or, with no source, sets them to a value.
typedef struct {
  Work work;
  void *to;
  const void *from;
  size_t bytes;
  int value;
} Write;

static void runWrite(Work *work) {
  const Write *w = (Write *)work;
  if (w->from) {
    memmove(w->to, w->from, w->bytes);
  } else {
    memset(w->to, w->value, w->bytes);
  }
}

// copy queues a copy. As in CUDA, the call blocks until the copy is done if either side is not pinned memory.
static int copy(void *to, const void *from, size_t bytes, Stream *stream) {
  TRY(checkStream(&stream));
  bool blocks = !memoryAt(to, bytes) || !memoryAt(from, bytes);
  if (blocks && stream->capture) return CAPTURE_UNSUPPORTED;
  Write write = {WORK(Write, runWrite), .to = to, .from = from, .bytes = bytes};
  submit(stream, &write.work);
  while (blocks && !isIdle(stream)) nap();
  return 0;
}

int cuMemcpyAsync(void *to, const void *from, size_t bytes, Stream *stream) {
  ENTER_CONTEXT("bytes=%zu", bytes);
  TRY(checkRange(to, bytes, NONE));
  TRY(checkRange(from, bytes, NONE));
  return copy(to, from, bytes, stream);
}

int cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t bytes, Stream *stream) {
  ENTER_CONTEXT("bytes=%zu", bytes);
  TRY(checkRange(to, bytes, currentGPU()));
  return copy(to, from, bytes, stream);
}

int cuMemcpyDtoHAsync_v2(void *to, const void *from, size_t bytes, Stream *stream) {
  ENTER_CONTEXT("bytes=%zu", bytes);
  TRY(checkRange(from, bytes, currentGPU()));
  return copy(to, from, bytes, stream);
}

int cuMemsetD8Async(void *to, unsigned char value, size_t bytes, Stream *stream) {
  ENTER_CONTEXT("bytes=%zu", bytes);
  TRY(checkRange(to, bytes, currentGPU()));
  TRY(checkStream(&stream));
  Write write = {WORK(Write, runWrite), .to = to, .bytes = bytes, .value = value};
  submit(stream, &write.work);
  return 0;
}
