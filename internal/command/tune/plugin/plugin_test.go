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

// sanitized builds a program of testdata together with the plugin.
func sanitized(t *testing.T, name string) string {
	t.Helper()
	sources, program := filepath.Join(testenv.Root(t), "plugins", "tuner"), filepath.Join(t.TempDir(), name)
	out, err := exec.Command("cc", "-g", "-Wall", "-Werror", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-pthread",
		"-I", sources, "-o", program, "testdata/"+name+".c", sources+"/plugin.c", sources+"/table.c").CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return program
}

type host string

// ask gives the answer to a query in the form of testdata/host.c, and what the plugin complained of.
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
	written := Table{2, 16, []Rule{{plan.ReduceScatter, 0, math.MaxInt64, Choice{"pat", "simple", 0}}, {plan.AllReduce, 8, 1000, Choice{"tree", "ll", 3}}}}
	for _, c := range []struct{ name, versions, table, query, want string }{
		{"match", "23456", goodRow, allReduce, "1 2 4"},
		{"no channels on the first interface", "1", goodRow, allReduce, "1 2 0"},
		{"no shapes on the first interface", "1", "allreduce,8,1000,ring,simple,4,2,16", allReduce, untouched},
		{"empty", "123456", "", allReduce, untouched},
		{"lower end", "6", goodRow, "4 8 2 16 1 0 0", "1 2 4"},
		{"below", "123456", goodRow, "4 7 2 16 1 0 0", untouched},
		{"above", "6", goodRow, "4 1001 2 16 1 0 0", untouched},
		{"other collective", "6", goodRow, "2 1000 2 16 1 0 0", untouched},
		{"channels left alone", "23456", "allreduce,0,1000,tree,simple,-1,-1,-1", allReduce, "0 2 0"},
		{"other nodes", "26", "allreduce,0,1000,ring,simple,4,1,16", allReduce, untouched},
		{"other ranks", "26", "allreduce,0,1000,ring,simple,4,2,8", allReduce, untouched},
		{"other group", "26", "allreduce,0,1000,ring,simple,4,2,16,2", allReduce, untouched},
		{"registered only", "23456", "allreduce,0,1000,ring,simple,4,2,16,1,1", allReduce, untouched},
		{"registered", "456", "allreduce,0,1000,ring,simple,4,2,16,1,1", "4 1000 2 16 1 1 0", "1 2 4"},
		{"first wins", "3456", "allreduce,0,1000,ring,ll128,2,-1,-1\n" + goodRow, allReduce, "1 1 2"},
		{"ruled out", "3456", "allreduce,0,1000,ring,ll128,2,-1,-1", "4 1000 2 16 1 0 16", untouched},
		{"ruled out, so the next", "3456", "allreduce,0,1000,ring,ll128,2,-1,-1\n" + goodRow, "4 1000 2 16 1 0 16", "1 2 4"},
		{"perhaps ruled out", "12", "allreduce,0,1000,ring,ll128,2,-1,-1\nallreduce,0,1000,tree,ll,2,-1,-1", allReduce, untouched},
		{"no such kernel", "12", "broadcast,0,1000,tree,simple,2,-1,-1", "0 1000 2 16 1 0 0", untouched},
		{"algorithm of a later release", "3", "allreduce,0,1000,pat,simple,2,-1,-1", allReduce, untouched},
		{"unclamped collnet", "3456", "allreduce,0,1000,collnet_chain,simple,64,-1,-1", allReduce, "3 2 0"},
		{"unclamped nvls", "3456", "allreduce,0,1000,nvls,simple,64,-1,-1", allReduce, "4 2 0"},
		{"clamped nvls", "3456", "allreduce,0,1000,nvls,simple,64,-1,-1", "4 1000 1 8 1 0 0", "4 2 64"},
		{"written", "3456", written.String(), allReduce, "0 0 3"},
		{"written, beyond 4 GiB", "456", written.String(), "3 8589934592 2 16 1 0 0", "6 2 0"},
	} {
		for _, version := range c.versions {
			if got, complaint := h.ask(t, int(version-'0'), saved(t, c.table), c.query); got != c.want || complaint != "" {
				t.Errorf("%s, v%c: got %q, want %q %s", c.name, version, got, c.want, complaint)
			}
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
		if got, complaint := h.ask(t, 6, saved(t, table), allReduce); got != "1 2 4" || complaint != "" {
			t.Errorf("%.100q: got %q %s", table, got, complaint)
		}
	}
}

func (h host) ignoresBadTables(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	paths := map[string]string{pipe: "not a regular file", t.TempDir(): "Is a directory", pipe + "%s%n": "No such file"}
	for rest, want := range map[string]string{
		"alltoall,0,1,ring,ll,1,1,1":                   `line 2: collective_type is "alltoall": write one of broadcast,`,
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
		paths[saved(t, goodRow+rest)] = want
	}
	for path, want := range paths {
		got, complaint := h.ask(t, 6, path, allReduce+" "+allReduce)
		if got != untouched+"\n"+untouched || strings.Count(complaint, want) != 1 || !strings.Contains(complaint, path) {
			t.Errorf("got %q and %q, want no change and, once, %q", got, complaint, want)
		}
	}
	if _, complaint := h.ask(t, 6, pipe, allReduce, "NCCL_DEBUG=WARN"); !strings.HasPrefix(complaint, "NCCL WARN TUNER/ncclrun") {
		t.Errorf("with NCCL's log on, the complaint went elsewhere: %q", complaint)
	}
}

func TestNoTableHarmsTheHost(t *testing.T) {
	t.Parallel()
	out, err := exec.Command(sanitized(t, "fuzz"), "20000").CombinedOutput()
	var accepted, refused, forced int
	if _, scanErr := fmt.Sscan(string(out), &accepted, &refused, &forced); err != nil || scanErr != nil {
		t.Fatalf("%v\n%s", err, out)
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
		for _, choice := range pairs(1<<(len(algorithms)*len(protocols)) - 1) {
			choice.Channels = MaxChannels
			table.Rules = append(table.Rules, Rule{collective, 0, 8, choice})
		}
	}
	if err := p.Use(table); err != nil {
		t.Error(err)
	}
	table.Rules[0].Channels++
	if err := p.Use(table); err == nil || !strings.Contains(err.Error(), `channels is "65"`) {
		t.Errorf("65 channels: %v", err)
	}
	if _, err := Open(os.DevNull); err == nil || !strings.Contains(err.Error(), "--plugin") {
		t.Errorf("not a library: %v", err)
	}
}
