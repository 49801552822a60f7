package kernels

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/model/element"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
	"github.com/ncclrun/ncclrun/internal/tools/kernelbuild"
)

func TestTheKernelsAreFresh(t *testing.T) {
	if err := kernelbuild.CheckFresh("kernels.go"); err != nil {
		t.Error(err)
	}
}

// compile gives the machine code of a source file, built against newer headers than the embedded kernels were.
func compile(t *testing.T, source string) string {
	t.Helper()
	nvcc := filepath.Join(testenv.Tool(t, "cuda"), "bin", "nvcc")
	headers := filepath.Join(testenv.Tool(t, "nccl-2.30.7"), "include")
	cubin := filepath.Join(t.TempDir(), "cubin")

	args := []string{"-std=c++17", "--extended-lambda", "-arch=sm_90", "--cubin", "-I" + headers, "-o", cubin, source}
	if out, err := exec.Command(nvcc, args...).CombinedOutput(); err != nil {
		t.Fatalf("compiling %s: %v\n%s", source, err, out)
	}
	code, err := os.ReadFile(cubin)
	if err != nil {
		t.Fatal(err)
	}
	return string(code)
}

// Without their hardware, this is the only test of the multimem and GIN kernels. It also shows that the sources compile
// against other headers, as make kernels needs.
func TestEveryKernelThatIsOfferedCompiles(t *testing.T) {
	code := map[*string]string{
		&lsaImage:    compile(t, "lsa.cu"),
		&blocksImage: compile(t, "blocks.cu"),
		&ginImage:    compile(t, "gin.cu"),
	}
	for collective, numbered := range kinds {
		for i := range numbered {
			for _, dataType := range element.Types() {
				series := plan.Series{Collective: collective, Type: dataType}
				k, err := Find(series, i+1, 23007)
				if err != nil { // It is not offered for this type.
					continue
				}
				if name := k.function(series); !strings.Contains(code[k.image], ".text."+name+"\x00") {
					t.Errorf("there is no function %s", name)
				}
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, test := range []struct {
		series plan.Series
		number int
		code   exit.Code
		says   string
	}{
		{series: plan.Series{}, number: 6, code: exit.Unsupported, says: "no device kernel 6"},
		{series: plan.Series{Op: element.Max}, number: 1, code: exit.Unsupported, says: "only sum"},
		{series: plan.Series{Type: element.Float16}, number: 3, code: exit.Unsupported, says: "does not sum half"},
		{series: plan.Series{Collective: plan.AllToAll}, number: 3, code: exit.DeviceAPI, says: "2.28.7"},
		{series: plan.Series{Collective: plan.AllGather}, number: 1, code: exit.DeviceAPI, says: "2.29.7"},
	} {
		_, err := Find(test.series, test.number, 22803)
		if got := exit.CodeOf(err); got != test.code {
			t.Errorf("-D %d for %s: the code is %d, want %d", test.number, test.series, got, test.code)
		}
		if !strings.Contains(fmt.Sprint(err), test.says) {
			t.Errorf("-D %d for %s: got %v, want an error with %q", test.number, test.series, err, test.says)
		}
	}
}
