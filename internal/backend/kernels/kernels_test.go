package kernels

import (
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

// This is all that multimem and GIN get without their hardware. It also shows that make kernels works with other headers.
func TestEveryKernelThatIsOfferedCompiles(t *testing.T) {
	cuda, headers, dir := testenv.Tool(t, "cuda"), testenv.Tool(t, "nccl-2.30.7"), t.TempDir()
	code := map[*string]string{}
	for image, name := range map[*string]string{&lsaImage: "lsa", &blocksImage: "blocks", &ginImage: "gin"} {
		cubin := filepath.Join(dir, name)
		nvcc := exec.Command(cuda+"/bin/nvcc", "-std=c++17", "--extended-lambda", "-arch=sm_90", "--cubin", "-I"+headers+"/include", "-o", cubin, name+".cu")
		if out, err := nvcc.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		text, _ := os.ReadFile(cubin)
		code[image] = string(text)
	}
	for collective, numbered := range kinds {
		for number := range numbered {
			for _, dataType := range element.Types() {
				series := plan.Series{Collective: collective, Type: dataType}
				if k, err := Find(series, number+1, 23007); err == nil && !strings.Contains(code[k.image], ".text."+k.function(series)+"\x00") {
					t.Errorf("there is no %s", k.function(series))
				}
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		series plan.Series
		number int
		code   exit.Code
		says   string
	}{
		{plan.Series{}, 6, exit.Unsupported, "no device kernel 6"},
		{plan.Series{Op: element.Max}, 1, exit.Unsupported, "only sum"},
		{plan.Series{Type: element.Float16}, 3, exit.Unsupported, "does not sum half"},
		{plan.Series{Collective: plan.AllToAll}, 3, exit.DeviceAPI, "2.28.7"},
		{plan.Series{Collective: plan.AllGather}, 1, exit.DeviceAPI, "2.29.7"},
	} {
		if _, err := Find(c.series, c.number, 22803); exit.CodeOf(err) != c.code || !strings.Contains(err.Error(), c.says) {
			t.Errorf("-D %d for %s: %v", c.number, c.series, err)
		}
	}
}
