package tcp

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/transport/tcp/wire"
)

func withTimeout(configs []Config, timeout time.Duration) []Config {
	for i := range configs {
		configs[i].JoinTimeout = timeout
	}
	return configs
}

func TestTheAbsentAreNamed(t *testing.T) {
	t.Parallel()
	configs := withTimeout(configsOf(6), 8*time.Second)
	configs[1].JoinTimeout = 2 * time.Second // Once a rank has found the coordinator, that one's wait counts.
	configs[0].Hosts = []string{"a", "b", "c"}
	for i := range configs {
		configs[i].PerHost = 2
	}
	_, errs := tryJoining(t, slices.Delete(configs, 2, 4))
	for _, err := range errs {
		wantError(t, err, exit.Timeout, "ranks 2-3 on b did not join within 8s")
	}
	failure, _ := errors.AsType[*JoinError](errs[0])
	if !slices.Equal(failure.AbsentHosts, []string{"b"}) || !slices.Equal(failure.AbsentRanks, []int{2, 3}) {
		t.Errorf("the absent are %v and %v, want b and ranks 2 and 3", failure.AbsentHosts, failure.AbsentRanks)
	}
}

func TestWithHalfAbsentNoneIsBlamed(t *testing.T) {
	t.Parallel()
	_, errs := tryJoining(t, withTimeout(configsOf(2), 100*time.Millisecond)[:1])
	wantError(t, errs[0], exit.Timeout, "rank 1 did not join within 100ms: with half or more absent")
	if failure, _ := errors.AsType[*JoinError](errs[0]); failure.AbsentRanks != nil {
		t.Errorf("ranks %v are blamed", failure.AbsentRanks)
	}
}

func TestAnAbsentCoordinatorIsNamed(t *testing.T) {
	t.Parallel()
	_, errs := tryJoining(t, withTimeout(configsOf(2), 2*time.Second)[1:])
	wantError(t, errs[0], exit.Timeout, "rank 0 did not answer at 127.0.0.1:")
	wantError(t, errs[0], exit.Timeout, "nothing listens there")
}

func TestARankThatDoesNotFitEndsTheJoinForAll(t *testing.T) {
	t.Parallel()
	for says, spoil := range map[string]func(*Config){
		`has version "v2" of ncclrun`: func(c *Config) { c.Version = "v2" },
		"starts 7 ranks":              func(c *Config) { c.PerHost = 7 },
		"joins as rank 2 of 5":        func(c *Config) { c.Size = 5 },
		"both claim rank 1":           func(c *Config) { c.Rank = 1 },
	} {
		t.Run(says, func(t *testing.T) {
			t.Parallel()
			configs := configsOf(3)
			spoil(&configs[2])
			_, errs := tryJoining(t, configs)
			for _, err := range errs {
				wantError(t, err, exit.Usage, says)
			}
		})
	}
}

// startCoordinator starts rank 0 in the background, and gives a function that waits for its outcome.
func startCoordinator(t *testing.T, config Config) func() error {
	outcome := make(chan error, 1)
	go func() {
		rank, err := Join(t.Context(), config)
		closeAll([]*Transport{rank})
		outcome <- err
	}()
	return func() error { return <-outcome }
}

func TestAnotherSecretOrIdentityIsRefusedAndHarmsNothing(t *testing.T) {
	t.Parallel()
	configs := configsOf(2)
	port := portsOf(t, configs[0])[0]
	outcome := startCoordinator(t, configs[0])
	dialWhenOpen(t, port)

	strangers := withTimeout([]Config{configs[1], configs[1]}, 2*time.Second)
	strangers[0].Secret += "x"
	strangers[1].Identity = "another job"
	strangers[0].Port, strangers[1].Port = port, port
	_, errs := tryJoining(t, strangers)
	for _, err := range errs {
		wantError(t, err, exit.Timeout, "has another secret, or belongs to another job")
	}

	joinAll(t, configs[1:])
	if err := outcome(); err != nil {
		t.Errorf("rank 0: %v", err)
	}
}

// A client that accepts the coordinator's certificate must still show its own.
func TestAClientWithoutTheKeyIsRefused(t *testing.T) {
	t.Parallel()
	config := configsOf(2)[0]
	key, _ := deriveKey(config)
	other, _ := deriveKey(configsOf(2)[0])
	startCoordinator(t, config)
	dialWhenOpen(t, key.ports[0])

	for name, keep := range map[string]int{"no certificate": 0, "another job's certificate": 1} {
		stranger := jobKey{tls: key.tls.Clone()}
		stranger.tls.Certificates = other.tls.Certificates[:keep]
		if _, err := ping(t.Context(), config, stranger, coordinatorAt(config, 0, key.ports[0])); err == nil {
			t.Errorf("a client with %s was served", name)
		}
	}
	if !belongsToJob(t.Context(), config, key, key.ports[0]) {
		t.Error("a client with the key was not served")
	}
}

