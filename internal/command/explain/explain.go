// Package explain is the command that names the rank that hung or slowed someone else's job, from its dumps, its log
// and our recorder's files. The readers and the judges are packages of their own; this one finds the files, chooses
// those of one job, and weighs what the judges say.
package explain

import (
	"cmp"
	"os"
	"time"

	"github.com/ncclrun/ncclrun/internal/format/recording"
	"github.com/ncclrun/ncclrun/internal/job"
)

// Options say what to read, and how to judge it.
type Options struct {
	// Paths are files and folders.
	Paths []string
	// Job chooses among the recorded jobs by the start of its id. With "" the latest is taken.
	Job string
	// Stall is the least time for which a job must stand still to be hung.
	Stall time.Duration

	// The rest are for Watch.

	// Interval is the time between two looks.
	Interval time.Duration
	// StopOnFault ends the watch at the first error.
	StopOnFault bool
	// MetricsPath is a Prometheus file that is rewritten after each look, or "".
	MetricsPath string
}

// RecorderFolder is where the recorders of this user's jobs write.
func RecorderFolder() string {
	return cmp.Or(os.Getenv(recording.FolderVariable), recording.DefaultFolder())
}

// Run explains a job from the files that it left.
func Run(j *job.Job, options Options) error {
	in, err := readInputs(options.Paths)
	if err != nil {
		return err
	}
	o, err := judge(in, options)
	if err != nil {
		return err
	}
	j.Record(o.fill)
	return nil
}
