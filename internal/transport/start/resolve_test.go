package start

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// The variables that each launcher gives a process that is not the first.
const (
	torchrunWorker = "TORCHELASTIC_RUN_ID=none RANK=3 WORLD_SIZE=8 MASTER_ADDR=head MASTER_PORT=29500 "
	srunTask       = "SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2 SLURM_STEP_NODELIST=n[8-9] "
	mpirunRank     = "OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=4 "
	pyTorchJobPod  = "RANK=2 WORLD_SIZE=24 PET_NODE_RANK=2 PET_NNODES=3 PET_MASTER_ADDR=master-0 "
	lwsPod         = "LWS_WORKER_INDEX=1 LWS_GROUP_SIZE=2 LWS_LEADER_ADDRESS=leader "
	indexedPod     = "JOB_COMPLETION_INDEX=4 "
	secret         = "0123456789abcdef"
	withSecret     = TokenVariable + "=" + secret
)

// setEnvironment leaves only these NAME=value words of all the variables that launchers set.
func setEnvironment(t *testing.T, words string) {
	all := torchrunWorker + srunTask + mpirunRank + pyTorchJobPod + lwsPod + indexedPod + withSecret +
		" PMI_RANK= PMI_SIZE= PMIX_RANK= MPI_LOCALNRANKS= TORCHELASTIC_RESTART_COUNT="
	for word := range strings.FieldsSeq(all) {
		name, _, _ := strings.Cut(word, "=")
		t.Setenv(name, "")
	}
	for word := range strings.FieldsSeq(words) {
		name, value, _ := strings.Cut(word, "=")
		t.Setenv(name, value)
	}
}

// gpu02 is a host that also answers to gpu02-ib.
func gpu02(parent func() []string) machine {
	own := netip.MustParseAddr("192.0.2.2")
	return machine{
		hostname:          "gpu02.example",
		parentEnvironment: parent,
		interfaces: func() ([]net.Addr, error) {
			return []net.Addr{&net.IPNet{IP: own.AsSlice(), Mask: net.CIDRMask(24, 32)}}, nil
		},
		lookUp: func(_ context.Context, _, host string) ([]netip.Addr, error) {
			if host == "gpu02-ib" || host == own.String() {
				return []netip.Addr{own}, nil
			}
			return nil, errors.New("no such host")
		},
	}
}

func noVariables() []string { return nil }

func describe(p Plan, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	text := map[Way]string{OverMPI: "mpi", OverTCP: "tcp", OverMPIOrTCP: "mpi or tcp", Alone: "alone"}[p.Way]
	if p.TCP.Size > 0 {
		unit := map[bool]string{false: "rank", true: "host"}[p.OncePerHost]
		text += fmt.Sprintf(" %s %d/%d at %s:%d", unit, p.TCP.Rank, p.TCP.Size, p.TCP.Coordinator, p.TCP.Port)
	}
	if p.Unjoined != "" {
		text += " without " + p.Unjoined
	}
	return text
}

func options(change func(*Options)) Options {
	o := DefaultOptions()
	change(&o)
	return o
}

func way(name string) Options   { return options(func(o *Options) { o.Bootstrap = name }) }
func hosts(list string) Options { return options(func(o *Options) { o.Hosts = list }) }

func node(coordinator string, index, count int) Options {
	return options(func(o *Options) { o.Coordinator, o.NodeRank, o.Nodes = coordinator, index, count })
}

