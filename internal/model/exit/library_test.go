package exit_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/model/exit"
)

func TestLibraryErrorsHaveTheirExitCodes(t *testing.T) {
	for err, want := range map[error]exit.Code{
		&gpu.Error{}:                exit.CUDA,
		gpu.ErrNoDriver:             exit.CUDA,
		gpu.ErrOutOfMemory:          exit.CUDA,
		&collectives.Error{}:        exit.NCCL,
		gpu.ErrTooFewGPUs:           exit.Unsupported,
		&collectives.VersionError{}: exit.Unsupported,
		collectives.ErrNotAvailable: exit.Unsupported,
		context.DeadlineExceeded:    exit.Timeout,
		errors.New("other"):         exit.Internal,
	} {
		if got := exit.CodeOf(fmt.Errorf("wrapped: %w", err)); got != want {
			t.Errorf("%#v exits with %d, want %d", err, got, want)
		}
	}
}
