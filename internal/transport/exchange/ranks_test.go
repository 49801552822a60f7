package exchange_test

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

func TestRanksTravelAsRuns(t *testing.T) {
	for want, ranks := range map[string]exchange.Ranks{
		"null":                  nil,
		"[[7,7]]":               {7},
		"[[0,3],[5,5],[8,9]]":   {0, 1, 2, 3, 5, 8, 9},
		"[[4,5],[5,5],[-1,-1]]": {4, 5, 5, -1},
	} {
		text, err := json.Marshal(ranks)
		if err != nil || string(text) != want {
			t.Errorf("%v is sent as %s (%v), want %s", ranks, text, err, want)
		}
		received := exchange.Ranks{99}
		if err := json.Unmarshal(text, &received); err != nil || !slices.Equal(received, ranks) {
			t.Errorf("%v arrives as %v (%v)", ranks, received, err)
		}
	}
}
