package flightrecorder

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"

	"github.com/ncclrun/ncclrun/internal/model/activity"
)

const (
	hangPickle = "testdata/hang/pickle/rank_0"
	hangJSON   = "testdata/hang/json/rank_0.json"
)

var (
	ignoreFile  = cmpopts.IgnoreFields(activity.Record{}, "Path", "Seen", "Gaps")
	ignoreStack = cmpopts.IgnoreFields(activity.Operation{}, "Stack")
)

func mustRead(t *testing.T, path string) *activity.Record {
	t.Helper()
	record, err := Read(path)
	if err != nil {
		t.Fatal(err)
	}
	return record
}

func contentOf(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func writeTemp(t testing.TB, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestRealJobsEndWhereTheyStood(t *testing.T) {
	const (
		done2    = "0 all_reduce#2 4096 float32 done"
		done3    = "0 all_reduce#3 4096 float32 done"
		done4    = "0 all_reduce#4 4096 float32 done"
		done9    = "0 all_reduce#9 4096 float32 done"
		waiting3 = "0 all_reduce#3 4096 float32 launched"
		waiting4 = "0 all_reduce#4 4096 float32 launched"
	)
	for job, lastOperations := range map[string][]string{
		"healthy":      {done9, done9, done9},
		"hang":         {waiting4, waiting4, done3, waiting4},
		"mismatch":     {waiting4, "0 all_reduce#4 2048 float32 launched", waiting4},
		"second_group": {waiting3, waiting3, "2 all_reduce#3 1024 float32 launched", done2},
		"timed_out":    {done4, done4, done3},
	} {
		for rank, want := range lastOperations {
			record := mustRead(t, fmt.Sprintf("testdata/%s/pickle/rank_%d", job, rank))
			if got := summarize(record); got[len(got)-1] != want || record.Rank != rank {
				t.Errorf("%s has rank %d and ends in %q, want %q", record.Path, record.Rank, got[len(got)-1], want)
			}
			fromJSON := mustRead(t, fmt.Sprintf("testdata/%s/json/rank_%d.json", job, rank))
			if diff := cmp.Diff(record, fromJSON, ignoreFile, ignoreStack); diff != "" {
				t.Errorf("%s (-) and its JSON (+) differ:\n%s", record.Path, diff)
			}
		}
	}
}

func TestRealHealthyRanksAgree(t *testing.T) {
	want := []string{
		"0 all_reduce#1 4096 float32 done", "0 barrier#2 0 done", "0 broadcast#3 48 int64 done",
		"0 reduce#4 10 bfloat16 done", "0 all_gather#5 24 float32 done", "0 gather#6 -1 float32 done",
		"0 scatter#7 -1 float32 done", "0 alltoall#8 -1 float32 done", "0 all_reduce#9 4096 float32 done",
	}
	for rank := range 3 {
		got := summarize(mustRead(t, fmt.Sprintf("testdata/healthy/pickle/rank_%d", rank)))
		got = slices.DeleteFunc(got, func(line string) bool { return !strings.HasPrefix(line, "0 ") })
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("rank %d in the default group (-want +got):\n%s", rank, diff)
		}
	}
}

func TestRealGroupsAndFrames(t *testing.T) {
	record := mustRead(t, "testdata/hang/pickle/rank_2")
	want := []activity.Group{
		{Name: "0", Description: "default_pg", Size: 4, Place: 2, Members: []int{0, 1, 2, 3}, Launched: 3},
	}
	if diff := cmp.Diff(want, record.Groups); diff != "" || record.WorldSize != 4 {
		t.Errorf("WorldSize is %d, and the groups (-want +got):\n%s", record.WorldSize, diff)
	}
	if frame := (*record.Operations[2].Stack)[2]; frame.Function != "train_step" || frame.File != "record.py" {
		t.Errorf("the third frame is %+v", frame)
	}

	record = mustRead(t, "testdata/healthy/pickle/rank_2")
	want = []activity.Group{
		{Name: "0", Description: "default_pg", Place: 2, Launched: 9},
		{Name: "1", Description: "pair", Place: -1, Launched: 1},
	}
	if diff := cmp.Diff(want, record.Groups); diff != "" || !slices.Contains(record.Gaps, gapMembers) {
		t.Errorf("the gaps are %q, and the groups (-want +got):\n%s", record.Gaps, diff)
	}
}

func TestSavedFormsReadTheSame(t *testing.T) {
	converted := contentOf(t, "testdata/converted/rank_0.json")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(converted)
	if err != nil {
		t.Fatal(err)
	}
	want := mustRead(t, hangPickle)
	for name, data := range map[string][]byte{
		"pickled again": contentOf(t, "testdata/converted/rank_0.pkl"),
		"indented":      converted,
		"BOM and CRLF":  append([]byte("\xef\xbb\xbf"), bytes.ReplaceAll(converted, []byte("\n"), []byte("\r\n"))...),
		"UTF-16":        utf16,
		"floats":        bytes.ReplaceAll(converted, []byte("600000"), []byte("6e5")),
	} {
		if !Recognize(data[:min(len(data), 4096)]) {
			t.Errorf("%s: not recognized", name)
		}
		if diff := cmp.Diff(want, mustRead(t, writeTemp(t, "rank_0", data)), ignoreFile); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestRankComesFromTheName(t *testing.T) {
	data := contentOf(t, hangPickle)
	for name, want := range map[string]int{
		"nccl_trace_rank_3": 3, "2": 2, "job7.rank.01.json": 1, "rank3.pkl.bak": 3,
		"dump.pkl": -1, "rank_1_copy": -1, "pid_4242": -1, "99999999999999999999": -1,
	} {
		if got := mustRead(t, writeTemp(t, name, data)).Rank; got != want {
			t.Errorf("%s has rank %d, want %d", name, got, want)
		}
	}
}

func TestSeenIsTheFilesTimeIfThatCanBeTrue(t *testing.T) {
	path := writeTemp(t, "rank_0", contentOf(t, "testdata/timed_out/pickle/rank_0"))
	last := time.Unix(0, mustRead(t, path).Operations[3].Queued)
	later := last.Add(time.Minute).Truncate(time.Second)
	for _, c := range []struct {
		modified time.Time
		want     int64
		gaps     []string
	}{
		{later, later.UnixNano(), []string{gapGloo}},
		{last.Truncate(time.Second), last.UnixNano(), nil},
		{last.Add(-time.Minute), 0, nil},
	} {
		if err := os.Chtimes(path, c.modified, c.modified); err != nil {
			t.Fatal(err)
		}
		if record := mustRead(t, path); record.Seen != c.want || !slices.Equal(record.Gaps, c.gaps) {
			t.Errorf("written %v after the last launch: Seen is %d and the gaps are %q; want %d and %q",
				c.modified.Sub(last), record.Seen, record.Gaps, c.want, c.gaps)
		}
	}
}

func TestReadFromSeveralGoroutines(t *testing.T) {
	var readers sync.WaitGroup
	for rank := range 4 {
		readers.Go(func() {
			record, err := Read(fmt.Sprintf("testdata/hang/pickle/rank_%d", rank))
			if err != nil || record.Rank != rank {
				t.Errorf("rank %d gave %+v, %v", rank, record, err)
			}
		})
	}
	readers.Wait()
}

func TestRecognize(t *testing.T) {
	for _, c := range []struct {
		name string
		head []byte
		want bool
	}{
		{"a pickle", contentOf(t, hangPickle), true},
		{"JSON", contentOf(t, hangJSON), true},
		{"a pickle cut short", contentOf(t, hangPickle)[:60], true},
		{"JSON cut short", contentOf(t, hangJSON)[:60], true},
		{"a pickle with its entries first", encodePickle(dict{"entries", []any{dict{"collective_seq_id", 1}}}), true},
		{"JSON with its entries first", []byte(`{"entries":[{"collective_seq_id":1,`), true},
		{"nothing", nil, false},
		{"a checkpoint", []byte("PK\x03\x04archive/data.pkl\x80\x02}"), false},
		{"a pickled object", []byte("\x80\x02ccollections\nOrderedDict\n)RX\x09\x00\x00\x00pg_config"), false},
		{"a pickled list", encodePickle([]any{"pg_config"}), false},
		{"a memory snapshot", encodePickle(dict{"segments", []any{dict{"frames", stackOf("f")}}}), false},
		{"a profiler's trace", []byte(`{"schemaVersion":1,"distributedInfo":{"rank":0,"pg_config":[]}}`), false},
		{"other entries", []byte(`{"version":"1.2","entries":[{"name":"a"}]}`), false},
		{"a log", []byte(`[rank0]: "pg_config": {}`), false},
	} {
		if got := Recognize(c.head); got != c.want {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}

func TestEveryCutIsReportedAsOne(t *testing.T) {
	for _, path := range []string{hangPickle, hangJSON, "testdata/converted/rank_0.pkl"} {
		data := contentOf(t, path)
		for length := range data {
			if _, err := parse(data[:length]); !errors.Is(err, errCutShort) {
				t.Fatalf("the first %d bytes of %s gave %v", length, path, err)
			}
		}
	}
}

func TestBadFilesAreRefused(t *testing.T) {
	shared := &dict{}
	for range 12 {
		shared = &dict{"a", shared, "b", shared, "c", shared, "d", shared, "e", shared}
	}
	const start = "\x80\x02"
	for _, c := range []struct{ name, data, want string }{
		{"a call", start + "cos\nsystem\n)R.", "more than the plain data"},
		{"a list in itself", start + "]q\x00h\x00a.", "more than the plain data"},
		{"a huge string", start + "X\xff\xff\xff\xffabc.", "cut short"},
		{"a huge frame", start + "\x95\xff\xff\xff\xff\xff\xff\xff\x0f}.", "cut short"},
		{"growth through the memo", string(encodePickle(dict{"version", "2.10", "entries", shared})), "expand"},
		{"deep marks", start + strings.Repeat("](", 100), "nested more than 16"},
		{"deep tuples", start + "N" + strings.Repeat("\x85", 100), "nested more than 16"},
		{"many dicts", start + strings.Repeat("}", maxContainers+1), "2 million lists"},
		{"a key with no value", start + "}(Nu.", "damaged pickle"},
		{"an unknown reference", start + "h\x07.", "damaged pickle"},
		{"another pickle", string(encodePickle(dict{"version", "2.10"})), "not a dump"},
		{"deep JSON", `{"a":` + strings.Repeat("[", 100), "nested more than 16"},
		{"many JSON lists", `{"a":[` + strings.Repeat("[],", maxContainers) + "[]]}", "2 million lists"},
		{"many entries", string(encodePickle(dict{"entries", make([]any, maxEntries+1)})), "200000 entries"},
		{"many JSON entries", `{"entries":[` + strings.Repeat("{},", maxEntries) + "{}]}", "200000 entries"},
		{"a wrong type", `{"version":"2.10","entries":[{"op_id":"x"}]}`, `"x" is not a whole number`},
		{"an empty entry", `{"version":"2.10","entries":[{}]}`, "entry 0 lacks"},
		{"an early version", `{"version":"1.5","entries":[{"seq_id":1}]}`, `version is "1.5"`},
		{"text", "hello", "not a dump"},
	} {
		path := writeTemp(t, "rank_0", []byte(c.data))
		if _, err := Read(path); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s gave %v, want %q", c.name, err, c.want)
		}
	}
}

func TestLargeFileIsRefusedByName(t *testing.T) {
	path := writeTemp(t, "rank_0", nil)
	if err := os.Truncate(path, maxBytes+1); err != nil {
		t.Fatal(err)
	}
	if _, err := Read(path); !errors.Is(err, errTooLarge) || !strings.Contains(err.Error(), path) {
		t.Errorf("got %v", err)
	}
}
