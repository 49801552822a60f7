// Groups, and the state of a communicator whose call is in progress.
#include "comm.h"

// A call on a non-blocking communicator is in progress for at least this many polls, however quickly it finishes.
enum { POLLS_IN_PROGRESS = 3 };

// As in NCCL, a group belongs to a thread.
static __thread int depth;
static __thread Work *calls;

size_t stackBytes(void) {
  pthread_attr_t attributes;
  size_t bytes;
  pthread_getattr_np(pthread_self(), &attributes);
  pthread_attr_getstacksize(&attributes, &bytes);
  pthread_attr_destroy(&attributes);
  return bytes;
}

bool isInProgress(const Comm *comm) {
  return comm->threads > 0 || comm->pollsLeft > 0 || hasEffect(comm->stall, STALL);
}

static void *runSetup(void *argument) {
  Call *call = argument;
  Comm *comm = call->comm;
  logLine("thread", comm->object.gpu, comm->rank, "stack=%zu", stackBytes());
  while (hasEffect(call->work.fault, STALL) && comm->object.alive) nap();
  if (comm->object.alive && !comm->error) call->work.run(&call->work);
  free(call);
  comm->threads--;
  return NULL;
}

static void start(const Call *call) {
  Comm *comm = call->comm;
  const Fault *fault = call->work.fault;
  if (hasEffect(fault, FAIL_LATER)) comm->error = warning(fault->code, "a fault fired after %s", fault->call);
  if (call->stream) {
    submit(call->stream, &call->work);
    return;
  }
  // The thread has the default attributes, as NCCL's own threads do.
  Work *copy = NULL;
  appendCopy(&copy, &call->work);
  comm->threads++;
  pthread_t thread;
  if (pthread_create(&thread, NULL, runSetup, copy) != 0) abort();
  pthread_detach(thread);
}

// finish gives the status that the end of a group has for one of its calls, which has been started.
static int finish(const Call *call, const Fault *groupFault) {
  Comm *comm = call->comm;
  if (!comm->blocking) {
    comm->stall = groupFault;
    comm->pollsLeft = POLLS_IN_PROGRESS;
    return IN_PROGRESS;
  }
  while (comm->threads > 0 || hasEffect(groupFault, STALL)) nap();
  return call->stream ? 0 : comm->error;
}

static int launchGroup(const Fault *groupFault) {
  for (Work *work = calls; work; work = work->next) {
    if (((Call *)work)->onlySends) start((Call *)work);
  }
  for (Work *work = calls; work; work = work->next) {
    if (!((Call *)work)->onlySends) start((Call *)work);
  }
  int status = 0;
  for (Work *work = calls; work; work = work->next) {
    int own = finish((Call *)work, groupFault);
    if (status == 0) status = own;
  }
  return status;
}

static void emptyGroup(void) {
  while (calls) {
    Work *first = calls;
    calls = first->next;
    free(first);
  }
}

int addToGroup(const Call *call) {
  appendCopy(&calls, &call->work);
  if (depth > 0) return 0;
  int status = launchGroup(NULL);
  emptyGroup();
  return status;
}

int ncclGroupStart(void) {
  ENTER_NCCL(NONE, NONE, " ");
  depth++;
  return 0;
}

// A group that a fault fails is closed all the same, and none of its calls runs.
int ncclGroupEnd(void) {
  logLine(__func__, NONE, NONE, " ");
  int status = enterNCCL(__func__, NONE, NONE);
  if (depth == 0) return misuse(INVALID_USAGE, "the thread has no open group");
  if (--depth > 0) return status;
  if (status == 0) status = launchGroup(laterFault);
  emptyGroup();
  return status;
}

int ncclCommGetAsyncError(Comm *comm, int *state) {
  TRY(checkHandle(__func__, comm, "communicator"));
  TRY(enterNCCL(__func__, comm->object.gpu, comm->rank));
  // The error is read last, since a thread sets it before it ends.
  bool inProgress = isInProgress(comm);
  if (comm->pollsLeft > 0) comm->pollsLeft--;
  *state = inProgress ? IN_PROGRESS : comm->error;
  return 0;
}
