#include <mpi.h>

// These have the values of Kind in mpi.go.
enum { ALL_REDUCE, REDUCE, REDUCE_SCATTER, BROADCAST, ALL_GATHER, GATHER, SCATTER, ALL_TO_ALL, ALL_TO_ALL_V, EXCHANGE };

void shim_save_signals(void);
void shim_restore_signals(void);
int shim_return_errors(void);
int shim_open_channel(int channel);
void shim_abort(int code);

int shim_isend(int channel, int to, void *data, int size, MPI_Request *request);
int shim_improbe(int channel, int *found, int *from, int *size, MPI_Message *message);
int shim_imrecv(void *data, int size, MPI_Message *message, MPI_Request *request);
int shim_testall(int count, MPI_Request *requests, int *done);

int shim_create_group(int channel, int count, int *members, MPI_Comm *comm);
int shim_op_create(void *function, MPI_Op *op);
int shim_start(int kind, void *send, void *recv, int width, int count, MPI_Op op, int peer, int *uneven, MPI_Comm comm,
               MPI_Request *request);
int shim_irecv(void *recv, int width, int count, int from, MPI_Comm comm, MPI_Request *request);
