package hostcheck

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/ncclrun/ncclrun/internal/inspect/ncclenv"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// maxVariants bounds the broadcasts when a variable is different on every rank.
const maxVariants = 32

// processFacts gives what ought to be the same in every process of a job.
func processFacts(m machine, software result.Software, settings *ncclenv.Settings) map[string]string {
	facts := settings.Comparable()
	facts["the NCCL version"] = software.NCCL
	facts["the CUDA version"] = software.CUDADriver
	facts["the driver version"] = m.driverVersion()
	facts["the MPI library"] = software.MPI
	return facts
}

// compareRanks gives rank 0 a finding for each fact on which the ranks differ. Every rank calls it.
//
// When all ranks agree, it costs one reduction of two numbers. When they do not, rank 0 gathers a digest from each, and
// only one rank of each variant sends the facts themselves.
func compareRanks(ctx context.Context, world World, facts map[string]string) ([]result.Finding, error) {
	digest := digestOf(facts)
	same, err := sameEverywhere(ctx, world, digest)
	if err != nil || same {
		return nil, err
	}

	digests, err := exchange.Gather(ctx, world, digest)
	if err != nil {
		return nil, err
	}
	variants, leftOut := variantsOf(slices.All(digests))
	if err := fetchFacts(ctx, world, variants, facts); err != nil {
		return nil, err
	}
	return describeVariants(world, variants, leftOut), nil
}

// describeVariants gives a finding for each fact on which the variants differ, and one for any ranks left out.
func describeVariants(world Hosts, variants []variant, leftOut []int) []result.Finding {
	findings := differences(world, variants, perRank)
	if len(leftOut) > 0 {
		findings = append(findings, result.Finding{
			Severity: result.Warning,
			Kind:     "differs",
			Message:  "settings differ in too many ways to compare those of " + human.Ranks(leftOut),
			Fix:      "Make the variables above the same everywhere, and run again.",
		})
	}
	return findings
}

// digestOf hashes facts to 53 bits, which a float64 holds exactly.
func digestOf(facts map[string]string) uint64 {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", facts)) // fmt prints a map in the order of its keys
	return binary.BigEndian.Uint64(sum[:]) >> (64 - 53)
}

// sameEverywhere reports whether every rank has the same digest, which is so if the largest is also the smallest.
func sameEverywhere(ctx context.Context, world World, digest uint64) (bool, error) {
	extremes := []float64{float64(digest), -float64(digest)}
	if err := world.Max(ctx, extremes); err != nil {
		return false, err
	}
	largest, smallest := extremes[0], -extremes[1]
	return largest == smallest, nil
}

// variantsOf groups ranks by digest, the commonest first. The ranks of any variants beyond maxVariants are left out.
// digests yields the ranks in order.
func variantsOf(digests iter.Seq2[int, uint64]) (variants []variant, leftOut []int) {
	ranksWith := map[uint64][]int{}
	for rank, digest := range digests {
		ranksWith[digest] = append(ranksWith[digest], rank)
	}

	for i, ranks := range slices.SortedFunc(maps.Values(ranksWith), commonestFirst) {
		if i < maxVariants {
			variants = append(variants, variant{ranks: ranks})
		} else {
			leftOut = append(leftOut, ranks...)
		}
	}
	slices.Sort(leftOut)
	return variants, leftOut
}

// commonestFirst orders sorted sets of ranks by size, and those of equal size by their first rank.
func commonestFirst(a, b []int) int { return cmp.Or(len(b)-len(a), a[0]-b[0]) }

// fetchFacts fills in the facts of each variant from its first rank. Every rank calls it with its own facts, but only
// rank 0 has the variants.
//
// It broadcasts rather than gathers, because a gather under MPI pads every rank's part to the length of the longest.
func fetchFacts(ctx context.Context, world World, variants []variant, own map[string]string) error {
	var senders []int
	for _, v := range variants {
		senders = append(senders, v.ranks[0])
	}
	senders, err := exchange.Broadcast(ctx, world, 0, senders)
	if err != nil {
		return err
	}

	for i, sender := range senders {
		facts, err := exchange.Broadcast(ctx, world, sender, own)
		if err != nil {
			return err
		}
		if world.Rank() == 0 {
			variants[i].facts = facts
		}
	}
	return nil
}
