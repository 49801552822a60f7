package ras

import (
	"cmp"
	"net"
	"strconv"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/exit"
)

// Where RAS listens unless NCCL_RAS_ADDR says otherwise.
const (
	defaultHost = "localhost"
	defaultPort = "28028"
)

// Address completes a host, a port, both or neither to the host and port where RAS listens.
func Address(given string) (string, error) {
	given = strings.TrimSpace(given)
	host, port := splitAddress(given)

	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 || strings.ContainsAny(host, "/ \"'") {
		return "", exit.Errorf(exit.Usage, "%q is no address of RAS: give HOST, PORT or HOST:PORT, such as %s:%s",
			given, defaultHost, defaultPort)
	}
	return net.JoinHostPort(cmp.Or(host, defaultHost), port), nil
}

// splitAddress takes a lone number for a port, and anything else that has no port for a host.
func splitAddress(given string) (host, port string) {
	if host, port, err := net.SplitHostPort(given); err == nil {
		return host, port
	}

	alone := strings.Trim(given, "[]")
	isNumber := alone != "" && strings.Trim(alone, "0123456789") == ""
	if isNumber {
		return "", alone
	}
	return alone, defaultPort
}
