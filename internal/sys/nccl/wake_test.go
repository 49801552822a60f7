package nccl

import (
	"fmt"
	"os"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// listenAbstract binds a datagram socket as NCCL does: with a zero for the first letter, and the greatest length.
func listenAbstract(t *testing.T, name string) int {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { unix.Close(fd) })

	address := struct {
		family uint16
		path   [108]byte
	}{family: unix.AF_UNIX}
	copy(address.path[1:], fmt.Sprintf("%s-%x", name, os.Getpid())[1:])
	_, _, errno := unix.Syscall(unix.SYS_BIND, uintptr(fd), uintptr(unsafe.Pointer(&address)), unsafe.Sizeof(address))
	if errno != 0 {
		t.Fatal(errno)
	}
	return fd
}

func hasMessage(fd int) bool {
	n, _ := unix.Read(fd, make([]byte, 8))
	return n > 0
}

func TestOnlyNCCLsSocketsAreWoken(t *testing.T) {
	first := listenAbstract(t, "/tmp/nccl-socket-0")
	second := listenAbstract(t, "/tmp/nccl-socket-1")
	other := listenAbstract(t, "/tmp/another-socket")

	WakeStoppedThreads(stopsThreadsInFinalize - 1)
	if hasMessage(first) {
		t.Error("a release whose threads may not have been stopped was sent a message")
	}
	WakeStoppedThreads(stopsThreadsInFinalize)
	if !hasMessage(first) || !hasMessage(second) {
		t.Error("a socket of NCCL's got no message")
	}
	if hasMessage(other) {
		t.Error("a socket that is not NCCL's got a message")
	}
}
