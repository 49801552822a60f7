package stress

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// ProductTest asks for the products of one type.
type ProductTest struct {
	// Type is one of Types.
	Type string
	// For is how long the GPU is timed. A warm-up of a fifth of that, and at least 0.1 s, comes first.
	// At least five products are timed.
	For   time.Duration
	Fault Fault
}

// ProductResult is what the products of one type gave.
type ProductResult struct {
	// Size is the side of the square matrices.
	Size int
	// Rates holds 5 to 32 samples in TFLOP/s, or TOP/s for int8, oldest first. GPU events time the products alone.
	Rates []float32
	// Wrong counts the elements of the exact products that differ from the computed ones.
	Wrong int64
	// Digest is that of the product of the random inputs. Healthy GPUs of one model and Variant give the same.
	Digest uint64
	// Variant names all else that the digest depends on: the size, the SMs, cuBLAS's version and its algorithm.
	Variant string
	// Repeats counts the later random products, and Unrepeatable those whose digest differed from the first.
	Repeats, Unrepeatable int
}

const (
	// minRates is the fewest samples that a result holds.
	minRates = 5
	// batchesPerTest is how many batches a short test is cut into.
	batchesPerTest = 16
	// leastWarmUp lets the power cap take hold. Until then an H200 is up to 17% faster, for a time that varies.
	leastWarmUp = 100 * time.Millisecond
)

// Products checks and times the products of one type. A wrong product is no error, but is counted in the result.
// The error may wrap ErrNoLibrary, ErrUnsupported or gpu.ErrOutOfMemory.
func (t *Tester) Products(ctx context.Context, test ProductTest) (ProductResult, error) {
	m, err := t.newMultiplier(test.Type)
	if err != nil {
		return ProductResult{}, fmt.Errorf("%s products: %w", test.Type, err)
	}
	result, err := m.runTest(ctx, test)
	if err := errors.Join(err, m.close()); err != nil {
		return ProductResult{}, fmt.Errorf("%s products: %w", test.Type, err)
	}
	return result, nil
}

func (m *multiplier) runTest(ctx context.Context, test ProductTest) (ProductResult, error) {
	result := ProductResult{Size: m.size, Variant: m.variant()}
	wrong, err := m.checkExact(ctx, test.Fault == Corrupt)
	if err != nil {
		return result, err
	}
	for _, count := range wrong {
		result.Wrong += int64(count)
	}
	m.tester.tick()

	s, err := m.startSeries(ctx, min(test.For/batchesPerTest, longestBatch), test.Fault == Slow)
	if err != nil {
		return result, err
	}
	result.Digest = s.digests[0]

	var warmUp, timed history
	if err := s.runFor(ctx, max(test.For/5, leastWarmUp), 1, &warmUp, &result); err != nil {
		return result, err
	}
	if err := s.runFor(ctx, test.For, minRates-1, &timed, &result); err != nil {
		return result, err
	}
	o, err := s.last(ctx)
	if err != nil {
		return result, err
	}
	result.add(o, &timed)
	result.Rates = timed.rates(m.operations())
	return result, nil
}

// runFor takes at least so many batches, and goes on until they have taken d of the GPU's time.
func (s *series) runFor(ctx context.Context, d time.Duration, batches int, h *history, result *ProductResult) error {
	for ; d > 0 || batches > 0; batches-- {
		o, err := s.next(ctx, shortNap)
		if err != nil {
			return err
		}
		result.add(o, h)
		d -= o.elapsed
		s.tester.tick()
	}
	return nil
}

// add counts a batch's products, and puts its time into h.
func (r *ProductResult) add(o outcome, h *history) {
	r.Repeats += o.products
	r.Unrepeatable += o.wrong
	h.add(o)
}
