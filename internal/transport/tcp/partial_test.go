package tcp

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/transport"
)

const (
	// shortJoin is the JoinTimeout of a test that waits for it.
	shortJoin = 3 * time.Second
	// endlessJoin is that of a test that must not.
	endlessJoin = time.Hour
)

func absent(host, text string, ranks ...int) transport.Absence {
	return transport.Absence{Ranks: ranks, Host: host, Text: text}
}

// wantJob checks that the processes are one job, with these ranks and absences.
func wantJob(t *testing.T, ranks []*Transport, numbers []int, absences ...transport.Absence) {
	t.Helper()
	size := len(numbers)
	for _, absence := range absences {
		size += len(absence.Ranks)
	}
	for i, rank := range ranks {
		if rank.Rank() != numbers[i] || rank.Size() != size {
			t.Fatalf("process %d is rank %d of %d, want %d of %d", i, rank.Rank(), rank.Size(), numbers[i], size)
		}
		if diff := cmp.Diff(absences, rank.Absences()); diff != "" {
			t.Fatalf("the absences at rank %d (-want +got):\n%s", rank.Rank(), diff)
		}
	}
	for i, from := range ranks {
		to := ranks[(i+1)%len(ranks)]
		if err := from.Send(t.Context(), to.Rank(), transport.Tag{}, nil); err != nil {
			t.Fatalf("from rank %d to %d: %v", from.Rank(), to.Rank(), err)
		}
		if _, err := to.Receive(t.Context(), from.Rank(), transport.Tag{}); err != nil {
			t.Fatalf("at rank %d from %d: %v", to.Rank(), from.Rank(), err)
		}
	}
}

func wantIntroductions(t *testing.T, ranks []*Transport, want string) {
	t.Helper()
	for _, rank := range ranks {
		if got := string(rank.Introductions()); got != want {
			t.Errorf("rank %d has the introductions %s, want %s", rank.Rank(), got, want)
		}
	}
}

// wantFailure checks a JoinError that blames no host.
func wantFailure(t *testing.T, err error, text string, want JoinError) {
	t.Helper()
	wantError(t, err, exit.Timeout, text)
	got, is := errors.AsType[*JoinError](err)
	if !is || got.FromCoordinator != want.FromCoordinator || got.Late != want.Late ||
		got.AbsentRanks != nil || got.AbsentHosts != nil {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func TestAJobStartsWithoutTheAbsent(t *testing.T) {
	t.Parallel()
	configs := newCluster(t, shortJoin, 2, 2, 2, 2, 2).configs(0, 2, 3, 4)
	ranks := joinAll(t, slices.Delete(configs, 4, 5))
	wantJob(t, ranks, []int{0, 1, 4, 5, 7, 8, 9},
		absent("h1", "ranks 2-3 on h1 did not join within 3s", 2, 3),
		absent("h3", "rank 6 on h3 did not join within 3s", 6))
	wantIntroductions(t, ranks, `"h0""h0"nullnull"h2""h2""h3""h3""h4""h4"`)

	sendErr := ranks[1].Send(t.Context(), 2, transport.Tag{Kind: transport.Question}, nil)
	_, receiveErr := ranks[1].Receive(t.Context(), 6, transport.Tag{})
	wantError(t, sendErr, exit.Timeout, "rank 2 has left")
	wantError(t, receiveErr, exit.Timeout, "rank 6 has left")

	for _, rank := range ranks {
		rank.mutex.Lock()
		rank.exit = func(int) {}
		rank.mutex.Unlock()
	}
	ranks[0].Abort(7)
	if len(ranks[0].links) != len(ranks)-1 {
		t.Errorf("Abort called %d ranks, want the %d others that came", len(ranks[0].links), len(ranks)-1)
	}
}

func TestUnderALauncherEachAbsentRankIsListed(t *testing.T) {
	t.Parallel()
	configs := withTimeout(configsOf(5), shortJoin)
	for i := range configs {
		configs[i].Partial = true
	}
	wantJob(t, joinAll(t, configs[:3]), []int{0, 1, 2},
		absent("", "rank 3 did not join within 3s", 3), absent("", "rank 4 did not join within 3s", 4))
}

func TestHalfOfTheHostsAreTooFewEvenWithMostOfTheRanks(t *testing.T) {
	t.Parallel()
	_, errs := tryJoining(t, newCluster(t, shortJoin, 1, 1, 5, 1, 1, 1).configs(0, 1, 2))
	for i, err := range errs {
		wantFailure(t, err, "ranks 7-9 on h3, h4, h5 did not join within 3s: with half or more absent",
			JoinError{FromCoordinator: i > 0})
	}
}

func TestHostsMayStartDifferentNumbersOfRanks(t *testing.T) {
	t.Parallel()
	ranks := joinAll(t, newCluster(t, endlessJoin, 1, 2, 3, 2).configs(0, 1, 2, 3))
	wantJob(t, ranks, []int{0, 2, 3, 4, 5, 6, 7, 8},
		transport.Absence{Ranks: []int{1}, Host: "h0", TooFew: true, Text: "h0 starts 1 rank, but most hosts start 2"})
	wantIntroductions(t, ranks, `"h0""h0""h1""h1""h2""h2""h2""h3""h3"`)
}

func TestInATieTheLargerNumberOfRanksIsUsual(t *testing.T) {
	t.Parallel()
	wantJob(t, joinAll(t, newCluster(t, shortJoin, 1, 5, 2).configs(0, 2)), []int{0, 4, 5},
		transport.Absence{Ranks: []int{1}, Host: "h0", TooFew: true, Text: "h0 starts 1 rank, but most hosts start 2"},
		absent("h1", "ranks 2-3 on h1 did not join within 3s", 2, 3))
}

func TestAPartialJoinStillRefusesARankThatDoesNotFit(t *testing.T) {
	t.Parallel()
	for says, spoil := range map[string]func(*Config){
		"run different commands": func(c *Config) { c.Partial = false },
		"joins as rank 2 of 8":   func(c *Config) { c.Size = 8 },
		"both claim rank":        func(c *Config) { c.Rank, c.Size, c.PerHost = 2, 9, 3 },
	} {
		t.Run(says, func(t *testing.T) {
			t.Parallel()
			configs := newCluster(t, endlessJoin, 2, 2, 2).configs(0, 1)[:3]
			spoil(&configs[2])
			_, errs := tryJoining(t, configs)
			for _, err := range errs {
				wantError(t, err, exit.Usage, says)
			}
		})
	}
}

func TestAHostCountsForOneCoordinatorAtMost(t *testing.T) {
	for n := 1; n <= 4; n++ {
		for split := range 1 << n {
			sides := [2]hostMembers{make(hostMembers, n), make(hostMembers, n)}
			for local := range n {
				sides[split>>local&1][local] = &member{}
			}
			if sides[0].hasMostRanks() == sides[1].hasMostRanks() {
				t.Errorf("with %d ranks split as %b, the host counts for both sides or for neither", n, split)
			}
		}
	}
}

func TestALateHostIsToldSoAndDisturbsNothing(t *testing.T) {
	t.Parallel()
	c := newCluster(t, shortJoin, 1, 1, 1)
	ranks := joinAll(t, c.configs(0, 1))
	late := c.configs(2)
	late[0].Version = "another"
	_, errs := tryJoining(t, late)
	wantFailure(t, errs[0], "came too late", JoinError{Late: true})
	wantJob(t, ranks, []int{0, 1}, absent("h2", "rank 2 on h2 did not join within 3s", 2))
}
