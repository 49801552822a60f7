package flightrecorder

import (
	"encoding/json"
	"hash/maphash"
	"slices"
	"sync"
	"unique"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// A job's dumps repeat the same names, member lists and stacks, so its records share one copy of each.
var (
	memberLists table[string, []int]
	stacks      table[uint64, *[]result.Frame]
	stackSeed   = maphash.MakeSeed()
)

func intern(text string) string { return unique.Make(text).Value() }

// maxTableBytes bounds what a table keeps alive. A full table starts again, which costs only some sharing.
const maxTableBytes = 64 << 20

type table[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]V
	bytes  int
}

// get gives the value of a key. If there is none, it calls create, which also says about how large the value is.
func (t *table[K, V]) get(key K, create func() (value V, bytes int)) V {
	t.mu.Lock()
	defer t.mu.Unlock()
	if value, found := t.values[key]; found {
		return value
	}
	if t.values == nil || t.bytes > maxTableBytes {
		t.values = map[K]V{}
		t.bytes = 0
	}
	value, bytes := create()
	t.values[key] = value
	t.bytes += bytes
	return value
}

// sharedMembers reads a list such as "[0, 2]". It gives nil for one that is empty, or is not of ranks.
func sharedMembers(text string) []int {
	return memberLists.get(text, func() ([]int, int) {
		var members []int
		err := json.Unmarshal([]byte(text), &members)
		if err != nil || len(members) == 0 || slices.Min(members) < 0 || slices.Max(members) >= maxRanks {
			return nil, len(text)
		}
		return slices.Clip(members), len(text) + 8*len(members)
	})
}

// sharedStack gives a stack equal to frames, which it may keep, or nil if there are none.
func sharedStack(frames []result.Frame) *[]result.Frame {
	if len(frames) == 0 {
		return nil
	}
	var hash maphash.Hash
	hash.SetSeed(stackSeed)
	for _, frame := range frames {
		maphash.WriteComparable(&hash, frame)
	}
	stack := stacks.get(hash.Sum64(), func() (*[]result.Frame, int) {
		bytes := 0
		for i, frame := range frames {
			frames[i].Function = intern(frame.Function)
			frames[i].File = intern(frame.File)
			bytes += len(frame.Function) + len(frame.File) + 40
		}
		return &frames, bytes
	})
	if !slices.Equal(*stack, frames) {
		return &frames
	}
	return stack
}
