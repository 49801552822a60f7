package ras

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ncclrun/ncclrun/internal/model/human"
)

// OwnJob words what RAS knows of the job that this process is part of, or gives "" if it does not say before ctx ends.
// Other jobs may listen at the same address, so only the RAS thread of this very process is asked.
// setting is the value of NCCL_RAS_ADDR.
func OwnJob(ctx context.Context, setting string) string {
	address, err := Address(setting)
	if err != nil {
		return ""
	}
	listener, found := ownListener(address)
	if !found {
		return ""
	}
	client := Client{Address: listener.String(), Timeout: time.Second, Text: true, onlyOwn: true}
	look, err := client.Look(ctx)
	if err != nil {
		return ""
	}
	var remarks []string
	for _, problem := range look.Problems {
		if problem.Communicator != "" || problem.Kind != incomplete { // which the communicator's entry repeats
			remarks = append(remarks, describe(problem))
		}
	}
	const most = 4
	switch {
	case len(remarks) == 0:
		return fmt.Sprintf("NCCL's RAS reaches every process that it knows (%d), and sees no rank behind", look.Processes)
	case len(remarks) > most:
		remarks = append(remarks[:most], "and "+human.Count(len(remarks)-most, "more remark"))
	}
	return "NCCL's RAS says: " + strings.Join(remarks, "; ")
}

func ownListener(address string) (found netip.AddrPort, ok bool) {
	_, port, _ := net.SplitHostPort(address)
	ok = anyDescriptor(func(fd int) bool {
		found = addressOf(unix.Getsockname(fd))
		listening, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_ACCEPTCONN)
		return listening != 0 && strconv.Itoa(int(found.Port())) == port
	})
	return found, ok
}

// acceptedHere reports whether this process holds the other end of conn.
func acceptedHere(conn net.Conn) bool {
	same := func(a netip.AddrPort, b net.Addr) bool {
		end := b.(*net.TCPAddr).AddrPort()
		return a == netip.AddrPortFrom(end.Addr().Unmap().WithZone(""), end.Port())
	}
	return anyDescriptor(func(fd int) bool {
		return same(addressOf(unix.Getpeername(fd)), conn.LocalAddr()) && same(addressOf(unix.Getsockname(fd)), conn.RemoteAddr())
	})
}

func anyDescriptor(fits func(fd int) bool) bool {
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fits(fd) {
			return true
		}
	}
	return false
}

func addressOf(address unix.Sockaddr, _ error) netip.AddrPort {
	switch a := address.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(a.Addr).Unmap(), uint16(a.Port))
	}
	return netip.AddrPort{}
}
