package nccl

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
	"github.com/ncclrun/ncclrun/internal/testutil/testranks"
)

func TestTheBlockingVariableOverridesTheConfig(t *testing.T) {
	for _, c := range []struct {
		value               string
		ifAsked, ifNotAsked bool // whether the communicator is non-blocking
	}{
		{value: "", ifAsked: true, ifNotAsked: false},
		{value: "0", ifAsked: true, ifNotAsked: true},
		{value: "1", ifAsked: false, ifNotAsked: false},
		{value: " 0x1", ifAsked: false, ifNotAsked: false},
		{value: "2", ifAsked: true, ifNotAsked: false},
		{value: "true", ifAsked: true, ifNotAsked: false},
		{value: "99999999999999999999", ifAsked: true, ifNotAsked: false},
	} {
		t.Setenv("NCCL_COMM_BLOCKING", c.value)
		l := new(Library)
		if got := l.NonBlocking(true); got != c.ifAsked {
			t.Errorf("with %q, NonBlocking(true) = %t", c.value, got)
		}
		if got := l.NonBlocking(false); got != c.ifNotAsked {
			t.Errorf("with %q, NonBlocking(false) = %t", c.value, got)
		}
	}
}

func TestTheBlockingVariableIsFoundInNCCLsFile(t *testing.T) {
	testranks.Run(t, 1, time.Minute, func(*testranks.World) {
		file := filepath.Join(t.TempDir(), "nccl.conf")
		testenv.WriteFile(t, file, "NCCL_COMM_BLOCKING=0\n", 0o644)
		t.Setenv("NCCL_CONF_FILE", file)
		if err := os.Unsetenv("NCCL_COMM_BLOCKING"); err != nil {
			t.Fatal(err)
		}

		l := open(t, "cuda")
		if _, err := l.NewID(); err != nil { // This reads the file as an init does, and needs no GPU.
			t.Fatal(err)
		}
		if !l.NonBlocking(false) {
			t.Error("a communicator is taken for blocking, though the file says NCCL_COMM_BLOCKING=0")
		}
	})
}
