package check

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/internal/backend/stress"
	"github.com/ncclrun/ncclrun/internal/command/check/worker"
	"github.com/ncclrun/ncclrun/internal/measure/gpujudge"
	"github.com/ncclrun/ncclrun/internal/model/expected"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// gpuTests is the record of the tests that each GPU takes by itself.
type gpuTests struct {
	// parts has the GPU of each rank. inUse holds the ranks whose GPU another program was using.
	parts map[int]result.Part
	inUse map[int]bool
	// alone is the verdict on the products and the memory, and loaded that on the readings in loads.
	alone, loaded gpujudge.Judge
	loads         map[int]gpujudge.Reading
	// inherited has the wrong results that an earlier coordinator saw, which may not recur.
	inherited []result.Finding
}

func (g *gpuTests) stages() []result.GPUStage { return slices.Concat(g.alone.Stages, g.loaded.Stages) }

func (g *gpuTests) findings() []result.Finding {
	return slices.Concat(g.inherited, g.alone.Findings(), g.loaded.Findings())
}

func (g *gpuTests) wrongResults() []result.Finding {
	return slices.DeleteFunc(g.findings(), func(f result.Finding) bool { return f.Action != result.Replace })
}

// prepareGPUTests follows the inventory. inUse has, by rank, the UUIDs of the GPUs on which a program was running
// before this job opened any.
func (r *runner) prepareGPUTests(inUse map[int][]string, opened map[int]worker.Reply) {
	if r.plan.Devices.Backend != plan.NCCL {
		return
	}
	r.gpus.parts = map[int]result.Part{}
	r.gpus.inUse = map[int]bool{}
	r.gpus.loads = map[int]gpujudge.Reading{}
	for _, rank := range r.working() {
		r.gpus.parts[rank] = result.GPUPart(r.ranks[rank], opened[rank].Survey.GPU)
		if slices.Contains(inUse[rank], r.ranks[rank].GPUUUID) {
			r.gpus.inUse[rank] = true
		}
	}

	const tests = "matrix products, memory patterns and full load"
	if busy := r.ranksNumbered(slices.Sorted(maps.Keys(r.gpus.inUse))); len(busy) > 0 {
		r.base.Notes = append(r.base.Notes,
			"Not checked for "+result.NameRanks(busy)+", where another program is using the GPU: "+tests+".")
	} else if r.shared && r.options.Load == nil {
		r.base.Notes = append(r.base.Notes, "Not checked, as ranks share a GPU: "+tests+".")
	}
	r.gpus.alone = r.newGPUJudge()
}

func (r *runner) newGPUJudge() gpujudge.Judge {
	return gpujudge.Judge{
		Ranks:     r.ranks,
		Parts:     r.gpus.parts,
		Tolerance: r.options.Gate.Tolerance,
		Shared:    r.shared,
		Baseline:  r.options.baselineGPUStages(r.ranksNumbered(r.working())),
	}
}

// ownGPUs lists the working ranks that have a GPU to themselves.
func (r *runner) ownGPUs() []int {
	if r.shared || r.gpus.parts == nil {
		return nil
	}
	return slices.DeleteFunc(r.working(), func(rank int) bool { return r.gpus.inUse[rank] })
}

// testProducts has all GPUs run the products of each type.
func (r *runner) testProducts(ctx context.Context) error {
	effort := efforts[r.options.Level]
	ranks := r.ownGPUs()
	for _, elementType := range stress.Types() { // A faulty GPU may be wrong in only some.
		test := worker.GPUTest{Type: elementType, Duration: effort.products}
		err := r.gpus.alone.Products(elementType, ranks, func(some []int) (map[int]gpujudge.Reading, error) {
			readings, err := r.callGPUTest(ctx, some, test)
			// One note is enough for a GPU that has no cuBLAS.
			ranks = slices.DeleteFunc(slices.Clone(ranks), func(rank int) bool { return readings[rank].NoLibrary })
			return readings, err
		})
		if err != nil {
			return err
		}
		r.record()
		r.advance(effort.products)
	}
	return nil
}

// testMemory has all GPUs run the memory patterns. Nothing may be timed after it: the driver clears freed memory in the
// background, which on an H100 halves a copy from the host, and takes a tenth of the memory's bandwidth.
func (r *runner) testMemory(ctx context.Context) error {
	test := worker.GPUTest{Bytes: efforts[r.options.Level].memoryBytes, Deep: r.options.Level == Deep}
	readings, err := r.callGPUTest(ctx, r.ownGPUs(), test)
	r.gpus.alone.Memory(readings)
	r.record()
	r.advance(patternsTake)
	return err
}

func (r *runner) callGPUTest(ctx context.Context, ranks []int, test worker.GPUTest) (map[int]gpujudge.Reading, error) {
	ranks = slices.DeleteFunc(slices.Clone(ranks), r.isLeftOut)
	if len(ranks) == 0 {
		return nil, nil
	}
	replies, err := r.callEach(ctx, ranks, func(int) worker.Order {
		return worker.Order{Step: worker.TestGPU, GPUTest: test}
	})
	readings := map[int]gpujudge.Reading{}
	for rank, reply := range replies {
		if reply.Reading != nil {
			readings[rank] = *reply.Reading
		}
	}
	return readings, err
}

// longestLoad is the most that one trial under full load lasts, so that a long load shows progress and is saved.
const longestLoad = 20 * time.Second

// loads divides the time under full load into trials. There are none if no GPU may be loaded.
func (r *runner) loads() (trials int, each time.Duration) {
	total := efforts[r.options.Level].load
	switch {
	case r.options.Load != nil:
		total = *r.options.Load
	case r.shared:
		total = 0
	}
	if total == 0 || len(r.gpus.inUse) == len(r.gpus.parts) {
		return 0, 0
	}
	trials = int((total + longestLoad - 1) / longestLoad)
	return trials, total / time.Duration(trials)
}

// takeLoads judges the load again with the readings of one more trial.
func (r *runner) takeLoads(replies map[int]worker.Reply) {
	for rank, reply := range replies {
		if reply.Reading == nil {
			continue
		}
		reading := *reply.Reading
		if reply.Failure != nil { // A collective that waits for a failed rank takes a share of the GPU meanwhile.
			reading.Rates = nil
		}
		r.gpus.loads[rank] = r.gpus.loads[rank].Add(reading)
	}
	r.gpus.loaded = r.newGPUJudge()
	r.gpus.loaded.Load(r.gpus.loads)
	r.record()
	_, each := r.loads()
	r.advance(each)
}

// holdToExpectations judges the bandwidths by what the hardware is known to reach, where no fault explains them.
func (r *runner) holdToExpectations(stages []result.Stage, known []result.Finding) ([]result.Stage, []result.Finding) {
	fleet := expected.Fleet{
		Ranks:     r.ranks,
		Inventory: r.inventory,
		Parts:     map[int]result.Part{},
		PCIe:      map[string]float64{},
	}
	for _, rank := range r.ownGPUs() {
		fleet.Parts[rank] = r.gpus.parts[rank]
	}
	for _, host := range r.exam.Hosts {
		maps.Copy(fleet.PCIe, host.Links.PCIe)
	}

	stages, findings := fleet.JudgeGPUs(stages)
	isOfTheFabric := func(f result.Finding) bool { return f.Severity == result.Error && len(f.Hosts) == 0 }
	if !slices.ContainsFunc(known, isOfTheFabric) && !r.lacksCPUs {
		findings = append(findings, fleet.JudgeNICs(stages)...)
	}
	return stages, findings
}
