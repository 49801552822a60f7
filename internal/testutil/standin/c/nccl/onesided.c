// Puts and signals.
#include "comm.h"

#if VERSION >= 22900
// A put is a message that starts with its Target. The peer writes it into the window when it waits for the signal.
// Two ranks have one queue of signals, whatever the index and context.
typedef struct {
  size_t window, offset;
} Target;

typedef struct {
  Call call;
  int peer;
  Target target;
  const void *data;
  size_t bytes;
} Signal;

static void sendSignal(Work *work) {
  const Signal *s = (Signal *)work;
  Target *message = malloc(sizeof(Target) + s->bytes);
  *message = s->target;
  if (s->bytes > 0) memcpy(message + 1, s->data, s->bytes);
  sendMessage(s->call.comm, SIGNALS, s->peer, message, sizeof(Target) + s->bytes);
  free(message);
}

static void awaitSignal(Comm *comm, int peer) {
  size_t bytes;
  Target *message = receiveMessage(comm, SIGNALS, peer, &bytes);
  if (message && bytes > sizeof(Target)) {
    char *start = comm->windows[message->window]->parts[comm->rank].start;
    memcpy(start + message->offset, message + 1, bytes - sizeof(Target));
  }
  free(message);
}

int ncclPutSignal(const void *data, size_t count, int type, int peer, Window *window, size_t offset, int index,
                  int context, unsigned flags, Comm *comm, Stream *stream) {
  ENTER_COMM(comm, "count=%zu peer=%d offset=%zu index=%d context=%d", count, peer, offset, index, context);
  size_t bytes = count * elementBytes(type);
  TRY(checkHandle(__func__, window, "window"));
  TRY(checkBuffer(comm, data, bytes));
  TRY(checkStream(comm, &stream));
  Signal put = {CALL(Signal, sendSignal, comm, .stream = stream, .onlySends = true), .peer = peer,
                .target = {window->index, offset}, .data = data, .bytes = bytes};
  return addToGroup(&put.call);
}

int ncclSignal(int peer, int index, int context, unsigned flags, Comm *comm, Stream *stream) {
  ENTER_COMM(comm, "peer=%d index=%d context=%d", peer, index, context);
  TRY(checkStream(comm, &stream));
  Signal signal = {CALL(Signal, sendSignal, comm, .stream = stream, .onlySends = true), .peer = peer};
  return addToGroup(&signal.call);
}

typedef struct {
  int count, peer, index, context;
} SignalWait;

typedef struct {
  Call call;
  int counts[MAX_RANKS];
} Wait;

static void awaitSignals(Work *work) {
  const Wait *wait = (Wait *)work;
  for (int peer = 0; peer < MAX_RANKS; peer++) {
    for (int i = 0; i < wait->counts[peer]; i++) awaitSignal(wait->call.comm, peer);
  }
}

int ncclWaitSignal(int count, const SignalWait *waits, Comm *comm, Stream *stream) {
  ENTER_COMM(comm, "peers=%d", count);
  TRY(checkStream(comm, &stream));
  Wait wait = {CALL(Wait, awaitSignals, comm, .stream = stream)};
  for (int i = 0; i < count; i++) wait.counts[waits[i].peer] += waits[i].count;
  return addToGroup(&wait.call);
}
#endif
