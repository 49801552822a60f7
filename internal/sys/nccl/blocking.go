package nccl

/*
#include <errno.h>
#include <stdlib.h>

// blockingVariable parses NCCL_COMM_BLOCKING as NCCL does, and gives -1 if it is unset, out of range or not a number.
// NCCL 2.30 takes a word for 0. That shows when its init answers "in progress", so it is not needed here.
// It reads C's environment, because NCCL copies its configuration files there, where Go does not see them.
static int blockingVariable(void) {
  const char *text = getenv("NCCL_COMM_BLOCKING");
  if (!text || !*text) return -1;
  errno = 0;
  char *end;
  long long value = strtoll(text, &end, 0);
  return errno || end == text ? -1 : (int)value;
}
*/
import "C"

// NonBlocking reports whether a communicator is non-blocking, given whether its Config asked for that.
// NCCL_COMM_BLOCKING overrides the Config if it is 0 or 1.
//
// Call it only after a Comm.Init has succeeded. By then NCCL has read its configuration files, and has fixed the
// variable's value for the life of the process.
func (l *Library) NonBlocking(asked bool) bool {
	l.readBlocking.Do(func() { l.blockingVariable = int(C.blockingVariable()) })
	switch l.blockingVariable {
	case 0:
		return true
	case 1:
		return false
	}
	return asked
}
