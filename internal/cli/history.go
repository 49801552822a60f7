package cli

import (
	"cmp"
	"io"
	"slices"

	"github.com/ncclrun/ncclrun/internal/format/history"
	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// historyFlags adds --history, and the files of hosts that its verdict can fill.
func (in *invocation) historyFlags() (dir *string) {
	dir = in.flags.String("history", "",
		"hold each host, GPU and rail to its own past in this `folder` of nightly checks")
	in.hostFileFlags()
	in.config.NamesNodes = false // The nodes are those of the saved run, not of this process.

	for _, file := range in.hostFiles {
		write := file.write
		file.write = func(out io.Writer, report *result.Report) error {
			switch {
			case len(report.Culprits()) > 0 && report.History != nil || judgedPast(report):
				return write(out, report)
			case file.neverStale:
				return nil
			}
			return job.ErrNothingToWrite // An empty list of hosts to exclude would clear them all.
		}
	}
	return dir
}

// judgedPast reports whether a check was held to enough of a past.
func judgedPast(report *result.Report) bool {
	return report.History != nil && !slices.ContainsFunc(report.Findings, func(finding result.Finding) bool {
		return finding.Kind == history.TooLittlePast || finding.Kind == history.UnsoundRun
	})
}

func (in *invocation) asksForHostFiles() bool {
	return slices.ContainsFunc(in.hostFiles, func(o *output) bool { return o.path != "" })
}

// protectRuns is protectInputs for files and folders. In a folder it spares only what holds a run of another command,
// so that a nightly job can keep its comparison and its lists of hosts there too.
func (in *invocation) protectRuns(paths []string) error {
	refusal := in.protectInputs(paths...)
	for _, dir := range paths {
		folder, _ := runfile.ListFolder(dir) // The command reports a folder that it cannot read.
		for _, path := range folder.Paths {
			replacesIt := func(o *output) bool { return o.replaces(path) }
			if !slices.ContainsFunc(in.outputs, replacesIt) {
				continue
			}
			if file, err := runfile.Load(path); err == nil && file.Runs[0].Command != in.config.Command {
				refusal = cmp.Or(refusal, in.protectInputs(path))
			}
		}
	}
	return refusal
}

// concludeComparison prints the notes and findings and, of a history, the verdict with its coverage.
func (in *invocation) concludeComparison(report *result.Report) error {
	err := in.table.Remarks(report)
	judged, isHistory := report.History.(*history.Judgement)
	if !isHistory {
		return err
	}

	verdict := "PASSED:"
	if report.Status != result.OK {
		verdict = "FAILED:"
	}
	if atFault := slices.Concat(report.Culprits(), report.PartsAtFault()); len(atFault) > 0 {
		verdict += " see " + human.Line(human.List(atFault)) + ";"
	}
	_, printErr := io.WriteString(in.stdout, verdict+" "+judged.Summary()+"\n")
	return cmp.Or(err, printErr)
}
