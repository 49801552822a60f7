package tune

import (
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/internal/command/tune/plugin"
	"github.com/ncclrun/ncclrun/internal/format/table"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Options bound a search, and name its files.
type Options struct {
	// Budget is about how long the whole command may measure.
	Budget time.Duration
	// Plugin is the path of the tuner plugin. If it is empty, the plugin is looked for near the program.
	Plugin string
	// TablePath is where the table is saved.
	TablePath string
}

// Collectives lists those for which NCCL asks a tuner.
func Collectives() []plan.Collective {
	return slices.DeleteFunc(plan.Standard(), func(c plan.Collective) bool { return !plugin.Tunable(c) })
}

// Configure has NCCL load the tuner plugin, and ends the printed results with how to use the table.
func Configure(config *job.Config, options Options, printer *table.Table) {
	// If there is no plugin, Run finds that out too, and reports it once for all the ranks.
	if path, err := options.pluginPath(); err == nil {
		config.Environment["NCCL_TUNER_PLUGIN"] = path
	}

	config.Conclude = func(report *result.Report) error {
		err := printer.Conclude(report)
		if hasTable(report) {
			path, _ := filepath.Abs(options.TablePath) // This fails only without a working directory.
			printer.TuneAdvice(report.Tune, path)
		}
		return err
	}
}

// pluginPath gives the plugin's absolute path. NCCL must be given the same path, so that it shares our copy.
func (o Options) pluginPath() (string, error) {
	if o.Plugin == "" {
		return plugin.Find()
	}
	return filepath.Abs(o.Plugin)
}

// WriteTable writes the table that the plugin reads. After a failure it leaves the file as it was.
func WriteTable(out io.Writer, report *result.Report) error {
	if !hasTable(report) {
		return job.ErrNothingToWrite
	}
	_, err := io.WriteString(out, report.Tune.Table)
	return err
}

func hasTable(report *result.Report) bool { return report.Tune != nil && report.Status == result.OK }
