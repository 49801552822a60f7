// Devices, contexts and the texts of errors.
#include "driver.h"

// visible holds the GPU of each CUDA index. visibleCount is NONE until cuInit.
static int visible[MAX_GPUS], visibleCount = NONE;

// gpuNamed gives the GPU that an entry of CUDA_VISIBLE_DEVICES names, by its index or the start of its UUID.
static int gpuNamed(const char *entry, const int *present, int count) {
  for (int i = 0; i < count; i++) {
    char index[16];
    snprintf(index, sizeof index, "%d", i);
    bool isUUID = strncmp(entry, "GPU-", 4) == 0 && strncmp(entry, machine.gpus[present[i]].uuid, strlen(entry)) == 0;
    if (isUUID || strcmp(entry, index) == 0) return present[i];
  }
  return NONE;
}

static void findVisible(void) {
  const char *order = getenv("CUDA_DEVICE_ORDER");
  bool byAddress = order && strcmp(order, "PCI_BUS_ID") == 0;
  int present[MAX_GPUS], count = 0;
  for (int i = 0; i < machine.gpuCount; i++) {
    int gpu = byAddress ? i : machine.cudaOrder[i];
    if (!machine.gpus[gpu].lost) present[count++] = gpu;
  }

  const char *mask = getenv("CUDA_VISIBLE_DEVICES");
  if (!mask) {
    memcpy(visible, present, count * sizeof(int));
    visibleCount = count;
    return;
  }
  // As in CUDA, the list ends at the first entry that names no GPU.
  visibleCount = 0;
  char *rest = strdupa(mask);
  while (rest && visibleCount < count) {
    int gpu = gpuNamed(strsep(&rest, ","), present, count);
    if (gpu == NONE) break;
    visible[visibleCount++] = gpu;
  }
}

int cuDriverGetVersion(int *version) {
  ENTER(NONE, NONE, " ");
  *version = VERSION;
  return 0;
}

int cuInit(unsigned flags) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  const char *queues = getenv("CUDA_DEVICE_MAX_CONNECTIONS");
  ENTER(NONE, NONE, "CUDA_DEVICE_MAX_CONNECTIONS=%s", queues ? queues : "");
  pthread_once(&once, findVisible);
  return visibleCount == 0 ? NO_DEVICE : 0;
}

int cuDeviceGetCount(int *count) {
  ENTER(NONE, NONE, " ");
  if (visibleCount == NONE) return misuse(NOT_INITIALIZED, "cuInit was not called");
  *count = visibleCount;
  return 0;
}

// ENTER_DEVICE starts a function that takes a CUdevice, which is a CUDA index.
#define ENTER_DEVICE(device)                                         \
  do {                                                               \
    if (device < 0 || device >= visibleCount) return INVALID_DEVICE; \
    ENTER(visible[device], NONE, " ");                               \
  } while (0)

int cuDeviceGet(int *device, int index) {
  ENTER_DEVICE(index);
  *device = index;
  return 0;
}

int cuDeviceGetName(char *name, int size, int device) {
  ENTER_DEVICE(device);
  snprintf(name, size, "%s", machine.gpus[visible[device]].name);
  return 0;
}

int cuDeviceGetPCIBusId(char *address, int size, int device) {
  ENTER_DEVICE(device);
  unsigned domain, bus, slot;
  sscanf(machine.gpus[visible[device]].pciAddress, "%x:%x:%x", &domain, &bus, &slot);
  snprintf(address, size, "%04X:%02X:%02X.0", domain, bus, slot); // CUDA writes capitals.
  return 0;
}

int cuDeviceGetUuid_v2(unsigned char *uuid, int device) {
  ENTER_DEVICE(device);
  const char *digits = machine.gpus[visible[device]].uuid + strlen("GPU-");
  for (int i = 0; i < 16; i++, digits += 2) {
    if (*digits == '-') digits++;
    sscanf(digits, "%2hhx", &uuid[i]);
  }
  return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
  enum { MULTIPROCESSORS = 16, CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76 };
  ENTER_DEVICE(device);
  const GPU *gpu = &machine.gpus[visible[device]];
  switch (attribute) {
  case MULTIPROCESSORS: *value = gpu->multiprocessors; return 0;
  case CAPABILITY_MAJOR: *value = gpu->capability / 10; return 0;
  case CAPABILITY_MINOR: *value = gpu->capability % 10; return 0;
  default: return misuse(INVALID_VALUE, "the stand-in lacks this attribute");
  }
}

int cuDevicePrimaryCtxRetain(Context **context, int device) {
  ENTER_DEVICE(device);
  *context = retainContext(visible[device]);
  return 0;
}

int cuDevicePrimaryCtxRelease_v2(int device) {
  ENTER_DEVICE(device);
  return releaseContext(visible[device]) ? 0 : misuse(INVALID_CONTEXT, "the context is not retained");
}

int cuCtxGetCurrent(Context **context) {
  *context = currentContext;
  return 0;
}

int cuCtxSetCurrent(Context *context) {
  TRY(enter(__func__, context ? context->gpu : NONE, NONE));
  currentContext = context;
  return 0;
}

int checkContext(void) {
  if (!currentContext) return misuse(INVALID_CONTEXT, "the thread has no context");
  if (!currentContext->object) return misuse(CONTEXT_IS_DESTROYED, "the context was destroyed");
  return 0;
}

int checkHandle(const void *handle, const char *kind) {
  TRY(checkContext());
  const char *problem = problemWith(handle, kind, currentGPU());
  return problem ? misuse(INVALID_HANDLE, problem) : 0;
}

int destroyHandle(void *handle, const char *kind) {
  TRY(checkHandle(handle, kind));
  destroyObject(handle);
  return 0;
}

// The texts are never freed, since a caller may keep them.
int cuGetErrorName(int status, char **name) { return asprintf(name, "CUDA_ERROR_%d", status) < 0; }
int cuGetErrorString(int status, char **text) { return asprintf(text, "stand-in error %d", status) < 0; }
