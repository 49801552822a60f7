package start

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ncclrun/ncclrun/internal/model/human"
)

const (
	lookupsAtOnce = 32
	// lookupTimeout is for all the names of a list together.
	lookupTimeout = 15 * time.Second
)

// machine is what a process can learn of where it runs, apart from its own variables.
type machine struct {
	hostname string
	// parentEnvironment gives the NAME=value pairs that the parent process started with.
	parentEnvironment func() []string
	interfaces        func() ([]net.Addr, error)
	lookUp            func(ctx context.Context, network, host string) ([]netip.Addr, error)
}

func thisMachine() machine {
	hostname, _ := os.Hostname() // Without it, the host is found by its addresses.
	return machine{
		hostname:   hostname,
		interfaces: net.InterfaceAddrs,
		lookUp:     net.DefaultResolver.LookupNetIP,
		parentEnvironment: func() []string {
			// A parent that cannot be read is another user's or outside the container, and so is the launcher.
			pairs, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", os.Getppid()))
			return strings.Split(string(pairs), "\x00")
		},
	}
}

// parentShares reports whether the parent has the same values of these variables. The launcher's worker is then the
// parent, and its other workers may never call ncclrun.
func (m machine) parentShares(variables []string) bool {
	parent := m.parentEnvironment()
	return !slices.ContainsFunc(variables, func(name string) bool {
		value, set := os.LookupEnv(name)
		return set && !slices.Contains(parent, name+"="+value)
	})
}

// findAmong gives this host's index in a list: by its name, or else by the addresses of its interfaces.
func (m machine) findAmong(hosts []string) (int, error) {
	matches := indexesOf(hosts, func(host string) bool { return strings.EqualFold(host, m.hostname) })
	if len(matches) == 0 {
		matches = indexesOf(hosts, func(host string) bool {
			return strings.EqualFold(shortName(host), m.hostname) || strings.EqualFold(host, shortName(m.hostname))
		})
	}
	if len(matches) == 0 {
		matches = m.findByAddress(hosts)
	}

	switch len(matches) {
	case 0:
		return 0, fmt.Errorf("this host, %s, is not among %s, by name or by address: add it, or give --node-rank",
			m.hostname, human.List(hosts))
	case 1:
		return matches[0], nil
	}
	return 0, fmt.Errorf("%s and %s are both this host: list it once, or give --node-rank",
		hosts[matches[0]], hosts[matches[1]])
}

func (m machine) findByAddress(hosts []string) []int {
	own := map[netip.Addr]bool{}
	interfaces, _ := m.interfaces() // Without them, nothing matches.
	for _, address := range interfaces {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			own[prefix.Addr()] = true
		}
	}

	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	isOwn := make([]bool, len(hosts))
	var lookups errgroup.Group
	lookups.SetLimit(lookupsAtOnce)
	for i, host := range hosts {
		lookups.Go(func() error {
			addresses, _ := m.lookUp(ctx, "ip", host) // A name that does not resolve is not this host's.
			isOwn[i] = slices.ContainsFunc(addresses, func(a netip.Addr) bool { return own[a.Unmap()] })
			return nil
		})
	}
	_ = lookups.Wait()
	return indexesOf(isOwn, func(is bool) bool { return is })
}

func indexesOf[T any](items []T, matches func(T) bool) (indexes []int) {
	for i, item := range items {
		if matches(item) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func shortName(host string) string {
	name, _, _ := strings.Cut(host, ".")
	return name
}
