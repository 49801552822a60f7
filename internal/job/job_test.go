package job

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// sceneOf has six processes, two to a host.
func sceneOf(states map[int]state) scene {
	return newScene(states, []int{0, 1, 2, 3, 4, 5}, func(process int) []result.Rank {
		return []result.Rank{{Rank: process, Host: fmt.Sprint("node", process/2)}}
	})
}

func TestAStallBlamesThoseAtFault(t *testing.T) {
	const silent = 0
	for _, c := range []struct {
		steps [6]uint64
		want  []int
		says  string
	}{
		{[6]uint64{5, 5, silent, 4, 5, 6}, []int{2}, "did not answer"},
		{[6]uint64{5, 5, 5, 4, 5, 6}, []int{3}, "fell behind"},
		{[6]uint64{5, 5, 5, 5, 5, 5}, nil, "none can be named"},
		{[6]uint64{5, 5, silent, silent, silent, silent}, []int{0, 1}, "can reach no other host"},
		{[6]uint64{5, silent, silent, silent, silent, silent}, []int{1, 2, 3, 4, 5}, "did not answer"},
	} {
		states := map[int]state{}
		for process, step := range c.steps {
			if step != silent {
				states[process] = state{Step: step, Phase: Running}
			}
		}
		if f := sceneOf(states).stall(time.Second); !slices.Equal(f.Ranks, c.want) || !strings.Contains(f.Message, c.says) {
			t.Errorf("%v: %+v", c.steps, f)
		}
	}
}

func TestThoseThatLostAPeerAreNotBlamed(t *testing.T) {
	lost := state{Failure: &failure{Code: exit.NCCL, Message: "connection closed"}}
	code, findings := sceneOf(map[int]state{0: {}, 1: lost, 3: lost, 4: {}, 5: {}}).failures()
	if code != exit.NCCL || len(findings) != 2 || !slices.Equal(findings[0].Ranks, []int{2}) || findings[1].Ranks != nil {
		t.Errorf("%d, %+v", code, findings)
	}
}

func TestAFileIsWrittenWholeOrNotAtAll(t *testing.T) {
	dir := t.TempDir()
	path, link := filepath.Join(dir, "file"), filepath.Join(dir, "link")
	if err := errors.Join(os.WriteFile(path, []byte("old"), 0o600), os.Symlink(path, link)); err != nil {
		t.Fatal(err)
	}
	for want, outcome := range []error{errors.New("no space"), ErrNothingToWrite, nil} {
		_, err := Output{link, func(out io.Writer, _ *result.Report) error {
			_, _ = out.Write(make([]byte, 1<<17))
			return outcome
		}}.save(&result.Report{})
		info, _ := os.Stat(path)
		if entries, _ := os.ReadDir(dir); (err != nil) != (want == 0) || (info.Size() == 3) != (outcome != nil) || len(entries) != 2 || info.Mode() != 0o600 {
			t.Errorf("after %v: %v, %d bytes of mode %v, %v", outcome, err, info.Size(), info.Mode(), entries)
		}
	}
}
