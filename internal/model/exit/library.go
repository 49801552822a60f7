package exit

import (
	"context"
	"errors"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/gpu"
)

// libraryCode classifies the errors of the public packages, which know nothing of exit codes.
func libraryCode(err error) Code {
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return Timeout
	case errors.Is(err, errors.ErrUnsupported):
		return Unsupported
	case has[*collectives.Error](err):
		return NCCL
	case has[*gpu.Error](err), errors.Is(err, gpu.ErrNoDriver), errors.Is(err, gpu.ErrOldDriver), errors.Is(err, gpu.ErrOutOfMemory):
		return CUDA
	}
	return Internal
}

func has[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}
