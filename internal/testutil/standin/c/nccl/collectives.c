// Collectives, sends and receives. In each, some ranks send a piece of a buffer to some ranks.
#include "comm.h"

// A Shape says who sends what to whom. With neither fromRoot nor toRoot, every rank sends to every rank.
typedef struct {
  bool fromRoot, toRoot;
  bool scatters; // Rank r is sent piece r of the send buffer, not the first.
  bool gathers;  // What rank r sent becomes piece r of the receive buffer, not the first.
  bool reduces;
} Shape;

typedef struct {
  Call call;
  Shape shape;
  const char *send;
  char *recv;
  size_t count; // This many elements make a piece.
  int type, op, peer; // The peer of a collective is its root.
  Scalar scalar;
} Transfer;

static size_t pieceBytes(const Transfer *t) { return t->count * elementBytes(t->type); }
static bool sends(const Transfer *t, int rank) { return !t->shape.fromRoot || rank == t->peer; }
static bool receives(const Transfer *t, int rank) { return !t->shape.toRoot || rank == t->peer; }

static void corruptIfAsked(const Transfer *t) {
  if (pieceBytes(t) > 0 && hasEffect(t->call.work.fault, CORRUPT)) t->recv[elementBytes(t->type) - 1] ^= 0x40;
}

static void sendPieces(const Transfer *t) {
  Comm *comm = t->call.comm;
  size_t bytes = pieceBytes(t);
  char *piece = malloc(bytes + 1);
  for (int peer = 0; peer < comm->size; peer++) {
    if (!receives(t, peer)) continue;
    memcpy(piece, t->send + (t->shape.scatters ? peer * bytes : 0), bytes);
    if (t->scalar.inUse) scaleElements(piece, t->count, t->type, t->scalar.onDevice ?: &t->scalar.value);
    sendMessage(comm, COLLECTIVES, peer, piece, bytes);
  }
  free(piece);
}

static void receivePieces(const Transfer *t) {
  Comm *comm = t->call.comm;
  size_t bytes = pieceBytes(t), total = 0;
  char *pieces = malloc(comm->size * bytes + 1);
  bool complete = true;
  for (int peer = 0; peer < comm->size && complete; peer++) {
    if (!sends(t, peer)) continue;
    complete = receiveInto(comm, COLLECTIVES, peer, pieces + total, bytes);
    total += bytes;
  }

  if (complete && t->shape.reduces) {
    reduceElements(t->recv, pieces, t->count, comm->size, t->type, t->scalar.inUse ? SUM : t->op);
  } else if (complete) {
    memcpy(t->recv, pieces, total);
  }
  free(pieces);
  corruptIfAsked(t);
}

static void runCollective(Work *work) {
  const Transfer *t = (Transfer *)work;
  if (sends(t, t->call.comm->rank)) sendPieces(t);
  if (receives(t, t->call.comm->rank)) receivePieces(t);
}

static void runSend(Work *work) {
  const Transfer *t = (Transfer *)work;
  sendMessage(t->call.comm, POINT_TO_POINT, t->peer, t->send, pieceBytes(t));
}

static void runRecv(Work *work) {
  const Transfer *t = (Transfer *)work;
  receiveInto(t->call.comm, POINT_TO_POINT, t->peer, t->recv, pieceBytes(t));
  corruptIfAsked(t);
}

static Scalar *scalarOf(Comm *comm, int op) {
  int index = op - PRE_MUL_SUM;
  return index >= 0 && index < MAX_OPERATORS && comm->scalars[index].inUse ? &comm->scalars[index] : NULL;
}

// enqueue checks a transfer that uses so many pieces of each buffer.
static int enqueue(Transfer *t, int sendPieces, int recvPieces) {
  Comm *comm = t->call.comm;
  if (elementBytes(t->type) == 0) return misuse(INVALID_ARGUMENT, "this release has no such type");
  if (t->peer < 0 || t->peer >= comm->size) return misuse(INVALID_ARGUMENT, "there is no such rank");
  if (t->op < SUM || t->op > AVG) {
    if (!scalarOf(comm, t->op)) return misuse(INVALID_ARGUMENT, "there is no such operator");
    t->scalar = *scalarOf(comm, t->op);
  }
  TRY(checkStream(comm, &t->call.stream));
  TRY(checkBuffer(comm, t->send, sendPieces * pieceBytes(t)));
  TRY(checkBuffer(comm, t->recv, recvPieces * pieceBytes(t)));
  return addToGroup(&t->call);
}

