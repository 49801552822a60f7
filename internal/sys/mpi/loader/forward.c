//go:build mpi && anympi

// Implements mpi.h by calling the library that was opened.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>

#include "bind.h"
#include "mpi.h"

// One prototype serves both families, though MPICH's handles have 32 bits. Each argument takes a register or 8 bytes
// of stack, and a narrow handle is the first half of a wide one.
#if !(defined(__x86_64__) || defined(__aarch64__)) || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "MPI can be opened at run time only on amd64 and arm64: build with MPI=openmpi or MPI=mpich"
#endif

static struct family family;
static uintptr_t predefined[PREDEFINED_COUNT];

#define DECLARE_POINTER(name, parameters, ...) static int(*real_##name) parameters;
ALL_CALLS(DECLARE_POINTER)

const char *ncclrun_mpi_bind(void *library, int is_open_mpi) {
  family = is_open_mpi ? (struct family)OPEN_MPI_FAMILY : (struct family)MPICH_FAMILY;

  // The search is the one that a linked program gets, in which a preloaded PMPI tool comes before the library.
#define BIND_CALL(name, ...) \
  if (!dlsym(library, "MPI_" #name)) return "MPI_" #name; \
  real_##name = dlsym(RTLD_DEFAULT, "MPI_" #name);
  ALL_CALLS(BIND_CALL)

#define BIND_HANDLE(name, variable, constant) \
  predefined[HANDLE_##name] = is_open_mpi ? (uintptr_t)dlsym(RTLD_DEFAULT, #variable) : constant; \
  if (!predefined[HANDLE_##name]) return #variable;
  PREDEFINED_HANDLES(BIND_HANDLE)
  return NULL;
}

#define IN(handle) ((handle) < PREDEFINED_COUNT ? predefined[handle] : (handle))
#define OUT(pointer) (*(pointer) = 0, (pointer))
#define BUFFER(data) ((data) == MPI_IN_PLACE ? (void *)family.in_place : (data))
#define SOURCE(rank) ((rank) == MPI_ANY_SOURCE ? family.any_source : (rank))

#define FORWARD(name, parameters, arguments) \
  int MPI_##name parameters { return real_##name arguments; }
PLAIN_CALLS(FORWARD)

// Copies a status that the library wrote into one of ours.
static void keep_status(MPI_Status *status, const void *native) {
  if (status == MPI_STATUS_IGNORE) return;
  memcpy(status->native, native, family.status_bytes);
  memcpy(&status->MPI_SOURCE, (const char *)native + family.source_offset, sizeof status->MPI_SOURCE);
}

int MPI_Recv(void *data, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm, MPI_Status *status) {
  MPI_Status native;
  int code = real_Recv(data, count, IN(type), SOURCE(from), tag, IN(comm), &native);
  if (code == MPI_SUCCESS) keep_status(status, &native);
  return code;
}

int MPI_Improbe(int from, int tag, MPI_Comm comm, int *found, MPI_Message *message, MPI_Status *status) {
  MPI_Status native;
  int code = real_Improbe(SOURCE(from), tag, IN(comm), found, OUT(message), &native);
  if (code == MPI_SUCCESS && *found) keep_status(status, &native);
  return code;
}

// The library's arrays of requests and statuses are packed more tightly than ours.
int MPI_Testall(int count, MPI_Request *requests, int *done, MPI_Status *statuses) {
  MPI_Status native[count];
  int code;
  if (family.handle_bytes == sizeof(MPI_Request)) {
    code = real_Testall(count, requests, done, native);
  } else {
    uint32_t narrow[count];
    for (int i = 0; i < count; i++) narrow[i] = requests[i];
    code = real_Testall(count, (MPI_Request *)narrow, done, native);
    for (int i = 0; i < count; i++) requests[i] = narrow[i];
  }
  if (code != MPI_SUCCESS || !*done) return code;
  for (int i = 0; i < count; i++) keep_status(&statuses[i], (char *)native + i * family.status_bytes);
  return code;
}
