package fault

import (
	"context"
	"errors"
)

// libraryCode classifies the errors of the public packages, which know nothing of exit codes.
func libraryCode(err error) Code {
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return Timeout
	case errors.Is(err, errors.ErrUnsupported):
		return Unsupported
	}
	return Internal
}
