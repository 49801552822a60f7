// Package report is the command that draws saved runs as one HTML page.
package report

import (
	"io"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/ncclrun/ncclrun/internal/format/page"
	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Options name the files and folders to read, and the page to write.
type Options struct {
	Inputs []string
	Output string
}

// Page carries the page from Run, which draws it, to the job's end, where it is saved.
type Page struct {
	// drawn is atomic because an interrupt ends the job from another goroutine.
	drawn atomic.Pointer[page.Page]
}

// Run reads the inputs, and draws them into p.
func Run(j *job.Job, options Options, p *Page) error {
	var runs page.Runs
	for _, path := range options.Inputs {
		if runfile.IsFolder(path) {
			notes, err := addFolder(&runs, path)
			if err != nil {
				return err
			}
			j.Record(func(report *result.Report) { report.Notes = append(report.Notes, notes...) })
			continue
		}
		file, err := runfile.Load(path)
		if err != nil {
			return err
		}
		runs.Add(file)
	}

	j.Log.Info().Msgf("drawing %s in %s", human.Count(runs.Len(), "run"), options.Output)
	drawn, err := runs.Draw()
	p.drawn.Store(drawn)
	return err
}

// addFolder adds the runs of a folder, of which there must be one. Its notes name the files that gave none.
func addFolder(runs *page.Runs, dir string) (notes []string, err error) {
	folder, err := runfile.ListFolder(dir)
	if err != nil {
		return nil, err
	}
	before := runs.Len()
	unread := runs.AddFolder(folder)
	if runs.Len() == before {
		reasons := strings.Join(runfile.DescribeSkipped(slices.Concat(unread, folder.Skipped)), " ")
		return nil, exit.Errorf(exit.Internal, "%s", strings.TrimSpace(
			dir+" holds no saved run; save each night's with --json. "+reasons))
	}
	return runfile.DescribeSkipped(unread), nil
}

// Files lists the files that the inputs stand for. It leaves a folder that cannot be listed for Run to report.
func Files(inputs []string) []string {
	files := slices.Clone(inputs)
	for _, path := range inputs {
		if folder, err := runfile.ListFolder(path); err == nil {
			files = append(files, folder.Paths...)
		}
	}
	return files
}

// Write writes the page, if every input was read.
func (p *Page) Write(out io.Writer, _ *result.Report) error {
	drawn := p.drawn.Load()
	if drawn == nil {
		return job.ErrNothingToWrite
	}
	return drawn.Write(out)
}
