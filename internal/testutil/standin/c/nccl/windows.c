// NCCL's allocator, registrations, windows, and the host's half of the device API.
#include "comm.h"

#if VERSION >= 21900
int ncclMemAlloc(void **start, size_t bytes) {
  ENTER_NCCL(currentGPU(), NONE, "bytes=%zu", bytes);
  if (!currentContext) return misuse(CUDA_ERROR, "the thread has no context");
  Memory *memory = allocate(currentGPU(), bytes, false);
  if (!memory) return warning(CUDA_ERROR, "the GPU has too little memory");
  *start = memory->start;
  return 0;
}

int ncclMemFree(void *start) {
  ENTER_NCCL(currentGPU(), NONE, " ");
  Memory *memory = memoryAt(start, 1);
  TRY(checkHandle(__func__, memory, "memory"));
  destroyObject(memory);
  return 0;
}

// release ends something that a communicator owns.
static int release(void *handle, const char *kind, const Comm *comm) {
  TRY(checkHandle(currentCall, handle, kind));
  if (((Object *)handle)->owner != &comm->object) return misuse(INVALID_ARGUMENT, "it is another communicator's");
  destroyObject(handle);
  return 0;
}

int ncclCommRegister(Comm *comm, void *start, size_t bytes, Object **handle) {
  ENTER_COMM(comm, "bytes=%zu", bytes);
  TRY(checkBuffer(comm, start, bytes));
  *handle = newObject("registration", sizeof(Object), comm->object.gpu, &comm->object);
  return 0;
}

int ncclCommDeregister(Comm *comm, Object *handle) {
  ENTER_COMM(comm, " ");
  return release(handle, "registration", comm);
}
#endif

#if VERSION >= 22700
typedef struct {
  Call call;
  char *start;
  Window **out;
} Registration;

// NCCL_WIN_ENABLE=0 stands for any machine on which NCCL gives no windows.
static bool hasWindows(void) {
  const char *variable = getenv("NCCL_WIN_ENABLE");
  return !variable || strcmp(variable, "0") != 0;
}

static void makeWindow(Work *work) {
  const Registration *r = (Registration *)work;
  Comm *comm = r->call.comm;
  Part mine = {r->start, getpid()}, all[MAX_RANKS];
  if (!exchangeSetup(comm, &mine, all, sizeof mine) || !hasWindows()) return;
  if (comm->windowCount == MAX_WINDOWS) abort();

  Window *window = newObject("window", sizeof(Window), comm->object.gpu, &comm->object);
  memcpy(window->parts, all, sizeof all);
  window->index = comm->windowCount++;
  comm->windows[window->index] = window;
  *r->out = window;
}

int ncclCommWindowRegister(Comm *comm, void *start, size_t bytes, Window **out, int flags) {
  ENTER_COMM(comm, "bytes=%zu flags=%d", bytes, flags);
  TRY(checkBuffer(comm, start, bytes));
  *out = NULL;
  Registration registration = {CALL(Registration, makeWindow, comm), .start = start, .out = out};
  return addToGroup(&registration.call);
}

int ncclCommWindowDeregister(Comm *comm, Window *window) {
  ENTER_COMM(comm, " ");
  return release(window, "window", comm);
}
#endif

#if VERSION >= 22800
typedef struct {
  int size, rank, stride;
} Team;

Team ncclTeamLsa(Comm *comm) { return (Team){comm->size, comm->rank, 1}; }

// The stand-in's ncclDevComm starts with the handle of an object, and then the rank.
typedef struct {
  Object *handle;
  int rank;
} DeviceComm;

typedef struct {
  Call call;
  DeviceComm *out;
} DeviceCommSetup;

static void makeDeviceComm(Work *work) {
  const DeviceCommSetup *setup = (DeviceCommSetup *)work;
  Comm *comm = setup->call.comm;
  char mine = 0, all[MAX_RANKS];
  if (!exchangeSetup(comm, &mine, all, sizeof mine)) return;
  setup->out->handle = newObject("device-communicator", sizeof(Object), comm->object.gpu, &comm->object);
  setup->out->rank = comm->rank;
}

int ncclDevCommCreate(Comm *comm, const void *requirements, DeviceComm *out) {
  ENTER_COMM(comm, " ");
  DeviceCommSetup setup = {CALL(DeviceCommSetup, makeDeviceComm, comm), .out = out};
  return addToGroup(&setup.call);
}

int ncclDevCommDestroy(Comm *comm, const DeviceComm *deviceComm) {
  ENTER_COMM(comm, " ");
  return release(deviceComm->handle, "device-communicator", comm);
}
#endif

#if VERSION >= 22900
// Properties is the start of ncclCommProperties. The machine has no multimem and no GIN, so the rest stays zero.
typedef struct {
  size_t size;
  unsigned magic, version;
  int rank, ranks, cudaIndex, nvmlIndex;
  bool hasDeviceAPI;
} Properties;

int ncclCommQueryProperties(Comm *comm, Properties *properties) {
  ENTER_COMM(comm, " ");
  properties->hasDeviceAPI = hasWindows();
  return 0;
}

// Only the ranks of this process are within reach.
int ncclGetPeerDevicePointer(Window *window, size_t offset, int rank, void **out) {
  TRY(checkHandle(__func__, window, "window"));
  const Part *part = &window->parts[rank];
  *out = part->process == getpid() ? part->start + offset : NULL;
  return 0;
}

int ncclGetLsaDevicePointer(Window *window, size_t offset, int rank, void **out) {
  return ncclGetPeerDevicePointer(window, offset, rank, out);
}

int ncclGetLsaMultimemDevicePointer(Window *window, size_t offset, void **out) {
  *out = NULL;
  return checkHandle(__func__, window, "window");
}
#endif
