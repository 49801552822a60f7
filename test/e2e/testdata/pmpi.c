// A profiling tool of the usual kind. It counts some of MPI's calls, and prints the counts as MPI finishes.
#include <mpi.h>
#include <stdio.h>

static int barriers, reductions;

// empi makes this call.
int MPI_Barrier(MPI_Comm comm) {
  barriers++;
  return PMPI_Barrier(comm);
}

// The host back end makes this one.
int MPI_Iallreduce(const void *send, void *recv, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm,
                   MPI_Request *request) {
  reductions += type == MPI_UINT32_T;
  return PMPI_Iallreduce(send, recv, count, type, op, comm, request);
}

int MPI_Finalize(void) {
  int rank;
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  fprintf(stderr, "rank %d: the tool saw %d barriers and %d reductions\n", rank, barriers, reductions);
  return PMPI_Finalize();
}
