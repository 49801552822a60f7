// Keeps every context, handle and allocation, and logs the start and end of each so that the test finds leaks.
#include <sys/mman.h>

#include "standin.h"

Context contexts[MAX_GPUS];
__thread Context *currentContext;

// The list only grows, at its head, so it is read without a lock.
static Object *_Atomic objects;

static pthread_mutex_t contextLock = PTHREAD_MUTEX_INITIALIZER;

int currentGPU(void) { return currentContext ? currentContext->gpu : NONE; }

void *newObject(const char *kind, size_t size, int gpu, Object *owner) {
  Object *object = calloc(1, size);
  *object = (Object){.kind = kind, .gpu = gpu, .owner = owner, .alive = true, .next = objects};
  while (!atomic_compare_exchange_weak(&objects, &object->next, object)) continue;
  logLine("create", gpu, NONE, "kind=%s handle=%p", kind, (void *)object);
  return object;
}

void destroyObject(void *handle) {
  Object *object = handle;
  if (!atomic_exchange(&object->alive, false)) return;
  logLine("destroy", object->gpu, NONE, "kind=%s handle=%p", object->kind, handle);
  for (Object *other = objects; other; other = other->next) {
    if (other->owner == object) destroyObject(other);
  }
}

const char *problemWith(const void *handle, const char *kind, int gpu) {
  const Object *object = objects;
  while (object && object != handle) object = object->next;

  const char *problem;
  if (!object || strcmp(object->kind, kind) != 0) {
    problem = "is unknown";
  } else if (!object->alive) {
    problem = "was destroyed";
  } else if (gpu != NONE && object->gpu != gpu) {
    problem = "belongs to another context";
  } else {
    return NULL;
  }
  static __thread char text[128];
  snprintf(text, sizeof text, "the %s %s", kind, problem);
  return text;
}

Context *retainContext(int gpu) {
  Context *context = &contexts[gpu];
  pthread_mutex_lock(&contextLock);
  if (context->retained++ == 0) {
    context->gpu = gpu;
    context->object = newObject("context", sizeof(Object), gpu, NULL);
    context->nullStream = newObject("stream", sizeof(Stream), gpu, context->object);
  }
  pthread_mutex_unlock(&contextLock);
  return context;
}

// A real context takes its handles with it. These stay alive, so that the test sees that they were leaked.
bool releaseContext(int gpu) {
  Context *context = &contexts[gpu];
  pthread_mutex_lock(&contextLock);
  bool wasRetained = context->retained > 0;
  if (wasRetained && --context->retained == 0) {
    destroyObject(context->object);
    context->object = NULL;
  }
  pthread_mutex_unlock(&contextLock);
  return wasRetained;
}

Stream *streamOn(int gpu, Stream *handle) { return (uintptr_t)handle <= 1 ? contexts[gpu].nullStream : handle; }

static Memory *asLiveMemory(Object *object) {
  return object->alive && strcmp(object->kind, "memory") == 0 ? (Memory *)object : NULL;
}

size_t freeBytes(int gpu) {
  size_t left = machine.gpus[gpu].memory;
  for (Object *object = objects; object; object = object->next) {
    const Memory *memory = asLiveMemory(object);
    if (memory && object->gpu == gpu && !memory->onHost) left -= memory->bytes;
  }
  return left;
}

// Pages cost nothing until they are touched, so a test may allocate as much as a GPU has. They are never unmapped.
Memory *allocate(int gpu, size_t bytes, bool onHost) {
  if (!onHost && bytes > freeBytes(gpu)) return NULL;
  char *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) return NULL;
  memset(start, 0xa5, bytes < 65536 ? bytes : 65536); // CUDA does not clear new memory.

  Memory *memory = newObject("memory", sizeof(Memory), gpu, NULL);
  memory->onHost = onHost;
  memory->start = start;
  memory->bytes = bytes;
  return memory;
}

Memory *memoryAt(const void *start, size_t bytes) {
  const char *at = start;
  for (Object *object = objects; object; object = object->next) {
    Memory *memory = asLiveMemory(object);
    if (memory && at >= memory->start && at + bytes <= memory->start + memory->bytes) return memory;
  }
  return NULL;
}

bool isInGraph(const Object *owner) {
  for (Object *object = objects; object; object = object->next) {
    if (!object->alive || strcmp(object->kind, "executable-graph") != 0) continue;
    for (const Work *work = ((Graph *)object)->first; work; work = work->next) {
      if (work->owner == owner) return true;
    }
  }
  return false;
}
