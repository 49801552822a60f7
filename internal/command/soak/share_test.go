package soak

import (
	"fmt"
	"slices"
	"testing"

	"github.com/rs/zerolog"

	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/measure"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

func TestSummariesAreKeptByTheRanksMostLikelyToReport(t *testing.T) {
	for name, test := range map[string]struct {
		first, end int
		hostOf     func(rank int) int
		want       []int
	}{
		"a small job": {
			end: 3, hostOf: func(int) int { return 0 },
			want: []int{0, 1, 2},
		},
		"six to a host": {
			end: 600, hostOf: func(rank int) int { return rank / 6 },
			want: []int{0, 1, 2, 3, 4, 5, 6, 7, 12, 18, 24, 30, 36, 42},
		},
		"after the first host is lost": {
			first: 8, end: 32, hostOf: func(rank int) int { return rank / 8 },
			want: []int{8, 9, 10, 11, 12, 13, 14, 15, 16, 24},
		},
		"hosts in turn": {
			end: 600, hostOf: func(rank int) int { return rank % 100 },
			want: []int{0, 1, 2, 3, 4, 5, 6, 7},
		},
	} {
		var ranks []result.Rank
		var members []int
		for rank := range test.end {
			ranks = append(ranks, result.Rank{Rank: rank, Host: fmt.Sprint("node", test.hostOf(rank))})
			members = append(members, rank)
		}
		if got := keepersOf(members[test.first:], ranks); !slices.Equal(got, test.want) {
			t.Errorf("%s: the keepers are %v, want %v", name, got, test.want)
		}
	}
}

func TestOnlyARankWithoutTheSummariesSaysThatTheyAreLost(t *testing.T) {
	config := job.Config{Alone: true, OwnSignals: true, Log: zerolog.Nop()}
	job.Run(config, func(j *job.Job) error {
		r := &runner{
			Session: &measure.Session{Job: j},
			stats:   newStatistics(Options{}, nil),
			sensors: &sensors{uuid: "GPU-1"},
		}
		read := account{GPU: &result.SoakGPU{}}
		for i, step := range []struct {
			all       []account
			wantGPUs  int
			wantNotes []string
		}{
			{all: nil, wantNotes: []string{lostNote}},
			{all: []account{read, read}, wantGPUs: 2}, // A shrink has made this rank a keeper.
			{all: []account{read, {}}, wantGPUs: 1, wantNotes: []string{unreadNote}},
		} {
			r.recordSensors(step.all)
			if notes := j.Snapshot().Notes; len(r.stats.GPUs) != step.wantGPUs || !slices.Equal(notes, step.wantNotes) {
				t.Errorf("step %d gives %d GPUs and the notes %q, want %d and %q",
					i, len(r.stats.GPUs), notes, step.wantGPUs, step.wantNotes)
			}
		}
		return nil
	})
}
