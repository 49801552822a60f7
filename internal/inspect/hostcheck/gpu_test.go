package hostcheck

import (
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

func TestOnARealGPU(t *testing.T) {
	testenv.NeedGPU(t)
	exam, _ := together(t, 1, 1, func(m member) (*Exam, error) { return Run(t.Context(), m, Options{}) })
	var out strings.Builder
	if err := exam.Print(&out, true); err != nil {
		t.Fatal(err)
	}
	t.Log(out.String())
	want := map[string]string{topicDriver: "libnvidia-ml.so", topicCUDA: "libcuda.so", topicNCCL: "libnccl.so", topicGPUs: " x ", topicPCIe: "gen "}
	for _, check := range exam.Hosts[0].Checks {
		if part, asked := want[check.Topic]; check.Outcome == result.Faulty || asked && (check.Outcome == result.Unchecked || !strings.Contains(check.Text, part)) {
			t.Errorf("%+v", check)
		}
	}
}
