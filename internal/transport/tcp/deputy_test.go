package tcp

import (
	"errors"
	"slices"
	"testing"

	"github.com/ncclrun/ncclrun/internal/model/exit"
)

func TestWhichHostsMayCoordinate(t *testing.T) {
	for _, test := range []struct {
		config Config
		want   []int
	}{
		{Config{Partial: true, Hosts: make([]string, 64)}, []int{0, 1, 16, 32, 48}},
		{Config{Partial: true, Hosts: make([]string, 3)}, []int{0, 1, 2}},
		{Config{Partial: true, Hosts: make([]string, 1)}, []int{0}},
		{Config{Partial: true}, []int{0}},
		{Config{Partial: true, Hosts: make([]string, 3), Coordinator: "localhost"}, []int{0}},
		{Config{Hosts: make([]string, 3)}, []int{0}},
	} {
		if got := test.config.candidates(); !slices.Equal(got, test.want) {
			t.Errorf("with %+v the candidates are %v, want %v", test.config, got, test.want)
		}
	}
}

func TestAHealthyJoinLeavesTheDeputiesAlone(t *testing.T) {
	t.Parallel()
	c := newCluster(t, endlessJoin, 1, 1, 1, 1)
	wantJob(t, joinAll(t, c.configs(0, 1, 2, 3)), []int{0, 1, 2, 3})
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if len(c.dialled) != 1 {
		t.Errorf("the hosts dialled were %v, want only the first", c.dialled)
	}
}

func TestADeputyStandsInForSilentHostsAndTellsThemWhenTheyCome(t *testing.T) {
	t.Parallel()
	c := newCluster(t, shortJoin, 2, 2, 2, 2, 2, 2)
	c.cutOff(0)
	c.cutOff(1)
	ranks := joinAll(t, c.configs(2, 3, 4, 5))

	c.mutex.Lock()
	clear(c.cut)
	c.mutex.Unlock()
	_, errs := tryJoining(t, c.configs(0, 1))
	for _, err := range errs {
		wantFailure(t, err, "came too late", JoinError{Late: true})
	}
	wantJob(t, ranks, []int{4, 5, 6, 7, 8, 9, 10, 11},
		absent("h0", "ranks 0-1 on h0 did not join within 3s", 0, 1),
		absent("h1", "ranks 2-3 on h1 did not join within 3s", 2, 3))
}

func TestDeputiesGiveWayToAFirstHostThatIsSlowToStart(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2*shortJoin, 2, 2, 2)
	others := c.start(c.configs(1, 2))
	c.awaitConnections(1, 2)
	first := joinAll(t, c.configs(0))
	ranks, errs := others()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
	wantJob(t, append(first, ranks...), []int{0, 1, 2, 3, 4, 5})
}

// A first host that is cut off still counts the members that it had, so only the vote keeps it from starting too.
func TestTheOthersGoOnAloneWhenTheFirstHostIsLostWhileTheyWait(t *testing.T) {
	t.Parallel()
	for says, lose := range map[string]func(*cluster, int){
		"with half or more absent":                    (*cluster).kill,
		"half or more of the hosts stopped answering": (*cluster).cutOff,
	} {
		t.Run(says, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, shortJoin, 1, 1, 1, 1, 1)
			outcome := c.start(c.configs(0, 1, 2, 4))
			c.awaitConnections(0, 3)
			lose(c, 0)
			ranks, errs := outcome()
			wantFailure(t, errs[0], says, JoinError{})
			if err := errors.Join(errs[1:]...); err != nil {
				t.Fatal(err)
			}
			wantJob(t, ranks[1:], []int{1, 2, 4},
				absent("h0", "rank 0 on h0 did not join within 3s", 0),
				absent("h3", "rank 3 on h3 did not join within 3s", 3))
		})
	}
}

func TestAHostThatStartsAfterTheFirstIsCutOffFindsTheDeputy(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 4*shortJoin, 1, 1, 1, 1, 1, 1)
	early := c.start(c.configs(0, 1, 2, 3, 4))
	c.awaitConnections(0, 4)
	c.cutOff(0)
	last := joinAll(t, c.configs(5))
	ranks, errs := early()
	if err := errors.Join(errs[1:]...); err != nil {
		t.Fatal(err)
	}
	wantJob(t, append(ranks[1:], last...), []int{1, 2, 3, 4, 5},
		absent("h0", "rank 0 on h0 did not join within 12s", 0))
}

func TestADeputyWithoutAMajorityReportsForItsMembers(t *testing.T) {
	t.Parallel()
	_, errs := tryJoining(t, newCluster(t, shortJoin, 1, 1, 1, 1, 1, 1).configs(1, 2, 5))
	for i, err := range errs {
		wantFailure(t, err, "on h0, h3, h4 did not join within 3s: with half", JoinError{FromCoordinator: i > 0})
	}
}

func TestAHostThatFindsNoCandidateBlamesNone(t *testing.T) {
	t.Parallel()
	_, errs := tryJoining(t, newCluster(t, shortJoin, 1, 1, 1, 1, 1, 1).configs(5))
	wantFailure(t, errs[0], "Nor did any of its deputies", JoinError{})
}

func TestWithoutAListTheFirstHostMustCome(t *testing.T) {
	t.Parallel()
	configs := newCluster(t, shortJoin, 1, 1, 1).configs(1, 2)
	for i := range configs {
		configs[i].Hosts = nil
	}
	_, errs := tryJoining(t, configs)
	for _, err := range errs {
		wantError(t, err, exit.Timeout, "rank 0 did not answer at h0:")
		wantFailure(t, err, "this host's link", JoinError{})
	}
}
