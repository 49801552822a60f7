package ras

import (
	"bufio"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// recorded is a reply to VERBOSE STATUS from a real job of three ranks. Its name starts with NCCL's release.
func recorded(t testing.TB, name string) string {
	t.Helper()
	reply, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(reply)
}

// serve gives the replies in turn, and then stops listening if ends is set, or else repeats the last.
func serve(t *testing.T, ends bool, replies ...string) *Client {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	var served atomic.Int32
	answer := func(conn net.Conn) {
		defer conn.Close()
		for lines := bufio.NewScanner(conn); lines.Scan(); {
			switch command := lines.Text(); {
			case command == "VERBOSE STATUS":
				n := int(served.Add(1))
				if ends && n == len(replies) {
					_ = listener.Close()
				}
				_, _ = io.WriteString(conn, replies[min(n, len(replies))-1])
				return
			case strings.HasPrefix(command, "CLIENT PROTOCOL"):
				_, _ = io.WriteString(conn, "SERVER PROTOCOL 2\n")
			case command == "SET FORMAT json" && !strings.HasPrefix(replies[0], "{"):
				_, _ = io.WriteString(conn, "ERROR: Unknown command SET FORMAT json\n")
			default:
				_, _ = io.WriteString(conn, "OK\n")
			}
		}
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go answer(conn)
		}
	}()
	return &Client{Address: listener.Addr().String(), Timeout: 20 * time.Second}
}

func TestRecordedJobs(t *testing.T) {
	for _, c := range []struct {
		first, second string
		movement      result.Movement
		blamed        []int
		says          string
	}{
		{"2.32-moving-1.json", "2.32-moving-2.json", result.Moving, nil, "NCCL 2.32.3, 1 node, 3 processes, 3 GPUs"},
		{"2.32-moving-1.json", "2.32-moving-1.json", result.Idle, nil, "IDLE"},
		{"2.32-moving-1.txt", "2.32-moving-2.txt", result.Unknown, nil, "RUNNING"},
		{"2.32-behind-1.json", "2.32-behind-1.json", result.Stuck, []int{1}, "1 rank at AllReduce 10, others at up to 11"},
		{"2.32-behind-1.txt", "2.32-behind-1.txt", result.Stuck, []int{1}, "MISMATCH"},
		{"2.28-behind-1.txt", "2.28-behind-1.txt", result.Stuck, []int{1}, "NCCL 2.28.3"},
		{"2.32-stopped-1.json", "2.32-stopped-1.json", result.Stuck, []int{2}, "no answer from 1 rank: rank 2 on 127.0.0.1 (pid 980"},
		{"2.32-stopped-1.txt", "2.32-stopped-1.txt", "", []int{2}, "INCOMPLETE"},
		{"2.28-stopped-1.txt", "2.28-stopped-1.txt", "", []int{2}, "TIMEOUT"},
	} {
		var out strings.Builder
		var report result.Report
		if err := Status(t.Context(), serve(t, false, recorded(t, c.first), recorded(t, c.second)), 0, false, &out, &report); err != nil {
			t.Fatal(c.first, err)
		}
		var blamed []int
		for _, finding := range report.Findings {
			blamed = append(blamed, finding.Ranks...)
		}
		if c.movement != "" && report.RAS.Movement != c.movement || !slices.Equal(blamed, c.blamed) || report.HasErrors() != (c.blamed != nil) || !strings.Contains(out.String(), c.says) {
			t.Errorf("%s: %s, blaming %v:\n%s", c.first, report.RAS.Movement, blamed, &out)
		}
	}
}

func TestDifferingCountsThatMoveAreNotStuck(t *testing.T) {
	for _, name := range []string{"2.32-behind-1.json", "2.28-behind-1.txt"} {
		first := recorded(t, name)
		second := strings.NewReplacer(`"AllReduce": 1`, `"AllReduce": 2`, "operation 1", "operation 2").Replace(first)
		var report result.Report
		if err := Status(t.Context(), serve(t, false, first, second), 0, false, io.Discard, &report); err != nil || report.RAS.Movement != result.Moving || report.HasErrors() {
			t.Errorf("%s: %v, %+v", name, err, report.RAS)
		}
	}
}

func TestAWatchEndsWithTheJob(t *testing.T) {
	var out strings.Builder
	first, second := recorded(t, "2.32-moving-1.json"), recorded(t, "2.32-moving-2.json")
	err := Status(t.Context(), serve(t, true, first, second, second), 0, true, &out, &result.Report{})
	if text := out.String(); err != nil || !strings.Contains(text, "MOVING") || !strings.Contains(text, "IDLE") || !strings.HasSuffix(text, "The job has ended.\n") {
		t.Errorf("%v\n%s", err, text)
	}
}

// A text reply has no mark at its end, so the last warning can be lost unseen. No error or mismatch can.
func TestACutOffReplyHidesNoFault(t *testing.T) {
	for name, parse := range map[string]func([]byte) (*Look, error){
		"2.32-behind-1.json": parseJSON, "2.32-stopped-1.json": parseJSON, "2.28-behind-1.txt": parseText, "2.28-stopped-1.txt": parseText,
	} {
		reply := []byte(strings.TrimSpace(recorded(t, name)))
		for end := range reply {
			look, err := parse(reply[:end])
			if !errors.Is(err, errCutOff) && (err != nil || len(look.Problems) == 0 || look.Problems[0].Kind == timeout) {
				t.Fatalf("%s, cut to %d bytes: %v, %+v", name, end, err, look)
			}
		}
	}
}

func TestOtherRepliesAreRefused(t *testing.T) {
	for reply, want := range map[string]string{strings.Repeat("x", maxReply+1): "larger than 64 MiB", "hello\n": "not a status report", `{"a": 1}`: "try --text"} {
		if _, err := serve(t, false, reply).Look(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAddresses(t *testing.T) {
	for given, want := range map[string]string{"": "localhost:28028", "node1": "node1:28028", "28029": "localhost:28029", "[::1]:5": "[::1]:5", "a:b": "", "a:70000": ""} {
		if got, err := Address(given); got != want || (want == "") != (exit.CodeOf(err) == exit.Usage) {
			t.Errorf("%q: %q, %v", given, got, err)
		}
	}
}

func FuzzReplies(f *testing.F) {
	entries, _ := os.ReadDir("testdata")
	for _, entry := range entries {
		f.Add([]byte(recorded(f, entry.Name())))
	}
	f.Fuzz(func(t *testing.T, reply []byte) {
		for _, parse := range []func([]byte) (*Look, error){parseJSON, parseText} {
			if look, err := parse(reply); err == nil {
				var out strings.Builder
				if Print(&out, look, Judge(look, look, time.Second)); strings.Contains(out.String(), "\x1b") {
					t.Errorf("an escape was printed: %q", &out)
				}
			}
		}
	})
}
