// Carries data between ranks. A message is a file, so ranks in one process and in several are alike.
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "comm.h"

enum { PATH_BYTES = 4096 };

static void messagePath(char *path, const Comm *comm, Channel channel, int from, int to, unsigned number) {
  snprintf(path, PATH_BYTES, "%s/messages/%" PRIx64 ".%d.%d.%d.%u", machine.folder, comm->id, channel, from, to,
           number);
}

void sendMessage(Comm *comm, Channel channel, int peer, const void *data, size_t bytes) {
  char path[PATH_BYTES], draft[PATH_BYTES + 8];
  messagePath(path, comm, channel, comm->rank, peer, comm->sent[channel][peer]++);
  snprintf(draft, sizeof draft, "%s.draft", path);

  int file = open(draft, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  if (file < 0 || write(file, data, bytes) != (ssize_t)bytes || close(file) != 0 || rename(draft, path) != 0) {
    comm->error = warning(SYSTEM_ERROR, "cannot write %s: %m", draft);
  }
}

static bool isAborted(const Comm *comm) {
  return comm->object.aborted || (comm->parent && !comm->parent->object.alive);
}

void *receiveMessage(Comm *comm, Channel channel, int peer, size_t *bytes) {
  char path[PATH_BYTES];
  messagePath(path, comm, channel, peer, comm->rank, comm->received[channel][peer]++);
  int file;
  while ((file = open(path, O_RDONLY | O_CLOEXEC)) < 0) {
    if (isAborted(comm)) return NULL;
    nap();
  }

  struct stat status;
  fstat(file, &status);
  *bytes = status.st_size;
  void *data = malloc(*bytes + 1);
  if (read(file, data, *bytes) != status.st_size) abort();
  close(file);
  unlink(path);
  return data;
}

bool receiveInto(Comm *comm, Channel channel, int peer, void *data, size_t bytes) {
  size_t got;
  void *message = receiveMessage(comm, channel, peer, &got);
  if (!message) return false;
  if (got == bytes) {
    memcpy(data, message, bytes);
  } else {
    comm->error = warning(INVALID_USAGE, "rank %d sent %zu bytes where %zu were expected", peer, got, bytes);
  }
  free(message);
  return got == bytes;
}

bool exchangeSetup(Comm *comm, const void *mine, void *all, size_t bytes) {
  for (int peer = 0; peer < comm->size; peer++) sendMessage(comm, SETUP, peer, mine, bytes);
  for (int peer = 0; peer < comm->size; peer++) {
    if (!receiveInto(comm, SETUP, peer, (char *)all + peer * bytes, bytes)) return false;
  }
  return true;
}
