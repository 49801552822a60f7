package plugin

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// sanitized builds a program of testdata together with the plugin, with the address and undefined-behaviour sanitizers.
func sanitized(t *testing.T, name string) string {
	t.Helper()
	sources := filepath.Join(testenv.Root(t), "plugins", "tuner")
	program := filepath.Join(t.TempDir(), name)

	build := exec.Command("cc", "-g", "-Wall", "-Werror", "-pthread",
		"-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-I", sources, "-o", program,
		"testdata/"+name+".c", sources+"/plugin.c", sources+"/table.c", sources+"/other.c")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building %s: %v\n%s", name, err, out)
	}
	return program
}

// host is the path of the program built from testdata/host.c, which calls the plugin as NCCL does.
type host string

// ask gives the answer to a query, both in the form that host.c describes, and what the plugin complained of.
func (h host) ask(t *testing.T, version int, path, query string, env ...string) (answer, complaint string) {
	t.Helper()
	cmd := exec.Command(string(h), strings.Fields(fmt.Sprint(version, " ", query))...)
	cmd.Env = slices.Concat(env, []string{"NCCL_TUNER_CONFIG_FILE=" + path})
	var stderr bytes.Buffer
	cmd.Stderr = &stderr

	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, &stderr)
	}
	return strings.TrimSpace(string(out)), stderr.String()
}

// checkAnswer checks that the plugin accepts a table, and answers a query as wanted.
func (h host) checkAnswer(t *testing.T, name string, version int, table, query, want string) {
	t.Helper()
	got, complaint := h.ask(t, version, saved(t, table), query)
	if got != want {
		t.Errorf("%.100q, v%d: got %q, want %q", name, version, got, want)
	}
	if complaint != "" {
		t.Errorf("%.100q, v%d: the plugin complained: %s", name, version, complaint)
	}
}

func saved(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "table")
	testenv.WriteFile(t, path, text, 0o644)
	return path
}

const (
	untouched = "-1 -1 0"
	allReduce = "4 1000 2 16 1 0 0" // of 1000 bytes, on 16 ranks of 2 nodes
	goodRow   = "allreduce,8,1000,ring,simple,4,-1,-1\n"
)

func TestPlugin(t *testing.T) {
	t.Parallel()
	h := host(sanitized(t, "host"))
	t.Run("rows", h.followsRows)
	t.Run("saved", h.readsTablesAsSaved)
	t.Run("bad", h.ignoresBadTables)
}

