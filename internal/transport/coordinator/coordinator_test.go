package coordinator

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ncclrun/ncclrun/internal/transport/memory"
)

// silence is every test's limit. Time is simulated, so it costs nothing.
const silence = 4 * time.Second

// job runs processes as goroutines. Its coordinator has each live process do some rounds of work, and then dismisses
// all with its own rank, unless half are lost.
type job struct {
	size, rounds int
	// work is how long an order takes.
	work   time.Duration
	absent []int
	// meanwhile injects the faults.
	meanwhile func(*job)

	network *memory.Network
	kills   []context.CancelFunc

	mutex sync.Mutex
	// winners are the coordinators that finished their rounds, and losses is what the last of those knew.
	winners []int
	losses  []Loss
	// partings is what each process was dismissed with.
	partings map[int]string
}

func (j *job) run(t *testing.T) *job {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		j.network = memory.NewNetwork(j.size)
		j.partings = map[int]string{}
		var processes sync.WaitGroup
		for rank := range j.size {
			ctx, kill := context.WithTimeout(t.Context(), time.Hour)
			j.kills = append(j.kills, kill)
			if !slices.Contains(j.absent, rank) {
				processes.Go(func() { j.runProcess(ctx, t, rank) })
			}
		}
		if j.meanwhile != nil {
			processes.Go(func() { j.meanwhile(j) })
		}
		processes.Wait()
		time.Sleep(j.work + time.Second) // Every goroutine that sleeps must end before the simulation does.
	})
	return j
}

func (j *job) runProcess(ctx context.Context, t *testing.T, rank int) {
	parting, err := Run(ctx, Config{
		Transport: j.network.Transport(rank),
		Absent:    j.absent,
		Silence:   silence,
		Lead:      func(ctx context.Context, leader *Leader) { j.lead(ctx, t, rank, leader) },
		Serve: func(_ context.Context, _ int, order json.RawMessage) json.RawMessage {
			time.Sleep(j.work)
			return order
		},
		Beat: func(bool) {},
	})
	if err == context.DeadlineExceeded { //nolint:errorlint // Run gives the cause itself.
		t.Errorf("rank %d was never dismissed", rank)
	}
	j.mutex.Lock()
	defer j.mutex.Unlock()
	if err == nil {
		j.partings[rank] = string(parting)
	}
}

func (j *job) lead(ctx context.Context, t *testing.T, rank int, leader *Leader) {
	if leader.RollCall(ctx) != nil {
		return
	}
	for round := 0; ; round++ {
		orders := map[int]json.RawMessage{}
		for member, loss := range leader.Losses {
			if loss == NotLost {
				orders[member] = fmt.Append(nil, round*j.size+member)
			}
		}
		if 2*len(orders) <= j.size {
			leader.Dismiss(ctx, json.RawMessage(`"too few"`))
			return
		}
		if round == j.rounds {
			break
		}

		replies, err := leader.Call(ctx, orders, Groups{})
		if err != nil {
			return
		}
		for member, order := range orders {
			if leader.Losses[member] == NotLost && string(replies[member]) != string(order) {
				t.Errorf("rank %d replied %s to order %s", member, replies[member], order)
			}
		}
	}

	j.mutex.Lock()
	j.winners = append(j.winners, rank)
	j.losses = leader.Losses
	j.mutex.Unlock()
	leader.Dismiss(ctx, fmt.Append(nil, rank))
}

// kill ends a process, and closes its connections.
func (j *job) kill(rank int) {
	j.kills[rank]()
	_ = j.network.Transport(rank).Close()
}

// stop freezes a process, and tells no one.
func (j *job) stop(rank int) {
	j.network.CutOff(rank)
	j.kills[rank]()
}

// wantLost wants the lowest of the others to have coordinated to the end, known of exactly these losses, and
// dismissed the rest.
func (j *job) wantLost(t *testing.T, lost map[int]Loss) {
	t.Helper()
	first := 0
	for lost[first] != NotLost {
		first++
	}
	if !slices.Equal(j.winners, []int{first}) {
		t.Fatalf("with %v lost, ranks %v finished as coordinator, want %d alone", lost, j.winners, first)
	}
	for rank := range j.size {
		if j.losses[rank] != lost[rank] {
			t.Errorf("rank %d has loss %d, want %d", rank, j.losses[rank], lost[rank])
		}
		if lost[rank] == NotLost && j.partings[rank] != fmt.Sprint(first) {
			t.Errorf("rank %d was dismissed with %q, want %d", rank, j.partings[rank], first)
		}
	}
}

func TestWorkThatOutlastsTheSilenceLosesNoOne(t *testing.T) {
	for _, size := range []int{1, 5} {
		(&job{size: size, rounds: 2, work: 3 * silence}).run(t).wantLost(t, nil)
	}
}

func TestAnyMinorityMayBeLostAtAnyTime(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		j := &job{size: 3 + random.IntN(10), rounds: 6, work: time.Second}
		// The lowest ranks coordinate, so half of the jobs lose those.
		victims := random.Perm(j.size)
		if seed%2 == 0 {
			slices.Sort(victims)
		}
		victims = victims[:1+random.IntN((j.size-1)/2)]

		lost := map[int]Loss{}
		for _, rank := range victims {
			lost[rank] = Absent + Loss(random.IntN(3))
			if lost[rank] == Absent {
				j.absent = append(j.absent, rank)
			}
		}
		j.meanwhile = func(j *job) {
			for _, rank := range victims {
				time.Sleep(time.Duration(random.IntN(900)) * time.Millisecond)
				if lost[rank] == Died {
					j.kill(rank)
				} else {
					j.stop(rank)
				}
			}
		}
		t.Run(fmt.Sprint(seed), func(t *testing.T) { j.run(t).wantLost(t, lost) })
	}
}

func TestAProcessThatIsCutOffFindsItselfAlone(t *testing.T) {
	for _, cut := range []int{0, 3} {
		j := &job{size: 5, rounds: 20, work: time.Second, meanwhile: func(j *job) {
			time.Sleep(1500 * time.Millisecond)
			j.network.CutOff(cut)
		}}
		j.run(t).wantLost(t, map[int]Loss{cut: Silent})
		if j.partings[cut] != `"too few"` {
			t.Errorf("rank %d ended with %s, want too few", cut, j.partings[cut])
		}
	}
}

// Heartbeats make up most of the count: two for each process and interval, in a job that lasts a few silences.
func TestATakeoverCostsAtMostNLogNMessages(t *testing.T) {
	const perProcessAndDoubling = 40
	for _, size := range []int{16, 256} {
		lost := map[int]Loss{}
		for rank := range size / 4 {
			lost[rank] = Silent
		}
		j := &job{size: size, rounds: 1, work: time.Second, meanwhile: func(j *job) {
			time.Sleep(500 * time.Millisecond)
			for rank := range lost {
				j.stop(rank)
			}
		}}
		j.run(t).wantLost(t, lost)

		messages := 0
		for rank := range size {
			messages += j.network.Sent(rank).Messages
		}
		limit := int(perProcessAndDoubling * float64(size) * math.Log2(float64(size)))
		t.Logf("%d processes sent %d messages", size, messages)
		if messages > limit {
			t.Errorf("%d processes sent %d messages, want at most %d", size, messages, limit)
		}
	}
}
