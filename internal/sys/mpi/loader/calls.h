// The MPI functions that empi and this program call. A test holds their parameters against the real headers.
#pragma once

// Each of these is forwarded as it is: X(name, parameters, the arguments that the library gets). In the arguments,
// IN translates a handle, OUT prepares for one that the library makes, and BUFFER translates MPI_IN_PLACE.
#define PLAIN_CALLS(X) \
  X(Init, (int *argc, char ***argv), (argc, argv)) \
  X(Init_thread, (int *argc, char ***argv, int wanted, int *given), (argc, argv, wanted, given)) \
  X(Initialized, (int *flag), (flag)) \
  X(Finalize, (void), ()) \
  X(Abort, (MPI_Comm comm, int code), (IN(comm), code)) \
  X(Error_string, (int code, char *text, int *length), (code, text, length)) \
  X(Get_library_version, (char *text, int *length), (text, length)) \
  X(Get_count, (const MPI_Status *status, MPI_Datatype type, int *count), (status, IN(type), count)) \
  X(Op_create, (MPI_User_function *function, int commutes, MPI_Op *op), (function, commutes, OUT(op))) \
  X(Comm_rank, (MPI_Comm comm, int *rank), (IN(comm), rank)) \
  X(Comm_size, (MPI_Comm comm, int *size), (IN(comm), size)) \
  X(Comm_set_errhandler, (MPI_Comm comm, MPI_Errhandler handler), (IN(comm), IN(handler))) \
  X(Comm_dup, (MPI_Comm comm, MPI_Comm *made), (IN(comm), OUT(made))) \
  X(Comm_create, (MPI_Comm comm, MPI_Group group, MPI_Comm *made), (IN(comm), group, OUT(made))) \
  X(Comm_create_group, (MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *made), (IN(comm), group, tag, OUT(made))) \
  X(Comm_free, (MPI_Comm *comm), (comm)) \
  X(Comm_group, (MPI_Comm comm, MPI_Group *group), (IN(comm), OUT(group))) \
  X(Group_incl, (MPI_Group group, int count, const int *ranks, MPI_Group *made), (group, count, ranks, OUT(made))) \
  X(Group_free, (MPI_Group *group), (group)) \
  X(Send, (const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm), \
    (data, count, IN(type), to, tag, IN(comm))) \
  X(Isend, (const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request *request), \
    (data, count, IN(type), to, tag, IN(comm), OUT(request))) \
  X(Irecv, (void *data, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm, MPI_Request *request), \
    (data, count, IN(type), SOURCE(from), tag, IN(comm), OUT(request))) \
  X(Imrecv, (void *data, int count, MPI_Datatype type, MPI_Message *message, MPI_Request *request), \
    (data, count, IN(type), message, OUT(request))) \
  X(Barrier, (MPI_Comm comm), (IN(comm))) \
  X(Bcast, (void *data, int count, MPI_Datatype type, int root, MPI_Comm comm), \
    (data, count, IN(type), root, IN(comm))) \
  X(Ibcast, (void *data, int count, MPI_Datatype type, int root, MPI_Comm comm, MPI_Request *request), \
    (data, count, IN(type), root, IN(comm), OUT(request))) \
  X(Reduce, (REDUCE_PARAMETERS, int root, MPI_Comm comm), (REDUCE_ARGUMENTS, root, IN(comm))) \
  X(Ireduce, (REDUCE_PARAMETERS, int root, MPI_Comm comm, MPI_Request *request), \
    (REDUCE_ARGUMENTS, root, IN(comm), OUT(request))) \
  X(Allreduce, (REDUCE_PARAMETERS, MPI_Comm comm), (REDUCE_ARGUMENTS, IN(comm))) \
  X(Iallreduce, (REDUCE_PARAMETERS, MPI_Comm comm, MPI_Request *request), (REDUCE_ARGUMENTS, IN(comm), OUT(request))) \
  X(Ireduce_scatter_block, (REDUCE_PARAMETERS, MPI_Comm comm, MPI_Request *request), \
    (REDUCE_ARGUMENTS, IN(comm), OUT(request))) \
  X(Gather, (MOVE_PARAMETERS, int root, MPI_Comm comm), (MOVE_ARGUMENTS, root, IN(comm))) \
  X(Igather, (MOVE_PARAMETERS, int root, MPI_Comm comm, MPI_Request *request), \
    (MOVE_ARGUMENTS, root, IN(comm), OUT(request))) \
  X(Scatter, (MOVE_PARAMETERS, int root, MPI_Comm comm), (MOVE_ARGUMENTS, root, IN(comm))) \
  X(Iscatter, (MOVE_PARAMETERS, int root, MPI_Comm comm, MPI_Request *request), \
    (MOVE_ARGUMENTS, root, IN(comm), OUT(request))) \
  X(Allgather, (MOVE_PARAMETERS, MPI_Comm comm), (MOVE_ARGUMENTS, IN(comm))) \
  X(Iallgather, (MOVE_PARAMETERS, MPI_Comm comm, MPI_Request *request), (MOVE_ARGUMENTS, IN(comm), OUT(request))) \
  X(Ialltoall, (MOVE_PARAMETERS, MPI_Comm comm, MPI_Request *request), (MOVE_ARGUMENTS, IN(comm), OUT(request))) \
  X(Ialltoallv, \
    (const void *send, const int *send_counts, const int *send_offsets, MPI_Datatype send_type, void *recv, \
     const int *recv_counts, const int *recv_offsets, MPI_Datatype recv_type, MPI_Comm comm, MPI_Request *request), \
    (BUFFER(send), send_counts, send_offsets, IN(send_type), recv, recv_counts, recv_offsets, IN(recv_type), \
     IN(comm), OUT(request)))

#define REDUCE_PARAMETERS const void *send, void *recv, int count, MPI_Datatype type, MPI_Op op
#define REDUCE_ARGUMENTS BUFFER(send), recv, count, IN(type), IN(op)
#define MOVE_PARAMETERS \
  const void *send, int send_count, MPI_Datatype send_type, void *recv, int recv_count, MPI_Datatype recv_type
#define MOVE_ARGUMENTS BUFFER(send), send_count, IN(send_type), BUFFER(recv), recv_count, IN(recv_type)

// These fill in statuses, so forward.c writes them out.
#define STATUS_CALLS(X) \
  X(Recv, (void *data, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm, MPI_Status *status)) \
  X(Improbe, (int from, int tag, MPI_Comm comm, int *found, MPI_Message *message, MPI_Status *status)) \
  X(Testall, (int count, MPI_Request *requests, int *done, MPI_Status *statuses))

#define ALL_CALLS(X) PLAIN_CALLS(X) STATUS_CALLS(X)
