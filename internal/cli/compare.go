package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/ncclrun/ncclrun/internal/format/comparison"
	"github.com/ncclrun/ncclrun/internal/format/page"
	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

func compareCommand() command {
	return command{
		name: "compare", operands: "BEFORE AFTER", summary: "show how two saved runs differ, and fail on a regression", alone: true,
		about:    "Each file is ncclrun's JSON, or the text or JSON of nccl-tests. With repeats (-N or -I 1) on both sides, noise is told from change by a test.",
		examples: []string{"ncclrun compare last-week.json today.json", "ncclrun compare all_reduce_perf.log run.json --tolerance 3%"},
		define: func(in *invocation) func([]string) (work, error) {
			var tolerance float64
			in.flags.Var((*percent)(&tolerance), "tolerance", "how much slower still passes (10%, or 5% with repeats)")
			in.commonFlags()
			in.config.Conclude = in.table.Remarks
			return func(paths []string) (work, error) {
				if len(paths) != 2 {
					return nil, errors.New("give two files: ncclrun compare BEFORE AFTER")
				}
				return func(j *job.Job) error { return compareFiles(j, in.stdout, paths, tolerance) }, in.spareInputs(paths)
			}
		},
	}
}

func compareFiles(j *job.Job, out io.Writer, paths []string, tolerance float64) error {
	files, err := loadAll(paths)
	if err != nil {
		return err
	}
	comparison, err := comparison.Files(files[0], files[1], tolerance)
	if err != nil {
		return err
	}
	j.Update(func(report *result.Report) {
		report.Comparison, report.Backend = comparison, files[1].Runs[0].Backend
		report.Findings, report.Notes = append(report.Findings, comparison.Findings...), append(report.Notes, comparison.Notes...)
	})
	return comparison.Print(out)
}

func reportCommand() command {
	return command{
		name: "report", operands: "FILE...", summary: "draw saved runs as one HTML page that works offline", alone: true,
		about:    "Each file is ncclrun's JSON, or the text or JSON of nccl-tests. Those after the first are also compared with it.",
		examples: []string{"ncclrun report run.json", "ncclrun report before.log after.json -o upgrade.html"},
		define: func(in *invocation) func([]string) (work, error) {
			var files []runfile.File
			html := in.mainOutputFlag("report.html", "the `file` to write", func(out io.Writer, _ *result.Report) error {
				if files == nil {
					return job.ErrNothingToWrite
				}
				return page.Write(out, files)
			})
			in.commonFlags()
			return func(paths []string) (work, error) {
				if len(paths) == 0 || html.path == "" {
					return nil, errors.New("give the files to draw: ncclrun report FILE... -o report.html")
				}
				return func(j *job.Job) (err error) {
					if files, err = loadAll(paths); err == nil {
						j.Log.Info().Msgf("drawing %s in %s", human.Count(len(files), "file"), html.path)
					}
					return err
				}, in.spareInputs(paths)
			}
		},
	}
}

func loadAll(paths []string) (files []runfile.File, err error) {
	for _, path := range paths {
		file, err := runfile.Load(path)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}

// spareInputs refuses to write over a file that is being read.
func (in *invocation) spareInputs(paths []string) error {
	for _, o := range in.outputs {
		for _, path := range paths {
			written, _ := os.Stat(o.path)
			if read, err := os.Stat(path); err == nil && read.Mode().IsRegular() && os.SameFile(read, written) {
				o.path = ""
				return fmt.Errorf("--%s would replace %s, which is an input: choose another name", o.flag, path)
			}
		}
	}
	return nil
}
