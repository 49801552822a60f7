package main

import (
	"slices"
	"testing"
)

func TestSizesRoundedDownAreJudged(t *testing.T) {
	for _, c := range []struct{ reported, want []int64 }{
		{
			reported: []int64{8, 16, 4096, 8192, 16384, 8 << 20, 16 << 20, 1 << 30},
			want:     []int64{8, 8192, 8 << 20, 1 << 30},
		},
		{
			reported: []int64{48, 4080, 8176, 16368, 8388592, 16777200, 1073741808},
			want:     []int64{48, 8176, 8388592, 1073741808},
		},
	} {
		if got := judgedSizes(c.reported); !slices.Equal(got, c.want) {
			t.Errorf("judgedSizes(%v): got %v, want %v", c.reported, got, c.want)
		}
	}
}
