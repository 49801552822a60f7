// The release, the texts of errors, and the checks of arguments.
#include <stdarg.h>

#include "comm.h"

// The texts are never freed, since another thread may be reading the one before.
static const char *_Atomic lastWarning = "";

int warning(int status, const char *format, ...) {
  char *text;
  va_list arguments;
  va_start(arguments, format);
  if (vasprintf(&text, format, arguments) >= 0) lastWarning = text;
  va_end(arguments);
  return status;
}

int ncclGetVersion(int *version) {
  *version = VERSION;
  return 0;
}

const char *ncclGetLastError(Comm *comm) { return lastWarning; }

const char *ncclGetErrorString(int status) {
  char *text;
  return asprintf(&text, "stand-in error %d", status) < 0 ? "" : text;
}

int enterNCCL(const char *call, int gpu, int rank) {
  int status = enter(call, gpu, rank);
  return status ? warning(status, "a fault fired in %s", call) : 0;
}

static int refuse(const char *problem) {
  return problem ? misuse(warning(INVALID_ARGUMENT, "%s", problem), problem) : 0;
}

int checkHandle(const char *call, const void *handle, const char *kind) {
  currentCall = call;
  return refuse(problemWith(handle, kind, NONE));
}

int checkComm(const Comm *comm) {
  if (comm->error) return comm->error;
  if (isInProgress(comm)) return refuse("the communicator's last call is still in progress");
  return comm->finalized ? refuse("the communicator was finalized") : 0;
}

int checkBuffer(const Comm *comm, const void *start, size_t bytes) {
  if (bytes == 0) return 0;
  const Memory *memory = memoryAt(start, bytes);
  if (!memory) return refuse("the buffer is not within a live allocation");
  return refuse(problemWith(memory, "memory", comm->object.gpu));
}

int checkStream(const Comm *comm, Stream **stream) {
  *stream = streamOn(comm->object.gpu, *stream);
  return refuse(problemWith(*stream, "stream", comm->object.gpu));
}
