package nccl

/*
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

// wakeIfService sends a byte to fd's own address, if fd is the socket of one of NCCL's service threads. Its name starts
// with a slash, or with a zero if it is abstract. An abstract one has the greatest length, which Go cannot send to.
static void wakeIfService(int sender, int fd) {
  static const char name[] = "tmp/nccl-socket-";
  struct sockaddr_un address = {0};
  socklen_t length = sizeof address;
  if (getsockname(fd, (struct sockaddr *)&address, &length) != 0 || address.sun_family != AF_UNIX) return;
  if (strncmp(address.sun_path + 1, name, strlen(name)) != 0) return;
  sendto(sender, "", 1, MSG_DONTWAIT, (struct sockaddr *)&address, length);
}
*/
import "C"

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// From this release on, ncclCommFinalize has told a communicator's threads to stop by the time that it is done.
const stopsThreadsInFinalize Version = 22300

// WakeStoppedThreads spares ncclCommDestroy most of its time. That call waits for a thread which sleeps on a socket,
// and sees that it should stop only when a message comes or half a second has passed. So this sends one byte to each
// such socket of this process. The thread then ends without reading it.
//
// Every communicator of the process should have been finalized. A thread that is still in use logs a warning of the
// byte and goes on. If a byte cannot be sent, ncclCommDestroy only takes its usual time.
func WakeStoppedThreads(loaded Version) {
	if loaded < stopsThreadsInFinalize {
		return
	}
	sender, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(sender)

	descriptors, _ := os.ReadDir("/proc/self/fd")
	for _, descriptor := range descriptors {
		fd, _ := strconv.Atoi(descriptor.Name())
		C.wakeIfService(C.int(sender), C.int(fd))
	}
}
