// The part of MPI that empi and this program use, in a form that belongs to no library. forward.c translates it for
// the one that is opened.
#pragma once

#include <stdint.h>

#include "abi.h"
#include "calls.h"

#define NCCLRUN_OWN_MPI_H

// A handle is the number of a predefined one, or else what the library gave, which is never so small.
typedef uintptr_t MPI_Comm, MPI_Datatype, MPI_Errhandler, MPI_Group, MPI_Message, MPI_Op, MPI_Request;

#define NUMBER_HANDLE(name, ...) HANDLE_##name,
enum { NO_HANDLE, PREDEFINED_HANDLES(NUMBER_HANDLE) PREDEFINED_COUNT };

#define MPI_COMM_WORLD HANDLE_COMM_WORLD
#define MPI_ERRORS_RETURN HANDLE_ERRORS_RETURN
#define MPI_MAX HANDLE_MAX
#define MPI_MIN HANDLE_MIN
#define MPI_SUM HANDLE_SUM
#define MPI_PROD HANDLE_PROD
#define MPI_LAND HANDLE_LAND
#define MPI_BAND HANDLE_BAND
#define MPI_LOR HANDLE_LOR
#define MPI_BOR HANDLE_BOR
#define MPI_BYTE HANDLE_BYTE
#define MPI_SHORT HANDLE_SHORT
#define MPI_UNSIGNED_SHORT HANDLE_UNSIGNED_SHORT
#define MPI_INT HANDLE_INT
#define MPI_UNSIGNED HANDLE_UNSIGNED
#define MPI_LONG HANDLE_LONG
#define MPI_UNSIGNED_LONG HANDLE_UNSIGNED_LONG
#define MPI_FLOAT HANDLE_FLOAT
#define MPI_DOUBLE HANDLE_DOUBLE
#define MPI_UINT8_T HANDLE_UINT8_T
#define MPI_UINT16_T HANDLE_UINT16_T
#define MPI_UINT32_T HANDLE_UINT32_T
#define MPI_UINT64_T HANDLE_UINT64_T
#define MPI_COMPLEX HANDLE_COMPLEX
#define MPI_DOUBLE_COMPLEX HANDLE_DOUBLE_COMPLEX

#define MPI_SUCCESS ABI_SUCCESS
#define MPI_THREAD_MULTIPLE ABI_THREAD_MULTIPLE
#define MPI_MAX_ERROR_STRING ABI_MAX_ERROR_STRING
#define MPI_MAX_LIBRARY_VERSION_STRING ABI_MAX_LIBRARY_VERSION_STRING
#define MPI_ANY_SOURCE (-1)
#define MPI_IN_PLACE ((void *)1)
#define MPI_STATUS_IGNORE ((MPI_Status *)0)

// The library's own status comes first, so that the library can be given a pointer to the whole.
typedef struct {
  uint64_t native[ABI_MAX_STATUS_BYTES / sizeof(uint64_t)];
  int MPI_SOURCE;
} MPI_Status;

// The library calls such a function directly, so type points at a handle of the library's and must not be read.
typedef void MPI_User_function(void *in, void *inout, int *count, MPI_Datatype *type);

// The functions are hidden. If the program exported them, they would come before the library's and a PMPI tool's.
#define DECLARE_CALL(name, parameters, ...) __attribute__((visibility("hidden"))) int MPI_##name parameters;
ALL_CALLS(DECLARE_CALL)