func TestEachLaunchGivesItsPlan(t *testing.T) {
	perHost := options(func(o *Options) { o.PerHost = 2 })
	for _, c := range []struct {
		environment    string
		options        Options
		calledByWorker bool
		want           string // the plan, or the start of the error
	}{
		{"", way(Auto), false, "mpi"},
		{mpirunRank + srunTask + indexedPod, way(Auto), false, "mpi"},
		{mpirunRank, way(None), false, "alone without Open MPI's mpirun"},
		{mpirunRank + withSecret, node("a", -1, 0), false, "tcp rank 1/4 at a:0"},
		{mpirunRank, way(TCP), false, "error: Open MPI's mpirun does not say where the first host is"},

		{torchrunWorker, way(Auto), false, "tcp rank 3/8 at head:0"},
		{torchrunWorker + srunTask + "PMIX_RANK=1", way(Auto), false, "tcp rank 3/8 at head:0"},
		{torchrunWorker + pyTorchJobPod + "RANK=3", way(Auto), false, "tcp rank 3/24 at head:0"},
		{torchrunWorker, way(Auto), true, "mpi without torchrun"},
		{torchrunWorker, way(TCP), true, "tcp rank 3/8 at head:0"},
		{torchrunWorker, way(MPI), false, "mpi without torchrun"},
		{torchrunWorker + mpirunRank, way(Auto), true, "mpi"},
		{torchrunWorker + withSecret, node(":4000", -1, 0), false, "tcp rank 3/8 at head:4000"},
		{torchrunWorker + "RANK=x", way(Auto), false, `error: the launcher's RANK is "x"`},

		{srunTask, way(Auto), false, "tcp rank 1/2 at n8:0"},
		{srunTask + "PMIX_RANK=1", way(Auto), false, "mpi or tcp rank 1/2 at n8:0"},
		{srunTask + "PMIX_RANK=1 NCCLRUN_TOKEN=short", way(Auto), false, "mpi"},
		{srunTask, way(Auto), true, "mpi"},
		{srunTask, perHost, false, "tcp host 1/2 at n8:0"},
		{srunTask + "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1", way(Auto), false, "mpi"},

		{pyTorchJobPod, way(TCP), false, "tcp host 2/3 at master-0:0"},
		{pyTorchJobPod, way(Auto), false, "mpi without Kubeflow"},
		{pyTorchJobPod, perHost, false, "tcp host 0/1 at localhost:0 without Kubeflow"},
		{pyTorchJobPod + "PET_NNODES=1:4", way(TCP), false, `error: the launcher's PET_NNODES is "1:4"`},
		{lwsPod, way(TCP), false, "tcp host 1/2 at leader:0"},
		{indexedPod, way(Auto), false, "mpi without an indexed Kubernetes Job"},
		{indexedPod, way(TCP), false, "error: give --nodes"},
		{indexedPod + withSecret, node("job-0.job:99", -1, 5), false, "tcp host 4/5 at job-0.job:99"},
		{indexedPod + withSecret, node("a", -1, 4), false, "error: an indexed Kubernetes Job makes this number 4 of 4"},

		{indexedPod + withSecret, node("a", 0, 1), false, "tcp host 0/1 at localhost:0"},
		{lwsPod + withSecret, node("a", 0, 1), false, "tcp host 0/1 at localhost:0 without a LeaderWorkerSet"},
		{mpirunRank + withSecret, hosts("gpu02"), false, "tcp host 0/1 at localhost:0 without Open MPI's mpirun"},
		{"", options(func(o *Options) { o.PerHost, o.TokenFile = 1, secret }), false,
			"error: cannot read --token-file: no such file"},

		{withSecret, node("[::1]:80", 1, 2), false, "tcp host 1/2 at ::1:80"},
		{withSecret, node("2001:db8::1", 1, 2), false, "tcp host 1/2 at 2001:db8::1:0"},
		{withSecret, node("a:b", 1, 2), false, `error: --coordinator is "a:b"`},
		{withSecret, node("a:70000", 1, 2), false, `error: --coordinator is "a:70000"`},
		{withSecret, node("a", -1, 2), false, "error: give --node-rank"},
		{withSecret, node("a", 0, 1<<30), false, "error: --node-rank with --nodes gives a job of 1073741824"},
		{"", node("a", 1, 2), false, "error: --hosts and --coordinator need a secret"},
		{"", way(TCP), false, "error: nothing says which hosts"},
		{"", perHost, false, "tcp host 0/1 at localhost:0"},

		{withSecret, hosts("gpu[01-64]"), false, "tcp host 1/64 at gpu01:0"},
		{withSecret, hosts("gpu02.other,GPU02.example"), false, "tcp host 1/2 at gpu02.other:0"},
		{withSecret, hosts("gpu[00-02]-ib"), false, "tcp host 2/3 at gpu00-ib:0"},
		{withSecret, hosts("192.0.2.[1-3]"), false, "tcp host 1/3 at 192.0.2.1:0"},
		{withSecret, hosts("gpu02-ib,192.0.2.2"), false, "error: --hosts: gpu02-ib and 192.0.2.2 are both this host"},
		{withSecret, hosts("a,b"), false, "error: --hosts: this host, gpu02.example, is not among a, b"},
		{"", hosts("gpu[01-64]"), false, "error: --hosts and --coordinator need a secret"},
	} {
		setEnvironment(t, c.environment)
		m := gpu02(noVariables)
		if c.calledByWorker {
			m = gpu02(os.Environ)
		}
		got := describe(resolve(c.options, m))
		isError := strings.HasPrefix(c.want, "error")
		if got != c.want && (!isError || !strings.HasPrefix(got, c.want)) {
			t.Errorf("with %q and %+v:\n got %s\nwant %s", c.environment, c.options, got, c.want)
		}
	}
}

