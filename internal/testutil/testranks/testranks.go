// Package testranks runs a test as several processes, which talk through files and so need no MPI.
package testranks

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

const rankVariable, folderVariable = "NCCLRUN_TEST_RANK", "NCCLRUN_TEST_FOLDER"

// Run runs a top-level test again in each of size new processes, where it calls body. A rank that fails ends the
// exchanges of the others. One that takes longer than limit prints where its goroutines stand.
func Run(t *testing.T, size int, limit time.Duration, body func(world *World)) {
	t.Helper()
	if rank, err := strconv.Atoi(os.Getenv(rankVariable)); err == nil {
		world := &World{folder: os.Getenv(folderVariable), me: rank}
		for member := range size {
			world.members = append(world.members, member)
		}
		body(world)
		return
	}
	t.Parallel()
	folder := t.TempDir()
	ctx, cancel := context.WithTimeout(t.Context(), limit+5*time.Second)
	defer cancel()
	var running sync.WaitGroup
	for rank := range size {
		running.Go(func() {
			cmd := exec.CommandContext(ctx, os.Args[0], "-test.v", "-test.run=^"+regexp.QuoteMeta(t.Name())+"$", "-test.timeout="+limit.String())
			cmd.Env = append(os.Environ(), fmt.Sprint(rankVariable, "=", rank), folderVariable+"="+folder, "NCCL_SOCKET_IFNAME=lo")
			out, err := cmd.CombinedOutput()
			text := strings.ReplaceAll(regexp.MustCompile(`(?m)^=== .*\n`).ReplaceAllString(string(out), ""), "\n", "\n| ")
			if err != nil {
				t.Errorf("rank %d: %v\n| %s", rank, err, text)
				_ = os.WriteFile(filepath.Join(folder, "failed"), nil, 0o644) // or the others run to their limit
			} else if rank == 0 {
				t.Logf("rank 0:\n| %s", text)
			}
		})
	}
	running.Wait()
}

// World is the processes of a test, or some of them.
type World struct {
	folder    string
	me        int
	members   []int
	name      string
	exchanges int
}

func (w *World) Rank() int      { return slices.Index(w.members, w.me) }
func (w *World) Size() int      { return len(w.members) }
func (w *World) Members() []int { return w.members }

// Team gives some of the processes a world whose exchanges are apart from those of any other name.
func (w *World) Team(name string, members ...int) *World {
	return &World{folder: w.folder, me: w.me, members: members, name: strings.ReplaceAll(name, "/", "-")}
}

func (w *World) Barrier(ctx context.Context) error {
	_, err := w.AllGather(ctx, nil)
	return err
}

func (w *World) Broadcast(ctx context.Context, root int, data []byte) error {
	all, err := w.AllGather(ctx, data)
	if err == nil {
		copy(data, all[root])
	}
	return err
}

func (w *World) AllGather(ctx context.Context, mine []byte) ([][]byte, error) {
	w.exchanges++
	file := func(member int) string {
		return filepath.Join(w.folder, fmt.Sprintf("%s.%d.%d", w.name, w.exchanges, member))
	}
	if err := os.WriteFile(file(w.me)+".part", mine, 0o644); err != nil {
		return nil, err
	}
	if err := os.Rename(file(w.me)+".part", file(w.me)); err != nil {
		return nil, err
	}
	var all [][]byte
	for len(all) < len(w.members) {
		awaited := w.members[len(all)]
		if data, err := os.ReadFile(file(awaited)); err == nil {
			all = append(all, data)
		} else if _, err := os.Stat(filepath.Join(w.folder, "failed")); err == nil {
			return nil, fmt.Errorf("a rank failed while this one waited for rank %d", awaited)
		} else if ctx.Err() != nil {
			return nil, fmt.Errorf("waiting for rank %d: %w", awaited, ctx.Err())
		} else {
			time.Sleep(time.Millisecond)
		}
	}
	return all, nil
}
