package gpujudge

import (
	"fmt"

	"github.com/ncclrun/ncclrun/internal/model/expected"
	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

var wrongProduct = faultKind{
	name:     "wrong_product",
	headline: "has a GPU that computes wrongly",
	fix:      "take the GPU out of use, and send this finding to the vendor",
	action:   result.Replace,
}

// maxTries bounds the timings of a GPU that stays slow.
const maxTries = 3

// Measure runs one test on the GPUs of some ranks at once. A rank that fails in it has no reading.
type Measure func(ranks []int) (map[int]Reading, error)

// Products runs and judges the matrix products of one type, and times again the GPUs that seem slow.
func (j *Judge) Products(elementType string, ranks []int, measure Measure) error {
	stage := result.GPUStage{Name: result.StageProducts + elementType, Unit: result.UnitTFLOPS}
	readings, err := measure(ranks)
	if err != nil {
		return err
	}
	entries := j.begin(stage.Title(), readings)
	expectationOf := func(e *entry) expected.Expectation {
		if e.LowPowerLimit { // The rate follows the power, and nobody publishes it for a site's own limit.
			return expected.Expectation{}
		}
		return expected.Products(e.GPUName, elementType, e.Library)
	}
	j.rate(entries)

	for range maxTries - 1 {
		suspects := filter(entries, func(e *entry) bool {
			missesFloor := expectationOf(e).Miss(e.score.Figure) != "" || e.score.Figure < j.baselineFloor(stage)
			return !j.Shared && (j.isSlow(e, 1) || missesFloor)
		})
		if len(suspects) == 0 {
			break
		}
		if err := retest(suspects, measure); err != nil {
			return err
		}
	}

	j.judgeWrong(wrongProduct, entries, func(e *entry) string { return e.wrongProducts(stage) })
	j.compareDigests(stage, filter(entries, (*entry).worked))
	if !j.Shared {
		j.compareRates(stage, entries, 1)
		j.holdToBaseline(stage, entries)
		j.holdToExpectations(stage, entries, expectationOf)
	}
	j.finish(stage, entries)
	return nil
}

// retest keeps each GPU's best try, and the wrong results of all.
func retest(suspects []*entry, measure Measure) error {
	ranks := make([]int, len(suspects))
	for i, e := range suspects {
		ranks[i] = e.score.Rank
	}
	readings, err := measure(ranks)
	for _, e := range suspects {
		again := readings[e.score.Rank]
		if len(again.Rates) == 0 {
			continue
		}
		e.score.Tries++
		e.Wrong += again.Wrong
		e.Unrepeatable += again.Unrepeatable
		if again.Variant == e.Variant && again.Digest != e.Digest {
			e.Unrepeatable++
		}
		if rate := medianOf(again.Rates); rate > e.score.Figure {
			e.score.Figure = rate
			e.Rates = again.Rates
		}
	}
	return err
}

func (e *entry) worked() bool { return e.score.Grade != result.Broken }

func (e *entry) wrongProducts(stage result.GPUStage) string {
	switch {
	case e.Wrong > 0:
		return fmt.Sprintf("in %s, %s got %s wrong", stage.Title(), e.NameGPU(), human.Count(int(e.Wrong), "result"))
	case e.Unrepeatable > 0:
		return fmt.Sprintf("in %s, %s gave different results for the same inputs", stage.Title(), e.NameGPU())
	}
	return ""
}

// compareDigests blames a GPU whose result no other has, where others agree. Faults do not give two GPUs the same wrong
// result, so sets that each agree differ by their software.
func (j *Judge) compareDigests(stage result.GPUStage, entries []*entry) {
	kindOf := func(e *entry) [3]string { return [3]string{e.GPUName, e.Library, e.Variant} }
	for _, alike := range grouping.By(entries, kindOf) {
		sets := grouping.By(alike, func(e *entry) uint64 { return e.Digest })
		var alone []*entry
		for _, set := range sets {
			if len(set) == 1 {
				alone = append(alone, set[0])
			}
		}

		switch {
		case len(sets) == 1:
		case len(alike) == 2:
			j.reportEither(stage, alike[0], alike[1])
		case 2*len(alone) > len(alike) || len(sets)-len(alone) > 1:
			j.reportShared(result.Warning, faultKind{name: "products_differ"},
				"in %s, %d like GPUs gave %d different results for the same inputs",
				stage.Title(), len(alike), len(sets))
		}
		if 2*len(alone) > len(alike) {
			continue
		}
		for _, e := range alone {
			e.score.Grade = result.Broken
			j.blame(result.Error, wrongProduct, e, fmt.Sprintf("in %s, %s differs from the %d like GPUs that agree",
				stage.Title(), e.NameGPU(), len(grouping.Largest(sets))))
		}
	}
}

// reportEither reports two GPUs that disagree, with no third to decide. It blames their host if they have the same.
func (j *Judge) reportEither(stage result.GPUStage, a, b *entry) {
	a.score.Grade = result.Undecided
	b.score.Grade = result.Undecided
	message := fmt.Sprintf("one of two GPUs computes wrongly: in %s, %s of %s and %s of %s disagree",
		stage.Title(), a.NameGPU(), a.Host, b.NameGPU(), b.Host)
	finding := result.Blame(nil, wrongProduct.name, message)
	if a.Host == b.Host {
		finding = result.Blame([]result.Rank{a.Rank, b.Rank}, wrongProduct.name, message)
	}
	finding.Fix = "check again with a third GPU of that model, to tell which"
	finding.Action = result.Inspect
	finding.Parts = []result.Part{j.Parts[a.score.Rank], j.Parts[b.score.Rank]}
	j.findings = append(j.findings, finding)
}
