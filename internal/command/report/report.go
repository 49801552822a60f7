// Package report is the command that draws saved runs as one HTML page.
package report

import (
	"io"
	"sync/atomic"

	"github.com/ncclrun/ncclrun/internal/format/page"
	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Options name the files to read, and the page to write.
type Options struct {
	Inputs []string
	Output string
}

// Page carries the runs from Run, which reads them, to the job's end, where the page is saved.
type Page struct {
	// files is atomic because an interrupt ends the job from another goroutine.
	files atomic.Pointer[[]runfile.File]
}

// Run reads the inputs into p.
func Run(j *job.Job, options Options, p *Page) error {
	var files []runfile.File
	for _, path := range options.Inputs {
		file, err := runfile.Load(path)
		if err != nil {
			return err
		}
		files = append(files, file)
	}

	p.files.Store(&files)
	j.Log.Info().Msgf("drawing %s in %s", human.Count(len(files), "file"), options.Output)
	return nil
}

// Write draws the page, if every input was read.
func (p *Page) Write(out io.Writer, _ *result.Report) error {
	files := p.files.Load()
	if files == nil {
		return job.ErrNothingToWrite
	}
	return page.Write(out, *files)
}