static int enqueueCollective(Transfer *t) {
  const Comm *comm = t->call.comm;
  int sendPieces = t->shape.scatters ? comm->size : 1, recvPieces = t->shape.gathers ? comm->size : 1;
  return enqueue(t, sends(t, comm->rank) ? sendPieces : 0, receives(t, comm->rank) ? recvPieces : 0);
}

// COLLECTIVE is the body of a collective, whose parameters have the names used here. Its last arguments are a Shape.
#define COLLECTIVE(op_, root_, ...)                                                                             \
  ENTER_COMM(comm, "count=%zu type=%d op=%d root=%d", count, type, op_, root_);                                 \
  Transfer t = {CALL(Transfer, runCollective, comm, .stream = stream), .shape = {__VA_ARGS__}, .send = send, \
                .recv = recv, .count = count, .type = type, .op = op_, .peer = root_};                          \
  return enqueueCollective(&t)

int ncclAllReduce(const void *send, void *recv, size_t count, int type, int op, Comm *comm, Stream *stream) {
  COLLECTIVE(op, 0, .reduces = true);
}

int ncclReduceScatter(const void *send, void *recv, size_t count, int type, int op, Comm *comm, Stream *stream) {
  COLLECTIVE(op, 0, .reduces = true, .scatters = true);
}

int ncclReduce(const void *send, void *recv, size_t count, int type, int op, int root, Comm *comm, Stream *stream) {
  COLLECTIVE(op, root, .reduces = true, .toRoot = true);
}

int ncclBroadcast(const void *send, void *recv, size_t count, int type, int root, Comm *comm, Stream *stream) {
  COLLECTIVE(SUM, root, .fromRoot = true);
}

int ncclAllGather(const void *send, void *recv, size_t count, int type, Comm *comm, Stream *stream) {
  COLLECTIVE(SUM, 0, .gathers = true);
}

#if VERSION >= 22800
int ncclAlltoAll(const void *send, void *recv, size_t count, int type, Comm *comm, Stream *stream) {
  COLLECTIVE(SUM, 0, .scatters = true, .gathers = true);
}

int ncclGather(const void *send, void *recv, size_t count, int type, int root, Comm *comm, Stream *stream) {
  COLLECTIVE(SUM, root, .gathers = true, .toRoot = true);
}

int ncclScatter(const void *send, void *recv, size_t count, int type, int root, Comm *comm, Stream *stream) {
  COLLECTIVE(SUM, root, .scatters = true, .fromRoot = true);
}
#endif

int ncclSend(const void *send, size_t count, int type, int peer, Comm *comm, Stream *stream) {
  ENTER_COMM(comm, "count=%zu type=%d peer=%d", count, type, peer);
  Transfer t = {CALL(Transfer, runSend, comm, .stream = stream, .onlySends = true), .send = send, .count = count,
                .type = type, .peer = peer};
  return enqueue(&t, 1, 0);
}

int ncclRecv(void *recv, size_t count, int type, int peer, Comm *comm, Stream *stream) {
  ENTER_COMM(comm, "count=%zu type=%d peer=%d", count, type, peer);
  Transfer t = {CALL(Transfer, runRecv, comm, .stream = stream), .recv = recv, .count = count, .type = type,
                .peer = peer};
  return enqueue(&t, 0, 1);
}

int ncclRedOpCreatePreMulSum(int *op, void *factor, int type, int isOnHost, Comm *comm) {
  ENTER_COMM(comm, "type=%d host=%d", type, isOnHost);
  Scalar scalar = {.inUse = true};
  if (isOnHost) {
    memcpy(&scalar.value, factor, elementBytes(type));
  } else {
    TRY(checkBuffer(comm, factor, elementBytes(type)));
    scalar.onDevice = factor;
  }
  for (int index = 0; index < MAX_OPERATORS; index++) {
    if (comm->scalars[index].inUse) continue;
    comm->scalars[index] = scalar;
    *op = PRE_MUL_SUM + index;
    return 0;
  }
  return misuse(INTERNAL_ERROR, "too many operators were never destroyed");
}

// An operator may be destroyed while the call that used it is in progress.
int ncclRedOpDestroy(int op, Comm *comm) {
  TRY(checkHandle(__func__, comm, "communicator"));
  ENTER_NCCL(comm->object.gpu, comm->rank, " ");
  if (!scalarOf(comm, op)) return misuse(INVALID_ARGUMENT, "there is no such operator");
  scalarOf(comm, op)->inUse = false;
  return 0;
}
