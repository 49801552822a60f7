package job

import (
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/ncclrun/ncclrun/internal/format/outfile"
	"github.com/ncclrun/ncclrun/internal/job/watchdog"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// conclude saves and prints the results, and gives the exit code. fatal holds the findings that ended the job early.
// A later call adds its findings and saves again, but prints no second summary.
//
// Files are saved first, because a write to a stream can block for ever.
func (r *results) conclude(code exit.Code, fatal []result.Finding) exit.Code {
	// The cause is announced meanwhile, since a file system can hang too.
	var announcing sync.WaitGroup
	announcing.Go(func() { r.announce(fatal...) })

	r.concluding <- struct{}{}
	defer func() { <-r.concluding }()
	frozen, outputs := r.freeze()
	c := conclusion{results: r, report: r.final, isFirst: r.final == nil}
	printedPass := !c.isFirst && r.final.Status == result.OK
	if c.isFirst {
		c.report = frozen
		code = r.judge(frozen, code)
		r.final = frozen
	}
	c.setCode(code)
	if c.isFirst && r.config.Annotate != nil {
		r.config.Annotate(c.report)
	}
	summary := clone(c.report)
	c.report.Findings = append(c.report.Findings, fatal...)

	files, streams := splitOutputs(outputs)
	saved := c.save(files)

	announcing.Wait()
	if c.isFirst && r.config.Conclude != nil {
		printedPass = code == exit.OK
		r.printing.Wait()
		if err := r.config.Conclude(summary); err != nil {
			c.addWriteError(fmt.Errorf("printing the results: %w", err))
		}
	}
	c.logLocation(append(saved, c.save(streams)...))
	if len(c.writeErrors) > 0 {
		c.save(saved) // They do not show these errors yet.
		r.announce(c.writeErrors...)
	}
	if printedPass && c.code() != exit.OK && r.config.Retract != nil {
		r.config.Retract()
	}
	return c.code()
}

// awaitConclusion returns once a conclude in progress has finished.
func (r *results) awaitConclusion() {
	r.concluding <- struct{}{}
	<-r.concluding
}

// judge gives the exit code of a job that ended with code, in the light of its findings.
func (r *results) judge(report *result.Report, code exit.Code) exit.Code {
	if code != exit.OK {
		return code
	}
	if r.config.Judge != nil {
		r.config.Judge(report)
	}
	if report.HasErrors() {
		return exit.BadVerdict
	}
	return exit.OK
}

func (r *results) announce(findings ...result.Finding) {
	for _, finding := range findings {
		if r.config.Announce != nil {
			r.config.Announce(finding)
			continue
		}
		level, text := zerolog.ErrorLevel, finding.Message
		if finding.Severity == result.Warning {
			level = zerolog.WarnLevel
		}
		if finding.Fix != "" {
			text += "\n" + finding.Fix
		}
		r.config.Log.WithLevel(level).Msg(text)
	}
}

func splitOutputs(outputs []Output) (files, streams []Output) {
	for _, output := range outputs {
		if outfile.IsStream(output.Path) {
			streams = append(streams, output)
		} else {
			files = append(files, output)
		}
	}
	return files, streams
}

// conclusion is the state of one call of conclude.
type conclusion struct {
	results *results
	report  *result.Report
	isFirst bool
	// writeErrors are the findings that writing has added to the report.
	writeErrors []result.Finding
}

func (c *conclusion) code() exit.Code { return exit.Code(c.report.ExitCode) }

func (c *conclusion) setCode(code exit.Code) {
	c.results.setVerdict(code)
	c.report.ExitCode = int(code)
	c.report.Finished = time.Now()
	switch {
	case code == exit.OK:
		c.report.Status = result.OK
	case watchdog.IsInterruption(code):
		c.report.Status = result.Interrupted
	default:
		c.report.Status = result.Failed
	}
}

// save writes the report to each output, and lists those that it wrote.
func (c *conclusion) save(outputs []Output) (written []Output) {
	for _, output := range outputs {
		wrote, err := output.save(c.report)
		if err != nil {
			c.addWriteError(err)
		}
		if wrote {
			written = append(written, output)
		}
	}
	return written
}

// addWriteError fails the job. If it has failed already, it keeps that code, which says more.
func (c *conclusion) addWriteError(err error) {
	finding := result.Finding{Severity: result.Error, Kind: "output", Message: err.Error()}
	c.writeErrors = append(c.writeErrors, finding)
	c.report.Findings = append(c.report.Findings, finding)
	if c.code() == exit.OK {
		c.setCode(exit.Internal)
	}
}

// logLocation says where the files are, if that is not on rank 0's host. It shows at every log level.
func (c *conclusion) logLocation(written []Output) {
	rank, log := c.results.rank, c.results.config.Log
	if rank == 0 || !c.isFirst {
		return
	}
	host, _ := os.Hostname()
	for _, output := range written {
		log.WithLevel(max(zerolog.WarnLevel, log.GetLevel())).
			Msgf("rank %d wrote %s on %s, in place of rank 0", rank, output.Path, human.Line(host))
	}
}
