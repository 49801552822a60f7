package hostcheck

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"maps"
	"slices"

	"github.com/ncclrun/ncclrun/hosthash"
	"github.com/ncclrun/ncclrun/internal/inspect/ncclenv"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// World is the processes of a job.
type World interface {
	Rank() int
	Size() int
	LocalRank() int
	LocalSize() int
	Host(rank int) hosthash.Host
	Broadcast(ctx context.Context, root int, data []byte) error
	Gather(ctx context.Context, mine []byte) ([][]byte, error)
	Max(ctx context.Context, values []float64) error
}

// Preflight is the comparison of versions and settings that every rank runs before a benchmark.
// Rank 0 gets the warnings, with those about its own settings.
func Preflight(ctx context.Context, world World, software result.Software, sources ...ncclenv.Sources) ([]result.Finding, error) {
	m := thisMachine(append(sources, ncclenv.Local())[0])
	settings := ncclenv.Resolve(m.Sources, software.NCCLCode)
	findings, err := compare(ctx, world, processFacts(m, software, settings))
	if world.Rank() != 0 {
		return nil, err
	}
	for _, problem := range settings.Problems() {
		findings = append(findings, blame(world, problem, []int{0}))
	}
	return findings, err
}

func processFacts(m machine, software result.Software, settings *ncclenv.Settings) map[string]string {
	facts := settings.Comparable()
	facts["the NCCL version"], facts["the CUDA version"] = software.NCCL, software.CUDADriver
	facts["the driver version"], facts["the MPI library"] = m.driverVersion(), software.MPI
	return facts
}

// maxVariants bounds the broadcasts when a variable is different on every rank.
const maxVariants = 32

// compare costs one reduction of two numbers when all ranks agree. When they do not, rank 0 gathers a short digest from each,
// and hears the facts themselves from one rank of each variant.
func compare(ctx context.Context, world World, facts map[string]string) ([]result.Finding, error) {
	mine, _ := json.Marshal(facts) // strings, in order of name
	sum := sha256.Sum256(mine)
	exact := float64(binary.BigEndian.Uint64(sum[:]) >> 11)
	extremes := []float64{exact, -exact}
	if err := world.Max(ctx, extremes); err != nil || extremes[0] == -extremes[1] {
		return nil, err
	}
	digests, err := world.Gather(ctx, append(binary.BigEndian.AppendUint32(nil, uint32(len(mine))), sum[:8]...))
	if err != nil {
		return nil, err
	}
	variants, unheard := variantsOf(digests)
	speakers := make([]byte, 8*maxVariants) // the rank and length of each; no text is empty
	for i, v := range variants {
		binary.BigEndian.PutUint32(speakers[8*i:], uint32(v.ranks[0]))
		copy(speakers[8*i+4:], digests[v.ranks[0]][:4])
	}
	if err := world.Broadcast(ctx, 0, speakers); err != nil {
		return nil, err
	}
	for i := 0; i < maxVariants && binary.BigEndian.Uint32(speakers[8*i+4:]) > 0; i++ {
		text := make([]byte, binary.BigEndian.Uint32(speakers[8*i+4:]))
		copy(text, mine)
		if err := world.Broadcast(ctx, int(binary.BigEndian.Uint32(speakers[8*i:])), text); err != nil {
			return nil, err
		}
		if i < len(variants) {
			_ = json.Unmarshal(text, &variants[i].facts) // what Marshal wrote above
		}
	}
	findings := oddOnes(world, variants, false)
	if len(unheard) > 0 {
		findings = append(findings, result.Finding{
			Severity: result.Warning, Kind: "differs", Fix: "Make the variables above the same everywhere, and run again.",
			Message: "settings differ in too many ways to compare those of " + human.Ranks(unheard),
		})
	}
	return findings, nil
}

// variantsOf groups ranks by digest, the commonest first.
func variantsOf(digests [][]byte) (variants []variant, unheard []int) {
	ranksOf := map[string][]int{}
	for rank, digest := range digests {
		ranksOf[string(digest)] = append(ranksOf[string(digest)], rank)
	}
	for i, ranks := range slices.SortedFunc(maps.Values(ranksOf), commonestFirst) {
		if i < maxVariants {
			variants = append(variants, variant{ranks: ranks})
		} else {
			unheard = append(unheard, ranks...)
		}
	}
	slices.Sort(unheard)
	return variants, unheard
}

func commonestFirst(a, b []int) int { return cmp.Or(len(b)-len(a), a[0]-b[0]) }
