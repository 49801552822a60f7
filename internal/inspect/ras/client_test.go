package ras

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/exit"
)

type parser func([]byte) (*Look, error)

// A text reply has no mark at its end, so the last warning can be lost unseen. No error or mismatch can.
func TestACutOffReplyHidesNoFault(t *testing.T) {
	parsers := map[string]parser{
		"2.32-behind-1.json":  parseJSON,
		"2.32-stopped-1.json": parseJSON,
		"2.28-behind-1.txt":   parseText,
		"2.28-stopped-1.txt":  parseText,
	}
	for name, parse := range parsers {
		reply := []byte(strings.TrimSpace(recorded(t, name)))
		for end := range reply {
			look, err := parse(reply[:end])
			switch {
			case errors.Is(err, errCutOff):
			case err != nil:
				t.Fatalf("%s, cut to %d bytes: got %v, want %v", name, end, err, errCutOff)
			case len(look.Problems) == 0 || look.Problems[0].Kind == kindTimeout:
				t.Fatalf("%s, cut to %d bytes, was read without its fault: %+v", name, end, look)
			}
		}
	}
}

func TestOtherRepliesAreRefused(t *testing.T) {
	wantByReply := map[string]string{
		strings.Repeat("x", maxReply+1): "larger than 64 MiB",
		"hello\n":                       "not a status report",
		`{"a": 1}`:                      "try --text",
	}
	for reply, want := range wantByReply {
		_, err := serve(t, reply).Look(t.Context())
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got the error %v, want one with %q", reply, err, want)
		}
	}
}

func TestOwnJobAsksTheListenerOfThisProcess(t *testing.T) {
	client := serve(t, recorded(t, "2.28-behind-1.txt"))

	const want = "NCCL's RAS says: MISMATCH in communicator "
	if got := OwnJob(t.Context(), client.Address); !strings.HasPrefix(got, want) {
		t.Errorf("got %q, want it to start with %q", got, want)
	}
}

func TestAddressesAreCompleted(t *testing.T) {
	wantByGiven := map[string]string{
		"":        "localhost:28028",
		"node1":   "node1:28028",
		"28029":   "localhost:28029",
		"[::1]:5": "[::1]:5",
	}
	for given, want := range wantByGiven {
		got, err := Address(given)
		if err != nil {
			t.Errorf("%q: %v", given, err)
		} else if got != want {
			t.Errorf("%q: got %q, want %q", given, got, want)
		}
	}
}

func TestBadAddressesAreRefused(t *testing.T) {
	for _, given := range []string{"a:b", "a:70000"} {
		got, err := Address(given)
		if exit.CodeOf(err) != exit.Usage {
			t.Errorf("%q: got the error %v, want one of usage", given, err)
		}
		if got != "" {
			t.Errorf("%q: got the address %q, want none", given, got)
		}
	}
}

func FuzzReplies(f *testing.F) {
	entries, _ := os.ReadDir("testdata")
	for _, entry := range entries {
		f.Add([]byte(recorded(f, entry.Name())))
	}

	f.Fuzz(func(t *testing.T, reply []byte) {
		for _, parse := range []parser{parseJSON, parseText} {
			look, err := parse(reply)
			if err != nil {
				continue
			}

			var out strings.Builder
			Print(&out, look, Judge(look, look, time.Second))
			if strings.Contains(out.String(), "\x1b") {
				t.Errorf("an escape was printed: %q", &out)
			}
		}
	})
}
