// What the two families of MPI libraries look like from outside. A test holds all of it against their headers.
#pragma once

// The predefined handles. Each is the address of a variable in Open MPI, and a constant in MPICH.
#define PREDEFINED_HANDLES(X) \
  X(COMM_WORLD, ompi_mpi_comm_world, 0x44000000) \
  X(ERRORS_RETURN, ompi_mpi_errors_return, 0x54000001) \
  X(MAX, ompi_mpi_op_max, 0x58000001) \
  X(MIN, ompi_mpi_op_min, 0x58000002) \
  X(SUM, ompi_mpi_op_sum, 0x58000003) \
  X(PROD, ompi_mpi_op_prod, 0x58000004) \
  X(LAND, ompi_mpi_op_land, 0x58000005) \
  X(BAND, ompi_mpi_op_band, 0x58000006) \
  X(LOR, ompi_mpi_op_lor, 0x58000007) \
  X(BOR, ompi_mpi_op_bor, 0x58000008) \
  X(BYTE, ompi_mpi_byte, 0x4c00010d) \
  X(SHORT, ompi_mpi_short, 0x4c000203) \
  X(UNSIGNED_SHORT, ompi_mpi_unsigned_short, 0x4c000204) \
  X(INT, ompi_mpi_int, 0x4c000405) \
  X(UNSIGNED, ompi_mpi_unsigned, 0x4c000406) \
  X(LONG, ompi_mpi_long, 0x4c000807) \
  X(UNSIGNED_LONG, ompi_mpi_unsigned_long, 0x4c000808) \
  X(FLOAT, ompi_mpi_float, 0x4c00040a) \
  X(DOUBLE, ompi_mpi_double, 0x4c00080b) \
  X(UINT8_T, ompi_mpi_uint8_t, 0x4c00013b) \
  X(UINT16_T, ompi_mpi_uint16_t, 0x4c00023c) \
  X(UINT32_T, ompi_mpi_uint32_t, 0x4c00043d) \
  X(UINT64_T, ompi_mpi_uint64_t, 0x4c00083e) \
  X(COMPLEX, ompi_mpi_cplex, 0x4c00081e) \
  X(DOUBLE_COMPLEX, ompi_mpi_dblcplex, 0x4c001022)

// What else differs between the families.
struct family {
  int handle_bytes;
  int status_bytes;
  int source_offset;  // of MPI_SOURCE in a status
  int any_source;
  long in_place;
};

#define OPEN_MPI_FAMILY {.handle_bytes = 8, .status_bytes = 24, .source_offset = 0, .any_source = -1, .in_place = 1}
#define MPICH_FAMILY {.handle_bytes = 4, .status_bytes = 20, .source_offset = 8, .any_source = -2, .in_place = -1}

// What the families agree on.
#define ABI_SUCCESS 0
#define ABI_THREAD_MULTIPLE 3

// Sizes that are enough for either.
#define ABI_MAX_ERROR_STRING 512
#define ABI_MAX_LIBRARY_VERSION_STRING 8192
#define ABI_MAX_STATUS_BYTES 24