func TestJobsOfOneLauncherHaveDifferentIdentities(t *testing.T) {
	seen := map[string]string{}
	for _, environment := range []string{
		torchrunWorker, torchrunWorker + "MASTER_PORT=1", torchrunWorker + "TORCHELASTIC_RESTART_COUNT=1",
		torchrunWorker + "TORCHELASTIC_RUN_ID=x", srunTask, srunTask + "SLURM_STEP_ID=1", srunTask + "SLURM_JOB_ID=8",
		lwsPod, lwsPod + "LWS_LEADER_ADDRESS=other",
	} {
		setEnvironment(t, environment)
		plan, err := resolve(way(TCP), gpu02(noVariables))
		if other, taken := seen[plan.TCP.Identity]; taken || err != nil {
			t.Errorf("%q has the identity of %q, or fails: %v", environment, other, err)
		}
		seen[plan.TCP.Identity] = environment
	}
}

func TestASecretReadsTheSameHoweverItWasSaved(t *testing.T) {
	setEnvironment(t, TokenVariable+"=the-file-comes-first")
	utf16 := "\xff\xfe" + strings.Join(strings.Split(secret, ""), "\x00") + "\x00"
	for text, valid := range map[string]bool{
		secret: true, secret + "\n": true, "\ufeff " + secret + "\r\n\r\n": true, utf16: true,
		"": false, "hush-hush\n": false, strings.Repeat(secret, 1000): false,
	} {
		path := filepath.Join(t.TempDir(), "token")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := readSecret(Options{TokenFile: path})
		switch {
		case valid && (got != secret || err != nil):
			t.Errorf("%q gave %q and %v", text, got, err)
		case !valid && (err == nil || strings.Contains(err.Error(), "hush") || strings.Contains(err.Error(), secret)):
			t.Errorf("%.20q gave %v, want an error that does not show it", text, err)
		}
	}
}

func TestTheHostsRanksAreNumberedInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count, perHost := rapid.IntRange(1, 9).Draw(t, "hosts"), rapid.IntRange(1, 9).Draw(t, "each")
		next := 0
		for index := range count {
			host := Plan{Way: OverTCP, OncePerHost: true}
			host.TCP.Rank, host.TCP.Size = index, count
			for _, rank := range host.Ranks(perHost) {
				if launch := rank.Launch(); launch.Rank != next || launch.Size != count*perHost || rank.OncePerHost {
					t.Fatalf("got %+v, want rank %d of %d", rank, next, count*perHost)
				}
				next++
			}
		}
	})
}

// A job that knows its hosts can name the absent, and a check can start without the first.
func TestSomeLaunchersGiveTheListOfHosts(t *testing.T) {
	for _, c := range []struct {
		environment, hostname string
		options               Options
		want                  string
	}{
		{srunTask, "n9", options(func(o *Options) { o.PerHost = 2 }), "[n8 n9]"},
		{srunTask, "n9", way(Auto), "[]"},
		{"JOB_COMPLETION_INDEX=1", "job-1", node("job-0.svc:99", -1, 3), "[job-0.svc job-1.svc job-2.svc]"},
		{"JOB_COMPLETION_INDEX=1", "job-1", node("master-0.svc", -1, 3), "[]"},
		{"JOB_COMPLETION_INDEX=1", "gpu02", node("job-0.svc", -1, 3), "[]"},
	} {
		setEnvironment(t, c.environment+" "+withSecret)
		m := gpu02(noVariables)
		m.hostname = c.hostname
		plan, err := resolve(c.options, m)
		if got := fmt.Sprint(plan.TCP.Hosts); err != nil || got != c.want {
			t.Errorf("on %s with %s the hosts are %s (%v), want %s", c.hostname, c.environment, got, err, c.want)
		}
	}
}
