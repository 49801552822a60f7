package start

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"
)

// The values of Options.Bootstrap.
const (
	Auto = "auto"
	MPI  = "mpi"
	TCP  = "tcp"
	None = "none"
)

// The limits on the size of a job over TCP.
const (
	maxProcesses = 1 << 20
	maxPerHost   = 1024
)

// Options are the user's choices. Each but the last two is a flag of the same name.
type Options struct {
	Bootstrap          string
	Hosts, Coordinator string
	// NodeRank is -1 if it was not given. Nodes and PerHost are then 0.
	NodeRank, Nodes, PerHost int
	TokenFile                string
	JoinTimeout              time.Duration

	// Token is the secret itself, for a Go program that has it.
	Token string
	// Version must be the same in every process.
	Version string
}

// DefaultOptions leaves everything to the launcher.
func DefaultOptions() Options {
	return Options{Bootstrap: Auto, NodeRank: -1, JoinTimeout: time.Minute}
}

// placesHosts reports whether the options say which host this is, or how many there are.
func (o Options) placesHosts() bool { return o.Hosts != "" || o.NodeRank >= 0 || o.Nodes > 0 }

// needsTCP reports whether some option has a meaning only over TCP.
func (o Options) needsTCP() bool { return o.placesHosts() || o.Coordinator != "" || o.PerHost > 0 }

func (o Options) check() error {
	switch {
	case o.NodeRank < -1 || o.Nodes < 0 || o.PerHost < 0:
		return errors.New("--node-rank, --nodes and --per-host cannot be negative")
	case o.PerHost > maxPerHost:
		return fmt.Errorf("--per-host is at most %d", maxPerHost)
	case o.JoinTimeout <= 0:
		return errors.New("--join-timeout must be above 0")
	case o.needsTCP() && (o.Bootstrap == MPI || o.Bootstrap == None):
		return fmt.Errorf("--hosts, --coordinator, --node-rank, --nodes and --per-host are for TCP: "+
			"leave out either them or --bootstrap %s", o.Bootstrap)
	case o.Hosts != "" && o.Nodes > 0:
		return errors.New("--hosts says how many hosts there are: leave out --nodes")
	}
	return nil
}

// splitCoordinator reads HOST, HOST:PORT or :PORT. What is left out is "" or 0.
func splitCoordinator(text string) (host string, port int, err error) {
	if _, err := netip.ParseAddr(text); err == nil || !strings.Contains(text, ":") {
		return text, 0, nil
	}
	host, portText, splitErr := net.SplitHostPort(text)
	number, portErr := strconv.ParseUint(portText, 10, 16)
	if splitErr != nil || portErr != nil || number == 0 {
		return "", 0, fmt.Errorf("--coordinator is %q: write HOST or HOST:PORT, with a port from 1 to 65535", text)
	}
	return host, int(number), nil
}