func TestSilentAndGarbledConnectionsAreDroppedAndHoldNothingUp(t *testing.T) {
	t.Parallel()
	configs := configsOf(2)
	port := portsOf(t, configs[0])[0]
	outcome := startCoordinator(t, configs[0])

	if _, err := dialWhenOpen(t, port).Write([]byte("GET / HTTP/1.1\r\n\r\n")); err != nil {
		t.Fatal(err)
	}
	const excess = 20
	dropped := make(chan struct{}, 2+spareHandshakes+excess)
	for range cap(dropped) {
		conn := dialWhenOpen(t, port)
		go func() {
			_, _ = io.Copy(io.Discard, conn)
			dropped <- struct{}{}
		}()
	}
	for range excess {
		<-dropped
	}
	if len(dropped) > spareHandshakes/2 {
		t.Error("the connections were dropped all together by their time limit, not for their number")
	}

	joinAll(t, configs[1:])
	if err := outcome(); err != nil {
		t.Errorf("rank 0: %v", err)
	}
}

func TestATakenPortIsPassedOver(t *testing.T) {
	t.Parallel()
	configs := configsOf(3)
	occupy(t, portsOf(t, configs[0])[0])
	joinAll(t, withTimeout(configs, 16*time.Second))
}

func TestAGivenPortIsAwaited(t *testing.T) {
	t.Parallel()
	configs := configsOf(2)
	holder := occupy(t, 0)
	for i := range configs {
		configs[i].Port = int(addressOf(holder.Addr()).Port())
	}
	_, errs := tryJoining(t, withTimeout(slices.Clone(configs[:1]), 100*time.Millisecond))
	wantError(t, errs[0], exit.Internal, "stayed in use")

	time.AfterFunc(100*time.Millisecond, func() { _ = holder.Close() })
	joinAll(t, configs)
}

func TestASecondCoordinatorWithTheSameSecretIsRefused(t *testing.T) {
	t.Parallel()
	config := configsOf(2)[0]
	startCoordinator(t, config)
	dialWhenOpen(t, portsOf(t, config)[0])
	_, err := Join(t.Context(), config)
	wantError(t, err, exit.Usage, "another rank 0 with the same secret")
}

func TestARankThatLeftWhileJoiningCanComeAgain(t *testing.T) {
	t.Parallel()
	configs := configsOf(3)
	outcome := startCoordinator(t, configs[0])
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if _, err := Join(ctx, configs[1]); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("the first attempt gave %v, want the context's error", err)
	}
	time.Sleep(3 * time.Second) // As in a real restart, the coordinator has time to see the first connection close.

	joinAll(t, configs[1:])
	if err := outcome(); err != nil {
		t.Errorf("rank 0: %v", err)
	}
}

func TestALoopbackAddressMeansTheCoordinatorsHost(t *testing.T) {
	a := addresses{coordinator: netip.MustParseAddr("192.0.2.1")}
	var all []netip.AddrPort
	var want []string
	// The last makes the table change its form.
	for _, rank := range []struct{ seen, reached string }{
		{"127.0.1.1:5", "192.0.2.1:5"},
		{"192.0.2.9:6", "192.0.2.9:6"},
		{"[::ffff:192.0.2.8]:7", "192.0.2.8:7"},
		{"[2001:db8::1]:8", "[2001:db8::1]:8"},
	} {
		all = append(all, netip.MustParseAddrPort(rank.seen))
		want = append(want, rank.reached)
		a.table, a.ranks = addressTable(all), len(all)
		for i, seen := range all {
			if got := a.of(i).String(); got != want[i] || !a.valid() {
				t.Errorf("among %d ranks, one seen at %s is reached at %s, want %s", len(all), seen, got, want[i])
			}
		}
	}
}

func TestAJobOnLoopbackListensNowhereElse(t *testing.T) {
	for _, coordinator := range []string{"localhost", "127.0.0.2"} {
		listener, err := listen(Config{Coordinator: coordinator}, 0)
		if err != nil {
			t.Fatal(err)
		}
		if ip := listener.Addr().(*net.TCPAddr).IP; !ip.IsLoopback() {
			t.Errorf("with the coordinator at %s, a rank listens on %s", coordinator, ip)
		}
		_ = listener.Close()
	}
}

func TestACallFromAnEarlierJobIsRefused(t *testing.T) {
	t.Parallel()
	rank := joinAll(t, configsOf(2))[0]
	service := rankService{t: rank}
	_, deliverErr := service.Deliver(t.Context(), &wire.Delivery{Job: rank.job + 1})
	_, abortErr := service.Abort(t.Context(), &wire.AbortRequest{Job: rank.job + 1})
	if !errors.Is(deliverErr, errOtherJob) || !errors.Is(abortErr, errOtherJob) {
		t.Errorf("a delivery gave %v and an abort %v, want both refused", deliverErr, abortErr)
	}
}
