package hostcheck

import (
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

func TestOnARealGPU(t *testing.T) {
	testenv.NeedGPU(t)
	exam, _ := onEveryRank(t, 1, 1, func(world World) (*Exam, error) { return Run(t.Context(), world, Options{}) })
	var out strings.Builder
	if err := exam.Print(&out, true); err != nil {
		t.Fatal(err)
	}
	t.Log(out.String())

	wantInText := map[string]string{
		topicDriver: "libnvidia-ml.so",
		topicCUDA:   "libcuda.so",
		topicNCCL:   "libnccl.so",
		topicGPUs:   " x ",
		topicPCIe:   "gen ",
	}
	for _, check := range exam.Hosts[0].Checks {
		want, mustBeChecked := wantInText[check.Topic]
		switch {
		case check.Outcome == result.Faulty:
			t.Errorf("%s has an error: %s", check.Topic, check.Text)
		case mustBeChecked && check.Outcome == result.Unchecked:
			t.Errorf("%s was not checked: %s", check.Topic, check.Text)
		case !strings.Contains(check.Text, want):
			t.Errorf("%s says %q, want %q in it", check.Topic, check.Text, want)
		}
	}
}
