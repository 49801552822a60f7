package bootstrap_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/ncclrun/ncclrun/bootstrap"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
	"github.com/ncclrun/ncclrun/internal/transport/mpi"
)

// isRank reports whether this process is one that underMPI started.
func isRank() bool { return bootstrap.Launched().Size > 0 }

// underMPI runs the calling test again as three ranks, and gives their output and mpirun's exit code.
func underMPI(t *testing.T) (output string, code int) {
	t.Helper()
	if !mpi.InBuild {
		testenv.Missing(t, "a build with -tags mpi")
	}
	cmd := exec.Command("mpirun", "--allow-run-as-root", "--oversubscribe", "-np", "3",
		os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$", "-test.timeout=1m")
	cmd.Env = append(os.Environ(), "TMPDIR="+t.TempDir())
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return string(out), cmd.ProcessState.ExitCode()
}

// inWorldOfThree calls test on each of three ranks of real MPI.
func inWorldOfThree(t *testing.T, test func(ctx context.Context, world *bootstrap.World)) {
	t.Helper()
	if !isRank() {
		output, code := underMPI(t)
		if passed := strings.Count(output, "--- PASS"); code != 0 || passed != 3 {
			t.Fatalf("%d of 3 ranks passed, and mpirun exited with %d:\n%s", passed, code, output)
		}
		return
	}
	ok(t, "Run", bootstrap.Run(t.Context(), func(ctx context.Context, world *bootstrap.World) error {
		test(ctx, world)
		return nil
	}))
}

func ok(t *testing.T, call string, err error) {
	t.Helper()
	if err != nil {
		t.Errorf("%s: %v", call, err)
	}
}

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s differs (-want +got):\n%s", what, diff)
	}
}

func TestTheWorldsExchanges(t *testing.T) {
	inWorldOfThree(t, func(ctx context.Context, w *bootstrap.World) {
		equal(t, "the size", w.Size(), 3)
		equal(t, "the local rank", w.LocalRank(), w.Rank())
		if _, err := bootstrap.Init(ctx); err == nil {
			t.Error("a second Init succeeded")
		}

		sum, most, word := []float64{float64(w.Rank())}, []float64{float64(w.Rank())}, []byte{byte(w.Rank())}
		ok(t, "Sum", w.Sum(ctx, sum))
		ok(t, "Max", w.Max(ctx, most))
		ok(t, "Broadcast", w.Broadcast(ctx, 1, word))
		all, err := w.AllGather(ctx, bytes.Repeat([]byte("x"), w.Rank()))
		ok(t, "AllGather", err)
		equal(t, "the sum", sum, []float64{3})
		equal(t, "the maximum", most, []float64{2})
		equal(t, "what was broadcast", word, []byte{1})
		equal(t, "what was gathered", all, [][]byte{{}, []byte("x"), []byte("xx")})

		ok(t, "Close", w.Close())
		ok(t, "a second Close", w.Close())
		if w.Barrier(ctx) == nil {
			t.Error("a Barrier after Close succeeded")
		}
	})
}

func TestRollCallsAndGroupsWorkWhileARankIsStuck(t *testing.T) {
	inWorldOfThree(t, func(ctx context.Context, w *bootstrap.World) {
		w.Answer(func(_ int, question []byte) []byte { return fmt.Append(question, w.Rank()) })
		defer func() { ok(t, "the last Barrier", w.Barrier(ctx)) }()
		if w.Rank() == 1 {
			return // It waits in that barrier from now on.
		}

		replies, err := w.RollCall(ctx, []int{1}, []byte("rank "))
		ok(t, "RollCall", err)
		equal(t, "the replies", replies, map[int][]byte{1: []byte("rank 1")})

		everyone, _ := w.Group(w.Members(), 0)
		brief, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
		defer cancel()
		if err := everyone.Barrier(brief); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a barrier with the stuck rank gave %v, want the context's error", err)
		}

		everyone, _ = w.Group(w.Members(), 1)
		if err := everyone.Broadcast(brief, 0, []byte{1}); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a broadcast with the stuck rank gave %v, want the context's error", err)
		}

		others, _ := w.Group([]int{2, 0}, 1)
		all, err := others.AllGather(ctx, []byte{byte(w.Rank())})
		ok(t, "AllGather", err)
		equal(t, "what was gathered", all, [][]byte{{2}, {0}})
	})
}

func TestGroupsOfOneRoundDoNotTakeEachOthersMessages(t *testing.T) {
	inWorldOfThree(t, func(ctx context.Context, w *bootstrap.World) {
		sumOften := func(members []int) {
			group, _ := w.Group(members, 0)
			for i := range 100 {
				values := []float64{float64(1000*len(members) + i)}
				want := []float64{values[0] * float64(len(members))}
				ok(t, "Sum", group.Sum(ctx, values))
				equal(t, fmt.Sprint("the sum over ", members), values, want)
			}
		}
		var running sync.WaitGroup
		running.Go(func() { sumOften([]int{0, 1, 2}) })
		if w.Rank() != 2 {
			running.Go(func() { sumOften([]int{0, 1}) })
		}
		running.Wait()
	})
}

// MPI sends a long message in several steps, so a short one that follows could overtake it.
func TestLongAndShortMessagesOfAGroupKeepTheirOrder(t *testing.T) {
	inWorldOfThree(t, func(ctx context.Context, w *bootstrap.World) {
		group, _ := w.Group(w.Members(), 0)
		for i, length := range []int{4 << 20, 1, 1 << 20, 0, 100} {
			want := bytes.Repeat([]byte{byte(i + 1)}, length)
			data := make([]byte, length)
			if w.Rank() == 1 {
				copy(data, want)
			}
			ok(t, "Broadcast", group.Broadcast(ctx, 1, data))
			if !bytes.Equal(data, want) {
				t.Errorf("the message of %d bytes arrived changed", length)
			}
		}
	})
}

func TestRunEndsTheJobWhenOneRankFails(t *testing.T) {
	for name, c := range map[string]struct {
		fail func() error
		says string
	}{
		"error": {func() error { return errors.New("out of luck") }, "out of luck"},
		"panic": {func() error { panic("out of luck") }, "panic: out of luck"},
	} {
		t.Run(name, func(t *testing.T) {
			if isRank() {
				err := bootstrap.Run(t.Context(), func(ctx context.Context, w *bootstrap.World) error {
					if w.Rank() == 1 {
						return c.fail()
					}
					return w.Barrier(ctx)
				})
				t.Fatalf("Run returned %v", err)
			}
			output, code := underMPI(t)
			equal(t, "mpirun's exit code", code, 1)
			if !regexp.MustCompile(`rank 1 on \S+: ` + c.says).MatchString(output) {
				t.Errorf("the output does not name the rank and the cause:\n%s", output)
			}
		})
	}
}
