package tcp

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"sync"
	"syscall"
	"testing"
	"time"
)

// cluster stands for hosts named h0, h1 and so on. Every port of theirs is really one of loopback.
type cluster struct {
	t       *testing.T
	secret  string
	timeout time.Duration
	// perHost is the number of ranks that each host starts.
	perHost []int

	mutex sync.Mutex
	// ports maps an address in the cluster to the real one.
	ports map[string]string
	// dialled counts the attempts to connect to each host.
	dialled map[string]int
	// conns are the dialling ends of the connections to each host.
	conns map[string][]net.Conn
	// cut holds the hosts whose traffic with the others is dropped in silence.
	cut map[string]bool
}

func newCluster(t *testing.T, timeout time.Duration, perHost ...int) *cluster {
	return &cluster{
		t: t, secret: rand.Text(), timeout: timeout, perHost: perHost,
		ports: map[string]string{}, dialled: map[string]int{}, conns: map[string][]net.Conn{}, cut: map[string]bool{},
	}
}

func hostName(host int) string { return fmt.Sprintf("h%d", host) }

// configs describes the ranks of some hosts.
func (c *cluster) configs(hosts ...int) (configs []Config) {
	var names []string
	for host := range c.perHost {
		names = append(names, hostName(host))
	}
	for _, host := range hosts {
		n := c.perHost[host]
		for local := range n {
			configs = append(configs, Config{
				Rank: host*n + local, Size: len(names) * n, PerHost: n, Hosts: names, Coordinator: names[0],
				Secret: c.secret, JoinTimeout: c.timeout, Partial: true,
				Introduction: fmt.Appendf(nil, "%q", names[host]),
				network:      clusterHost{cluster: c, name: names[host]},
			})
		}
	}
	return configs
}

// start joins in the background, and gives a function that waits for the outcome.
func (c *cluster) start(configs []Config) func() ([]*Transport, []error) {
	var ranks []*Transport
	var errs []error
	var joining sync.WaitGroup
	joining.Go(func() { ranks, errs = tryJoining(c.t, configs) })
	c.t.Cleanup(joining.Wait)
	return func() ([]*Transport, []error) {
		joining.Wait()
		return ranks, errs
	}
}

// awaitConnections returns once a host has had so many, and the processes behind them have had time to register.
func (c *cluster) awaitConnections(host, count int) {
	for attempt := 0; attempt < 100 && pause(c.t.Context(), attempt); attempt++ {
		c.mutex.Lock()
		made := len(c.conns[hostName(host)])
		c.mutex.Unlock()
		if made >= count {
			time.Sleep(c.timeout / 8)
			return
		}
	}
	c.t.Fatalf("host %d did not get %d connections", host, count)
}

// cutOff drops a host's traffic from now on.
func (c *cluster) cutOff(host int) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.cut[hostName(host)] = true
}

// kill is cutOff, but the host's members see their connections break.
func (c *cluster) kill(host int) {
	c.cutOff(host)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, conn := range c.conns[hostName(host)] {
		_ = conn.Close()
	}
}

func (c *cluster) separates(from, to string) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return from != to && (c.cut[from] || c.cut[to])
}

// clusterHost implements network.
type clusterHost struct {
	*cluster
	name string
}

func (h clusterHost) listen(address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err == nil {
		h.mutex.Lock()
		defer h.mutex.Unlock()
		h.ports[h.name+address] = listener.Addr().String()
	}
	return listener, err
}

func (h clusterHost) dial(ctx context.Context, address string) (net.Conn, error) {
	to, _, _ := net.SplitHostPort(address)
	h.mutex.Lock()
	h.dialled[to]++
	onLoopback, open := h.ports[address]
	h.mutex.Unlock()
	if h.separates(h.name, to) {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	if !open {
		return nil, syscall.ECONNREFUSED
	}
	conn, err := hostNetwork{}.dial(ctx, onLoopback)
	if err != nil {
		return nil, err
	}
	h.t.Cleanup(func() { _ = conn.Close() })
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.conns[to] = append(h.conns[to], conn)
	return cuttableConn{Conn: conn, isCut: func() bool { return h.separates(h.name, to) }}, nil
}

// cuttableConn passes nothing in either direction once it is cut, not even that it has been closed.
type cuttableConn struct {
	net.Conn
	isCut func() bool
}

func (c cuttableConn) Read(data []byte) (int, error) {
	for {
		if n, err := c.Conn.Read(data); !c.isCut() || err != nil {
			return n, err
		}
	}
}

func (c cuttableConn) Write(data []byte) (int, error) {
	if c.isCut() {
		return len(data), nil
	}
	return c.Conn.Write(data)
}

func (c cuttableConn) Close() error {
	if c.isCut() {
		return c.SetReadDeadline(time.Unix(0, 1))
	}
	return c.Conn.Close()
}