func (h host) followsRows(t *testing.T) {
	written := Table{Nodes: 2, Ranks: 16, Rules: []Rule{
		{Collective: plan.ReduceScatter, MaxBytes: math.MaxInt64, Choice: Choice{Algorithm: "pat", Protocol: "simple"}},
		{
			Collective: plan.AllReduce, MinBytes: 8, MaxBytes: 1000,
			Choice: Choice{Algorithm: "tree", Protocol: "ll", Channels: 3},
		},
	}}
	cases := []struct {
		name               string
		versions           string // a digit for each version of the interface
		table, query, want string
	}{
		{name: "match", versions: "23456", table: goodRow, query: allReduce, want: "1 2 4"},
		{name: "no channels on the first interface", versions: "1", table: goodRow, query: allReduce, want: "1 2 0"},
		{
			name: "no shapes on the first interface", versions: "1",
			table: "allreduce,8,1000,ring,simple,4,2,16",
			query: allReduce, want: untouched,
		},
		{name: "empty", versions: "123456", table: "", query: allReduce, want: untouched},
		{name: "lower end", versions: "6", table: goodRow, query: "4 8 2 16 1 0 0", want: "1 2 4"},
		{name: "below", versions: "123456", table: goodRow, query: "4 7 2 16 1 0 0", want: untouched},
		{name: "above", versions: "6", table: goodRow, query: "4 1001 2 16 1 0 0", want: untouched},
		{name: "other collective", versions: "6", table: goodRow, query: "2 1000 2 16 1 0 0", want: untouched},
		{
			name: "channels left alone", versions: "23456",
			table: "allreduce,0,1000,tree,simple,-1,-1,-1",
			query: allReduce, want: "0 2 0",
		},
		{
			name: "other nodes", versions: "26",
			table: "allreduce,0,1000,ring,simple,4,1,16",
			query: allReduce, want: untouched,
		},
		{
			name: "other ranks", versions: "26",
			table: "allreduce,0,1000,ring,simple,4,2,8",
			query: allReduce, want: untouched,
		},
		{
			name: "other group", versions: "26",
			table: "allreduce,0,1000,ring,simple,4,2,16,2",
			query: allReduce, want: untouched,
		},
		{
			name: "registered only", versions: "23456",
			table: "allreduce,0,1000,ring,simple,4,2,16,1,1",
			query: allReduce, want: untouched,
		},
		{
			name: "registered", versions: "456",
			table: "allreduce,0,1000,ring,simple,4,2,16,1,1",
			query: "4 1000 2 16 1 1 0", want: "1 2 4",
		},
		{
			name: "first wins", versions: "3456",
			table: "allreduce,0,1000,ring,ll128,2,-1,-1\n" + goodRow,
			query: allReduce, want: "1 1 2",
		},
		{
			name: "ruled out", versions: "3456",
			table: "allreduce,0,1000,ring,ll128,2,-1,-1",
			query: "4 1000 2 16 1 0 16", want: untouched,
		},
		{
			name: "ruled out, so the next", versions: "3456",
			table: "allreduce,0,1000,ring,ll128,2,-1,-1\n" + goodRow,
			query: "4 1000 2 16 1 0 16", want: "1 2 4",
		},
		{
			name: "perhaps ruled out", versions: "12",
			table: "allreduce,0,1000,ring,ll128,2,-1,-1\nallreduce,0,1000,tree,ll,2,-1,-1",
			query: allReduce, want: untouched,
		},
		{
			name: "no such kernel", versions: "12",
			table: "broadcast,0,1000,tree,simple,2,-1,-1",
			query: "0 1000 2 16 1 0 0", want: untouched,
		},
		{
			name: "algorithm of a later release", versions: "3",
			table: "allreduce,0,1000,pat,simple,2,-1,-1",
			query: allReduce, want: untouched,
		},
		{
			name: "unclamped collnet", versions: "3456",
			table: "allreduce,0,1000,collnet_chain,simple,64,-1,-1",
			query: allReduce, want: "3 2 0",
		},
		{
			name: "unclamped nvls", versions: "3456",
			table: "allreduce,0,1000,nvls,simple,64,-1,-1",
			query: allReduce, want: "4 2 0",
		},
		{
			name: "clamped nvls", versions: "3456",
			table: "allreduce,0,1000,nvls,simple,64,-1,-1",
			query: "4 1000 1 8 1 0 0", want: "4 2 64",
		},
		{name: "written", versions: "3456", table: written.String(), query: allReduce, want: "0 0 3"},
		{
			name: "written, beyond 4 GiB", versions: "456",
			table: written.String(),
			query: "3 8589934592 2 16 1 0 0", want: "6 2 0",
		},
	}

	for _, c := range cases {
		for _, digit := range c.versions {
			h.checkAnswer(t, c.name, int(digit-'0'), c.table, c.query, c.want)
		}
	}
}

func (h host) readsTablesAsSaved(t *testing.T) {
	for _, table := range []string{
		"\uFEFF# note\r\n\r\nallreduce,8,1000,ring,simple,4,-1,-1\r\n",
		"# note\rallreduce,8,1000,ring,simple,4,-1,-1",
		"\"# a note, quoted\";;;\n;;;\nallreduce;8;1000;ring;simple;4;-1;-1;;;;;\n",
		"All_Reduce\t8\t1000\tRing\tSIMPLE\t4\t-1\t-1\n",
		"\"allreduce\", \"8\" ,\t1000.0, ring , simple,4.0,-1.0,-1,,0 # why\n",
		"collective_type,min_bytes,max_bytes,algorithm,protocol,channels,nNodes,nRanks\n" + goodRow,
		"# " + strings.Repeat("long ", 20000) + "\n" + goodRow,
	} {
		h.checkAnswer(t, table, 6, table, allReduce, "1 2 4")
	}
}

