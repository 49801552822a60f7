package exit

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/gpu"
)

func TestLibraryErrorsHaveTheirExitCodes(t *testing.T) {
	for err, want := range map[error]Code{
		&gpu.Error{}: CUDA, gpu.ErrNoDriver: CUDA, gpu.ErrOutOfMemory: CUDA, &collectives.Error{}: NCCL,
		gpu.ErrTooFewGPUs: Unsupported, &collectives.VersionError{}: Unsupported, collectives.ErrNotAvailable: Unsupported,
		context.DeadlineExceeded: Timeout, errors.New("other"): Internal,
	} {
		if got := CodeOf(fmt.Errorf("wrapped: %w", err)); got != want {
			t.Errorf("%#v exits with %d, want %d", err, got, want)
		}
	}
}
