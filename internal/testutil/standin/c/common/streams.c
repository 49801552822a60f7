// Runs the work of each stream in order, on a thread that lasts while the stream has any.
#include "standin.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool isDropped(const Work *work) { return work->owner && work->owner->aborted; }

static bool isHeldUp(const Work *work) { return hasEffect(work->fault, STALL) || hasEffect(work->fault, FAIL_LATER); }

static void *drain(void *argument) {
  Stream *stream = argument;
  for (Work *work = stream->first; work;) {
    while (isHeldUp(work) && !isDropped(work)) nap();
    if (!isDropped(work)) work->run(work);

    pthread_mutex_lock(&lock);
    stream->first = work->next;
    free(work);
    work = stream->first;
    pthread_mutex_unlock(&lock);
  }
  return NULL;
}

void appendCopy(Work **list, const Work *work) {
  Work *copy = memcpy(malloc(work->size), work, work->size);
  copy->next = NULL;
  while (*list) list = &(*list)->next;
  *list = copy;
}

void submit(Stream *stream, const Work *work) {
  pthread_mutex_lock(&lock);
  bool needsThread = !stream->capture && !stream->first;
  appendCopy(stream->capture ? &stream->capture->first : &stream->first, work);
  pthread_mutex_unlock(&lock);

  if (needsThread) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, drain, stream) != 0) abort();
    pthread_detach(thread);
  }
}

bool isIdle(Stream *stream) {
  pthread_mutex_lock(&lock);
  bool idle = !stream->first;
  pthread_mutex_unlock(&lock);
  return idle;
}
