package plugin

import (
	"os/exec"
	"testing"
)

func TestAnAdoptedTunerChoosesOnlyWhileItIsFollowed(t *testing.T) {
	t.Parallel()
	if out, err := exec.Command(sanitized(t, "other")).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
