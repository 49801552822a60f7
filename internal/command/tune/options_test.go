package tune

import (
	"path/filepath"
	"testing"

	"github.com/ncclrun/ncclrun/internal/job"
)

func TestThePluginIsNamedBeforeTheJobStartsByItsAbsolutePath(t *testing.T) {
	want, err := filepath.Abs("tuner.so")
	if err != nil {
		t.Fatal(err)
	}
	config := job.Config{Environment: map[string]string{}}
	Configure(&config, Options{Plugin: "tuner.so"}, nil)
	if got := config.Environment["NCCL_TUNER_PLUGIN"]; got != want {
		t.Errorf("NCCL_TUNER_PLUGIN is %q, want %q", got, want)
	}
}
