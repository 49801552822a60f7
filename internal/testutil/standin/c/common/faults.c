// Fires the faults that the test injects. The test appends them to a file at any time; see fault.go.
#include <fcntl.h>
#include <fnmatch.h>
#include <signal.h>

#include "standin.h"

__thread const char *currentCall;
__thread const Fault *laterFault;

enum { MAX_FAULTS = 256, RECORD_BYTES = 128 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Fault faults[MAX_FAULTS];
static int faultCount;

// readNewFaults takes in what the test has appended since the last look. The caller holds the lock.
static void readNewFaults(void) {
  static int file = -1;
  static off_t offset;
  if (file < 0) file = openInFolder("faults", O_RDONLY);

  char record[RECORD_BYTES + 1] = "";
  for (; pread(file, record, RECORD_BYTES, offset) == RECORD_BYTES; offset += RECORD_BYTES) {
    if (strncmp(record, "clear ", 6) == 0) {
      for (int i = 0; i < faultCount; i++) faults[i].cleared = true;
      continue;
    }
    if (faultCount == MAX_FAULTS) abort();
    Fault *f = &faults[faultCount++];
    sscanf(record, "%63s %d %d %d %d %d", f->call, &f->gpu, &f->rank, &f->nth, &f->effect, &f->code);
  }
}

bool hasEffect(const Fault *fault, Effect effect) {
  if (!fault || fault->effect != (int)effect) return false;
  pthread_mutex_lock(&lock);
  readNewFaults();
  pthread_mutex_unlock(&lock);
  return !fault->cleared;
}

static const Fault *faultToFire(const char *call, int gpu, int rank) {
  const Fault *found = NULL;
  pthread_mutex_lock(&lock);
  readNewFaults();
  for (Fault *f = faults; f < faults + faultCount; f++) {
    if (f->cleared || fnmatch(f->call, call, 0) != 0) continue;
    if ((f->gpu != NONE && f->gpu != gpu) || (f->rank != NONE && f->rank != rank)) continue;
    f->matches++;
    if (!found && (f->nth == 0 || f->nth == f->matches)) found = f;
  }
  pthread_mutex_unlock(&lock);
  return found;
}

int enter(const char *call, int gpu, int rank) {
  currentCall = call;
  laterFault = NULL;
  const Fault *fault = faultToFire(call, gpu, rank);
  if (!fault) return 0;

  logLine("fault", gpu, rank, "call=%s", call);
  switch (fault->effect) {
  case FAIL:
    return fault->code;
  case HANG:
    while (hasEffect(fault, HANG)) nap();
    return 0;
  case CRASH:
    return raise(SIGSEGV);
  default:
    laterFault = fault;
    return 0;
  }
}
