//go:build mpi

// MPI's handles and constants are macros that differ between libraries, so Go reaches them through these functions.
#include "shim.h"

#include <sched.h>
#include <signal.h>

static struct sigaction saved[NSIG];
static MPI_Comm channels[3];

void shim_save_signals(void) {
  for (int signal = 1; signal < NSIG; signal++) sigaction(signal, NULL, &saved[signal]);
}

// UCX and MPICH install handlers without SA_ONSTACK, which crash a Go program.
void shim_restore_signals(void) {
  for (int signal = 1; signal < NSIG; signal++) sigaction(signal, &saved[signal], NULL);
}

int shim_return_errors(void) { return MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN); }

int shim_open_channel(int channel) { return MPI_Comm_dup(MPI_COMM_WORLD, &channels[channel]); }

void shim_abort(int code) { MPI_Abort(MPI_COMM_WORLD, code); }

int shim_isend(int channel, int to, void *data, int size, MPI_Request *request) {
  return MPI_Isend(data, size, MPI_BYTE, to, 0, channels[channel], request);
}

// Looks for a message from any rank. If there is one, it sets from, size and message.
int shim_improbe(int channel, int *found, int *from, int *size, MPI_Message *message) {
  MPI_Status status;
  int code = MPI_Improbe(MPI_ANY_SOURCE, 0, channels[channel], found, message, &status);
  if (code != MPI_SUCCESS || !*found) return code;
  *from = status.MPI_SOURCE;
  return MPI_Get_count(&status, MPI_BYTE, size);
}

int shim_imrecv(void *data, int size, MPI_Message *message, MPI_Request *request) {
  return MPI_Imrecv(data, size, MPI_BYTE, message, request);
}

// Tests one or two requests. If they are not done, it yields the core, which the peer may be waiting for.
int shim_testall(int count, MPI_Request *requests, int *done) {
  MPI_Status statuses[2];
  int code = MPI_Testall(count, requests, done, statuses);
  if (!*done) sched_yield();
  return code;
}

int shim_create_group(int channel, int count, int *members, MPI_Comm *comm) {
  MPI_Group world, group;
  MPI_Comm_group(channels[channel], &world);
  int code = MPI_Group_incl(world, count, members, &group);
  MPI_Group_free(&world);
  if (code != MPI_SUCCESS) return code;
  code = MPI_Comm_create_group(channels[channel], group, 0, comm);
  MPI_Group_free(&group);
  return code != MPI_SUCCESS ? code : MPI_Comm_set_errhandler(*comm, MPI_ERRORS_RETURN);
}

int shim_op_create(void *function, MPI_Op *op) { return MPI_Op_create((MPI_User_function *)function, 1, op); }

// Elements travel as unsigned integers of their width. Only the reducing function knows their real type.
static MPI_Datatype of_width(int width) {
  return width == 1 ? MPI_UINT8_T : width == 2 ? MPI_UINT16_T : width == 4 ? MPI_UINT32_T : MPI_UINT64_T;
}

// peer is the root, or the rank that an exchange sends to.
int shim_start(int kind, void *send, void *recv, int width, int count, MPI_Op op, int peer, int *uneven, MPI_Comm comm,
               MPI_Request *request) {
  MPI_Datatype type = of_width(width);
  int n;
  switch (kind) {
    case ALL_REDUCE: return MPI_Iallreduce(send == recv ? MPI_IN_PLACE : send, recv, count, type, op, comm, request);
    case REDUCE: return MPI_Ireduce(send, recv, count, type, op, peer, comm, request);
    case REDUCE_SCATTER: return MPI_Ireduce_scatter_block(send, recv, count, type, op, comm, request);
    case BROADCAST: return MPI_Ibcast(recv, count, type, peer, comm, request);
    case ALL_GATHER: return MPI_Iallgather(send, count, type, recv, count, type, comm, request);
    case GATHER: return MPI_Igather(send, count, type, recv, count, type, peer, comm, request);
    case SCATTER: return MPI_Iscatter(send, count, type, recv, count, type, peer, comm, request);
    case ALL_TO_ALL: return MPI_Ialltoall(send, count, type, recv, count, type, comm, request);
    case ALL_TO_ALL_V:
      MPI_Comm_size(comm, &n);
      return MPI_Ialltoallv(send, uneven, uneven + n, type, recv, uneven + 2 * n, uneven + 3 * n, type, comm, request);
    case EXCHANGE: break;
  }
  return MPI_Isend(send, count, type, peer, 0, comm, request);
}

int shim_irecv(void *recv, int width, int count, int from, MPI_Comm comm, MPI_Request *request) {
  return MPI_Irecv(recv, count, of_width(width), from, 0, comm, request);
}
