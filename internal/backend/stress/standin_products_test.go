package stress

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/testutil/standin"
)

// standInRate is the rate of a product of 64 squared that takes the stand-in's 50 ms.
const standInRate = 2 * 64 * 64 * 64 / 0.05 / 1e12

func products(t *testing.T, tester *Tester, name string, fault Fault) ProductResult {
	t.Helper()
	result, err := tester.Products(t.Context(), ProductTest{Type: name, For: 300 * time.Millisecond, Fault: fault})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func productsError(t *testing.T, tester *Tester, name string) error {
	return standin.ErrorOf(tester.Products(t.Context(), ProductTest{Type: name}))
}

func TestStandInHealthyGPUsAreRightAndAgree(t *testing.T) {
	onStandIn(t, func(host *standin.Host, first *Tester) {
		second := open(t, 1)
		digests := map[uint64]bool{}
		for _, name := range Types() {
			result := products(t, first, name, NoFault)
			if result.Wrong != 0 || result.Unrepeatable != 0 || result.Repeats < len(result.Rates) {
				t.Errorf("%s gave %+v, want no fault, and a repeat for each sample", name, result)
			}
			for _, rate := range result.Rates {
				wantNear(t, name+"'s rate", float64(rate), standInRate, 1e-4)
			}
			standin.WantEqual(t, name+" on another GPU", products(t, second, name, NoFault), result)
			digests[result.Digest] = true
		}
		standin.WantEqual(t, "different digests", len(digests), len(Types()))
		standin.WantEqual(t, "handles made", len(host.Calls("cublasLtCreate")), 2)
		standin.WantEqual(t, "memory is held", slices.Contains(host.Open(), "memory on GPU 0"), false)
	})
}

func TestStandInInjectedFaultsAreFoundInEveryType(t *testing.T) {
	onStandIn(t, func(_ *standin.Host, tester *Tester) {
		for _, name := range Types() {
			want := products(t, tester, name, NoFault)
			slow := products(t, tester, name, Slow)
			wantNear(t, name+"'s slow rate", median(slow.Rates), standInRate/3, 1e-4)
			if slow.Wrong != 0 || slow.Unrepeatable != 0 || slow.Digest != want.Digest {
				t.Errorf("slow %s gave %+v, want right products and the digest %d", name, slow, want.Digest)
			}

			want.Wrong = 1
			standin.WantEqual(t, "corrupt "+name, products(t, tester, name, Corrupt), want)
		}
	})
}

func TestStandInAGPUThatIsAlwaysWrongDiffersOnlyInItsDigest(t *testing.T) {
	machine := standin.EightGPUs()
	machine.GPUs[1].WrongType = "tf32"
	standin.Run(t, machine, func(*standin.Host) {
		healthy, faulty := open(t, 0), open(t, 1)
		for _, name := range Types() {
			want, got := products(t, healthy, name, NoFault), products(t, faulty, name, NoFault)
			standin.WantEqual(t, name+"'s digests differ", got.Digest != want.Digest, name == "tf32")
			want.Digest = got.Digest
			standin.WantEqual(t, name, got, want)
		}
	})
}

// The first products are the exact ones, and the next two give the digests that the rest must repeat.
func TestStandInAnyOneWrongProductIsFound(t *testing.T) {
	onStandIn(t, func(host *standin.Host, tester *Tester) {
		healthy := products(t, tester, "bf16", NoFault)
		all := len(host.Calls("cublasLtMatmul"))
		exact := all - 2 - healthy.Repeats
		standin.WantEqual(t, "exact products", exact, 1)

		for nth := 1; nth <= all; nth++ {
			host.Inject(standin.Fault{Call: "cublasLtMatmul", Nth: nth, Effect: standin.Corrupt})
			got := products(t, tester, "bf16", NoFault)
			if (got.Wrong == 1) != (nth <= exact) || (got.Unrepeatable > 0) != (nth > exact) {
				t.Errorf("with product %d of %d wrong, got %+v", nth, all, got)
			}
			if nth > exact+2 && got.Unrepeatable != 1 {
				t.Errorf("with product %d wrong, %d are unrepeatable, want 1", nth, got.Unrepeatable)
			}
		}
	})
}

func TestStandInTheTimedProductsLastAsLongAsAsked(t *testing.T) {
	const each = 2 * time.Millisecond
	machine := standin.EightGPUs()
	machine.GPUs[0].ProductTime = each
	standin.Run(t, machine, func(*standin.Host) {
		tester := open(t, 0)
		ticks := 0
		tester.tick = func() { ticks++ }
		for _, d := range []time.Duration{0, time.Millisecond, 300 * time.Millisecond, 2 * time.Second} {
			ticks = 0
			result := standin.Must(tester.Products(t.Context(), ProductTest{Type: "int8", For: d}))
			if n := len(result.Rates); n < minRates || n > maxRates || ticks < n {
				t.Errorf("for %v there are %d samples and %d ticks, want 5 to 32 and a tick for each", d, n, ticks)
			}
			want := d + max(d/5, 100*time.Millisecond) // The power cap takes hold within that warm-up.
			if took := time.Duration(result.Repeats) * each; took < want || took > want+d/4+6*each {
				t.Errorf("for %v the warm-up and the timed products took %v", d, took)
			}
		}
	})
}

func TestStandInTheVariantNamesWhatTheDigestDependsOn(t *testing.T) {
	machine := standin.EightGPUs()
	machine.GPUs[0].Multiprocessors = 4
	standin.Run(t, machine, func(*standin.Host) {
		result := products(t, open(t, 0), "fp16", NoFault)
		standin.WantEqual(t, "size", result.Size, 256)
		standin.WantEqual(t, "wrong elements", result.Wrong, 0)
		standin.WantEqual(t, "variant", result.Variant, "size 256, 4 SMs, cuBLAS 12.9.1, "+
			"algorithm id=1 tile=0 stages=0 splits=0 reduction=0 swizzle=0 option=0 inner=0 cluster=0")
	})
}

func TestStandInTypesThatAreLackingOrOverriddenAreUnsupported(t *testing.T) {
	for name, c := range map[string]struct {
		capability int
		lacks, env string
		want       []string
	}{
		"Pascal":      {capability: 60, want: []string{"bf16", "fp16", "tf32", "int8", "fp8"}},
		"Volta":       {capability: 70, env: "NVIDIA_TF32_OVERRIDE=1", want: []string{"bf16", "tf32", "fp8"}},
		"Ampere":      {capability: 80, want: []string{"fp8"}},
		"no kernel":   {capability: 90, lacks: "int8", want: []string{"int8"}},
		"tf32 off":    {capability: 90, env: "NVIDIA_TF32_OVERRIDE=0", want: []string{"tf32"}},
		"tf32 forced": {capability: 90, env: "NVIDIA_TF32_OVERRIDE=1", want: []string{"fp32"}},
		"fp32":        {capability: 100, env: "CUBLAS_EMULATE_SINGLE_PRECISION=1", want: []string{"fp32"}},
		"fp64":        {capability: 100, env: "CUBLAS_EMULATE_DOUBLE_PRECISION=1", want: []string{"fp64"}},
		"native fp64": {capability: 100, env: "CUBLAS_EMULATE_DOUBLE_PRECISION=0"},
	} {
		t.Run(name, func(t *testing.T) {
			machine := standin.EightGPUs()
			machine.GPUs[0].Capability = c.capability
			machine.GPUs[0].LacksType = c.lacks
			machine.Env = strings.Fields(c.env)
			standin.Run(t, machine, func(*standin.Host) {
				tester := open(t, 0)
				var unsupported []string
				for _, name := range Types() {
					if err := productsError(t, tester, name); err != nil {
						standin.WantError(t, err, ErrUnsupported, name)
						unsupported = append(unsupported, name)
					}
				}
				standin.WantEqual(t, "unsupported types", unsupported, c.want)
			})
		})
	}
}

func TestStandInOnlyALibraryThatFitsTheDriverAndTheCardIsUsed(t *testing.T) {
	for name, c := range map[string]struct {
		cublas, driver, capability int
		want                       string
	}{
		"none":              {cublas: 0, driver: 13000, capability: 90},
		"11":                {cublas: 111103, driver: 13000, capability: 90, want: "11.11.3"},
		"before CUDA 11.8":  {cublas: 111003, driver: 12000, capability: 90},
		"13":                {cublas: 130100, driver: 13000, capability: 90, want: "13.1.0"},
		"13 on driver 12":   {cublas: 130100, driver: 12080, capability: 90},
		"13 on Volta":       {cublas: 130100, driver: 13000, capability: 70},
		"12.6 on Blackwell": {cublas: 120604, driver: 13000, capability: 100},
	} {
		t.Run(name, func(t *testing.T) {
			machine := standin.EightGPUs()
			machine.CuBLAS = c.cublas
			machine.Driver = c.driver
			machine.GPUs[0].Capability = c.capability
			standin.Run(t, machine, func(*standin.Host) {
				tester := open(t, 0)
				version, err := tester.Library()
				standin.WantEqual(t, "version", version, c.want)
				if c.want != "" {
					standin.WantOK(t, errors.Join(err, productsError(t, tester, "fp32")))
					return
				}
				standin.WantError(t, err, ErrNoLibrary, "libcublasLt.so.12", "LD_LIBRARY_PATH")
				standin.WantError(t, productsError(t, tester, "fp32"), ErrNoLibrary)
				standin.WantError(t, standin.ErrorOf(tester.StartLoad(NoFault)), ErrNoLibrary)
				standin.WantOK(t, standin.ErrorOf(tester.Memory(t.Context(), MemoryTest{MaxBytes: 4096})))
			})
		})
	}
}

// Run fails the test if any of these leaves something open.
func TestStandInAFailedCallIsReportedAndLeaksNothing(t *testing.T) {
	const executionFailed, allocationFailed, outOfMemory, unknown = 13, 3, 2, 999
	onStandIn(t, func(host *standin.Host, tester *Tester) {
		standin.WantError(t, productsError(t, tester, "fp4"), nil, "fp4", "choose from bf16")
		for _, c := range []struct {
			call        string
			calls, code int
			want        error
		}{
			{"cublasLtCreate", 1, allocationFailed, gpu.ErrOutOfMemory},
			{"cublasLtMatmulDesc[CS]*", 2, executionFailed, exit.ErrCUDA},
			{"cublasLtMatrixLayoutCreate", 2, executionFailed, exit.ErrCUDA},
			{"cublasLtMatmulPreference[CS]*", 3, executionFailed, exit.ErrCUDA},
			{"cublasLtMatmul", 9, executionFailed, exit.ErrCUDA},
			{"cuMemAlloc_v2", 9, outOfMemory, gpu.ErrOutOfMemory},
			{"cuEventCreate", 11, unknown, exit.ErrCUDA},
			{"cuLaunchKernel", 14, unknown, exit.ErrCUDA},
		} {
			for nth := 1; nth <= c.calls; nth++ {
				host.Inject(standin.Fault{Call: c.call, Nth: nth, Code: c.code})
				err := productsError(t, tester, "bf16")
				standin.WantError(t, err, c.want, "bf16 products")
				standin.WantEqual(t, c.call+" is taken for a lacking type", errors.Is(err, ErrUnsupported), false)
				host.ClearFaults()
			}
		}
	})
}

func TestStandInAStuckProductDoesNotTickAndEndsWithItsContext(t *testing.T) {
	onStandIn(t, func(host *standin.Host, tester *Tester) {
		host.Inject(standin.Fault{Call: "cublasLtMatmul", Effect: standin.Stall})
		defer host.ClearFaults()
		tester.tick = func() {
			if len(host.Calls("cublasLtMatmul")) > 0 {
				t.Error("tick was called while the GPU was stuck")
			}
		}
		_, err := tester.Products(standin.Briefly(t), ProductTest{Type: "bf16"})
		standin.WantError(t, err, context.DeadlineExceeded)
	})
}
