package cli

import (
	"os"
	"time"

	"github.com/rs/zerolog"

	"github.com/ncclrun/ncclrun/internal/format/outfile"
	"github.com/ncclrun/ncclrun/internal/model/exit"
)

// leastAnswerLimit keeps a short timeout from refusing a file system that is only slow, such as an automount.
const leastAnswerLimit = 2 * time.Second

// findHungOutputs marks the outputs whose file systems do not answer. It comes before any other look at their paths,
// since no watchdog runs yet. With no timeout, it waits for ever.
func (in *invocation) findHungOutputs(look func(path string)) {
	var paths []string
	for _, o := range in.outputs {
		if o.path != "" {
			paths = append(paths, o.path)
		}
	}

	// The other ranks are waiting for this one to join, so most of the timeout must be left.
	limit := in.config.Timeout / 4
	if limit > 0 {
		limit = max(limit, leastAnswerLimit)
	}
	log := in.logger().Level(zerolog.WarnLevel)
	answered := outfile.Ask(paths, limit, func(path string) bool {
		warning := time.AfterFunc(outfile.WarnAfter, func() {
			log.Warn().Msgf("still waiting for the file system of %s after %s", path, outfile.WarnAfter)
		})
		defer warning.Stop()
		look(path)
		return true
	})

	for _, o := range in.outputs {
		if o.path != "" && !answered[o.path] {
			o.hung = exit.Errorf(exit.Internal, "cannot write %s: its file system gave no answer in %s; "+
				"mend that, or choose another path", o.path, limit)
		}
	}
}

// lookAt returns once the file system of a path has answered, whatever it says.
func lookAt(path string) { _, _ = os.Stat(path) }
