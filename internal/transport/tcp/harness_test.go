package tcp

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/exit"
)

// configsOf describes a new job on loopback.
func configsOf(size int) []Config {
	secret := rand.Text()
	configs := make([]Config, size)
	for rank := range configs {
		configs[rank] = Config{
			Rank: rank, Size: size, Coordinator: "127.0.0.1", Secret: secret, JoinTimeout: time.Minute,
			Introduction: fmt.Appendf(nil, `{"Name":"gpu%04d","BootID":"%036d"}`, rank, rank),
		}
	}
	return configs
}

// tryJoining joins with every config at once. Those that succeed are closed when the test ends.
func tryJoining(t testing.TB, configs []Config) ([]*Transport, []error) {
	ranks, errs := make([]*Transport, len(configs)), make([]error, len(configs))
	var joins sync.WaitGroup
	for i, config := range configs {
		joins.Go(func() { ranks[i], errs[i] = Join(context.Background(), config) })
	}
	joins.Wait()
	t.Cleanup(func() { closeAll(ranks) })
	return ranks, errs
}

func closeAll(ranks []*Transport) {
	for _, rank := range ranks {
		if rank != nil {
			_ = rank.Close()
		}
	}
}

func joinAll(t testing.TB, configs []Config) []*Transport {
	t.Helper()
	ranks, errs := tryJoining(t, configs)
	for i, err := range errs {
		if err != nil {
			t.Fatalf("rank %d could not join: %v", configs[i].Rank, err)
		}
	}
	return ranks
}

func wantError(t *testing.T, err error, code exit.Code, text string) {
	t.Helper()
	if err == nil || exit.CodeOf(err) != code || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v with code %d, want code %d and %q", err, exit.CodeOf(err), code, text)
	}
}

// portsOf gives the ports on which a job's coordinator may listen.
func portsOf(t *testing.T, config Config) []int {
	key, err := deriveKey(config)
	if err != nil {
		t.Fatal(err)
	}
	return key.ports
}

// occupy listens on a port of loopback, and never answers.
func occupy(t *testing.T, port int) net.Listener {
	listener, err := listen(Config{Coordinator: "127.0.0.1"}, port)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// dialWhenOpen connects to a port of loopback, as soon as something listens there.
func dialWhenOpen(t *testing.T, port int) net.Conn {
	for attempt := 0; attempt < 100 && pause(t.Context(), attempt); attempt++ {
		if conn, err := net.Dial("tcp", coordinatorAt(Config{Coordinator: "127.0.0.1"}, 0, port)); err == nil {
			t.Cleanup(func() { _ = conn.Close() })
			return conn
		}
	}
	t.Fatalf("nothing came to listen on port %d", port)
	return nil
}
