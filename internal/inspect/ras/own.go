package ras

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ncclrun/ncclrun/internal/model/human"
)

// OwnJob describes what RAS knows of the job that this process is part of, or gives "" if RAS does not say before ctx
// ends. The setting is the value of NCCL_RAS_ADDR.
//
// Other jobs may listen at the same address, so only the RAS thread of this very process is asked.
func OwnJob(ctx context.Context, setting string) string {
	address, err := Address(setting)
	if err != nil {
		return ""
	}
	listener, found := ownListener(address)
	if !found {
		return ""
	}

	client := Client{Address: listener.String(), Timeout: time.Second, Text: true, onlyOwnProcess: true}
	look, err := client.Look(ctx)
	if err != nil {
		return ""
	}
	return summarize(look)
}

// summarize gives the first few problems of a look as one sentence.
func summarize(look *Look) string {
	const maxRemarks = 4

	var remarks []string
	for _, problem := range look.Problems {
		// Silent processes are reported for the job, and again for each of their communicators.
		isRepeated := problem.Kind == kindIncomplete && problem.Communicator == ""
		if !isRepeated {
			remarks = append(remarks, describe(problem))
		}
	}

	if len(remarks) == 0 {
		return fmt.Sprintf("NCCL's RAS reaches every process that it knows (%d), and sees no rank behind",
			look.Processes)
	}
	if more := len(remarks) - maxRemarks; more > 0 {
		remarks = append(remarks[:maxRemarks], "and "+human.Count(more, "more remark"))
	}
	return "NCCL's RAS says: " + strings.Join(remarks, "; ")
}

// ownListener finds the socket on which this process listens at the port of an address.
func ownListener(address string) (netip.AddrPort, bool) {
	_, port, _ := net.SplitHostPort(address)
	for _, fd := range openDescriptors() {
		local := socketEnd(unix.Getsockname, fd)
		listening, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_ACCEPTCONN)
		if listening != 0 && strconv.Itoa(int(local.Port())) == port {
			return local, true
		}
	}
	return netip.AddrPort{}, false
}

// acceptedHere reports whether this process also holds the other end of conn.
func acceptedHere(conn net.Conn) bool {
	client := plainAddress(conn.LocalAddr())
	server := plainAddress(conn.RemoteAddr())
	return slices.ContainsFunc(openDescriptors(), func(fd int) bool {
		return socketEnd(unix.Getpeername, fd) == client && socketEnd(unix.Getsockname, fd) == server
	})
}

func openDescriptors() []int {
	entries, _ := os.ReadDir("/proc/self/fd")

	var descriptors []int
	for _, entry := range entries {
		if fd, err := strconv.Atoi(entry.Name()); err == nil {
			descriptors = append(descriptors, fd)
		}
	}
	return descriptors
}

// socketEnd gives the address that getName reads from a descriptor, or the zero value if it is no IP socket.
func socketEnd(getName func(fd int) (unix.Sockaddr, error), fd int) netip.AddrPort {
	name, _ := getName(fd)
	switch address := name.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(address.Addr), uint16(address.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(address.Addr).Unmap(), uint16(address.Port))
	}
	return netip.AddrPort{}
}

// plainAddress puts a TCP address in the form that socketEnd gives: with no zone, and IPv4 not mapped to IPv6.
func plainAddress(address net.Addr) netip.AddrPort {
	end := address.(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(end.Addr().Unmap().WithZone(""), end.Port())
}