func (h host) ignoresBadTables(t *testing.T) {
	const unknownCollective = `line 2: collective_type is "alltoall": write one of broadcast,`

	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	wantByPath := map[string]string{
		pipe:          "not a regular file",
		t.TempDir():   "Is a directory",
		pipe + "%s%n": "No such file",
	}
	for rest, want := range map[string]string{
		"alltoall,0,1,ring,ll,1,1,1":                   unknownCollective,
		"reduce,0,4.29E+09,ring,ll,1,1,1":              `max_bytes is "4.29E+09"`,
		`reduce,0,"65,536",ring,ll,1,1,1`:              `max_bytes is "65,536"`,
		"reduce,0,1.000,ring,ll,1,1,1":                 `max_bytes is "1.000"`,
		"reduce,0,18446744073709551616,ring,ll,1,1,1":  "max_bytes is",
		"reduce,2,1,ring,ll,1,1,1":                     "no less than min_bytes",
		"reduce,0,1,%s%n,ll,1,1,1":                     `algorithm is "%s%n"`,
		"reduce,0,1,ring,ll,128,1,1":                   "from 0 to 64",
		"reduce,0,1,ring,ll,-2,1,1":                    `channels is "-2"`,
		"reduce,0,1,ring,ll,1,,1":                      `nNodes is ""`,
		"reduce,0,1,ring,ll,1,1":                       "not 7",
		"reduce,0,1,ring,ll,1,1,1,1,1,1":               "not 11",
		"collective_type,max_bytes,min_bytes":          "column 2 must be min_bytes",
		"a\x00l\x00l\x00":                              "UTF-16",
		strings.Repeat(goodRow, 4096):                  "at most 4096 rows",
		strings.Repeat("# nothing to see\n", 1<<20/16): "at most 1048576 bytes",
	} {
		wantByPath[saved(t, goodRow+rest)] = want
	}

	for path, want := range wantByPath {
		got, complaint := h.ask(t, 6, path, allReduce+" "+allReduce)
		if got != untouched+"\n"+untouched {
			t.Errorf("%s: got %q, want both operations untouched", want, got)
		}
		if strings.Count(complaint, want) != 1 {
			t.Errorf("the complaint is %q, want %q in it once", complaint, want)
		}
		if !strings.Contains(complaint, path) {
			t.Errorf("the complaint %q does not name the file %s", complaint, path)
		}
	}

	_, complaint := h.ask(t, 6, pipe, allReduce, "NCCL_DEBUG=WARN")
	if !strings.HasPrefix(complaint, "NCCL WARN TUNER/ncclrun") {
		t.Errorf("with NCCL's log on, the complaint went elsewhere: %q", complaint)
	}
}

func TestNoTableHarmsTheHost(t *testing.T) {
	t.Parallel()
	out, err := exec.Command(sanitized(t, "fuzz"), "20000").CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}

	var accepted, refused, forced int
	if _, err := fmt.Sscan(string(out), &accepted, &refused, &forced); err != nil {
		t.Fatalf("reading the counts in %q: %v", out, err)
	}
	if min(accepted, refused, forced) < 500 {
		t.Errorf("too little was tried: %d tables accepted, %d refused, %d choices forced", accepted, refused, forced)
	}
}

func TestControl(t *testing.T) {
	t.Parallel()
	bin := t.TempDir()
	if out, err := exec.Command("make", "-C", testenv.Root(t), "tuner", "BIN="+bin).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	p, err := Open(filepath.Join(bin, FileName))
	if err != nil {
		t.Fatal(err)
	}

	table := Table{Nodes: 1, Ranks: 2}
	for collective := range collectives {
		for _, choice := range Pairs() {
			choice.Channels = MaxChannels
			table.Rules = append(table.Rules, Rule{Collective: collective, MaxBytes: 8, Choice: choice})
		}
	}
	if err := p.Use(table); err != nil {
		t.Errorf("a table with every collective and pair was refused: %v", err)
	}

	table.Rules[0].Channels++
	if err := p.Use(table); err == nil || !strings.Contains(err.Error(), `channels is "65"`) {
		t.Errorf("with 65 channels: got %v, want an error that quotes them", err)
	}
}

func TestOpenRefusesWhatIsNoLibrary(t *testing.T) {
	if _, err := Open(os.DevNull); err == nil || !strings.Contains(err.Error(), "--plugin") {
		t.Errorf("got %v, want an error that names --plugin", err)
	}
}
