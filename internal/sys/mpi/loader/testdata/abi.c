// Compiled against a real mpi.h. It fails to compile, or prints what is wrong, if our description differs from it.
#include <mpi.h>
#include <stddef.h>
#include <stdio.h>

#include "../abi.h"
#include "../calls.h"

// A declaration that differs from the header's is an error.
#define REDECLARE(name, parameters, ...) int MPI_##name parameters;
ALL_CALLS(REDECLARE)

#define CHECK(condition) \
  if (!(condition)) puts("false: " #condition);

#ifdef OPEN_MPI
static const struct family family = OPEN_MPI_FAMILY;
#define CHECK_HANDLE(name, variable, constant) CHECK((void *)MPI_##name == (void *)&variable)
#else
static const struct family family = MPICH_FAMILY;
#define CHECK_HANDLE(name, variable, constant) CHECK(MPI_##name == constant)
#endif

int main(void) {
  PREDEFINED_HANDLES(CHECK_HANDLE)

  CHECK(sizeof(MPI_Comm) == family.handle_bytes)
  CHECK(sizeof(MPI_Datatype) == family.handle_bytes)
  CHECK(sizeof(MPI_Errhandler) == family.handle_bytes)
  CHECK(sizeof(MPI_Group) == family.handle_bytes)
  CHECK(sizeof(MPI_Message) == family.handle_bytes)
  CHECK(sizeof(MPI_Op) == family.handle_bytes)
  CHECK(sizeof(MPI_Request) == family.handle_bytes)
  CHECK(sizeof(MPI_Status) == family.status_bytes)
  CHECK(offsetof(MPI_Status, MPI_SOURCE) == family.source_offset)
  CHECK(MPI_ANY_SOURCE == family.any_source)
  CHECK(MPI_IN_PLACE == (void *)family.in_place)

  CHECK(MPI_SUCCESS == ABI_SUCCESS)
  CHECK(MPI_THREAD_MULTIPLE == ABI_THREAD_MULTIPLE)
  CHECK(MPI_MAX_ERROR_STRING <= ABI_MAX_ERROR_STRING)
  CHECK(MPI_MAX_LIBRARY_VERSION_STRING <= ABI_MAX_LIBRARY_VERSION_STRING)
  CHECK(sizeof(MPI_Status) <= ABI_MAX_STATUS_BYTES)
  puts("checked");
}
