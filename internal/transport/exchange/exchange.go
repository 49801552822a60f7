// Package exchange passes typed values between the members of a team. It holds the command's one way to gather, to
// broadcast and to agree on a failure. Every member calls the same functions in the same order.
//
// Values travel as JSON, so only their exported fields arrive.
package exchange

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
)

// Team is a set of processes that can exchange bytes: a *bootstrap.World or a *bootstrap.Group, which document the
// methods. A member's number is its place in Members.
type Team interface {
	Rank() int
	Size() int
	Members() []int
	Barrier(ctx context.Context) error
	Broadcast(ctx context.Context, root int, data []byte) error
	Sum(ctx context.Context, values []float64) error
	Max(ctx context.Context, values []float64) error
	Gather(ctx context.Context, mine []byte) ([][]byte, error)
	AllGather(ctx context.Context, mine []byte) ([][]byte, error)
}

// Gather gives the first member every member's value, in order. The others get nil.
func Gather[T any](ctx context.Context, team Team, mine T) ([]T, error) {
	return collect(ctx, team.Gather, mine)
}

// AllGather gives every member every member's value, in order. The bytes moved grow with the square of the team, so
// where one member can draw the conclusion, use Gather and Broadcast.
func AllGather[T any](ctx context.Context, team Team, mine T) ([]T, error) {
	return collect(ctx, team.AllGather, mine)
}

func collect[T any](ctx context.Context, gather func(context.Context, []byte) ([][]byte, error), mine T) ([]T, error) {
	text, err := json.Marshal(mine)
	if err != nil {
		return nil, err
	}
	texts, err := gather(ctx, text)
	if err != nil || texts == nil {
		return nil, err
	}
	all := make([]T, len(texts))
	for member, text := range texts {
		if err := decode(member, text, &all[member]); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// Broadcast gives every member root's value, whatever its length. The values that the others pass are ignored.
func Broadcast[T any](ctx context.Context, team Team, root int, value T) (T, error) {
	var received T
	var text []byte
	if team.Rank() == root {
		var err error
		if text, err = json.Marshal(value); err != nil {
			return received, err
		}
	}
	length := binary.LittleEndian.AppendUint64(nil, uint64(len(text)))
	if err := team.Broadcast(ctx, root, length); err != nil {
		return received, err
	}
	if team.Rank() != root {
		text = make([]byte, binary.LittleEndian.Uint64(length))
	}
	if err := team.Broadcast(ctx, root, text); err != nil {
		return received, err
	}
	err := decode(root, text, &received)
	return received, err
}

func decode(member int, text []byte, value any) error {
	if err := json.Unmarshal(text, value); err != nil {
		return fmt.Errorf("rank %d runs another version of this program: %w", member, err)
	}
	return nil
}

// Any reports whether a condition holds on any member.
func Any(ctx context.Context, team Team, holds bool) (bool, error) {
	flag := []float64{0}
	if holds {
		flag[0] = 1
	}
	err := team.Max(ctx, flag)
	return flag[0] > 0, err
}

// Agree settles how a step went. Each member passes its failure, or nil if it had none.
//
// If no member failed, all get nil, at the cost of one reduction. Otherwise the first member calls decide with the
// failures, indexed by member and nil for those that had none, and all get what it returns.
func Agree[F, V any](ctx context.Context, team Team, failure *F, decide func(failures []*F) V) (*V, error) {
	failed, err := Any(ctx, team, failure != nil)
	if err != nil || !failed {
		return nil, err
	}
	failures, err := Gather(ctx, team, failure)
	if err != nil {
		return nil, err
	}
	var verdict V
	if team.Rank() == 0 {
		verdict = decide(failures)
	}
	if verdict, err = Broadcast(ctx, team, 0, verdict); err != nil {
		return nil, err
	}
	return &verdict, nil
}

// FirstFailure is Agree for an error. All get the text of the first member's that had one, or nil if none did.
func FirstFailure(ctx context.Context, team Team, outcome error) (*string, error) {
	var text *string
	if outcome != nil {
		text = new(outcome.Error())
	}
	return Agree(ctx, team, text, func(texts []*string) string { return *cmp.Or(texts...) })
}
