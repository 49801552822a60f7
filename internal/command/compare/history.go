package compare

import (
	"io"
	"slices"

	"github.com/ncclrun/ncclrun/internal/format/history"
	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// runHistory holds a run to the folder Before. With no After, that is the folder's latest.
func runHistory(j *job.Job, options Options, stdout io.Writer) error {
	past, run, err := readPast(options)
	if err != nil {
		return err
	}
	last := run.Runs[len(run.Runs)-1]
	runs := history.Condense(run)
	night := past.Find(runs[len(runs)-1])
	if last.Command != "check" {
		return compareWithEarlier(j, options, past, run, stdout)
	}

	judged := history.Judge(past, night, history.Options{Tolerance: options.Tolerance})
	judged.Run = run.RunName(len(run.Runs) - 1)
	j.Record(func(report *result.Report) {
		report.History = judged
		report.Backend = last.Backend
		report.Nodes = last.Nodes
		if past.Nights[night].Unsound == "" {
			report.Ranks = last.Ranks
			report.Findings = append(report.Findings, standingFindings(last)...)
		}
		for _, finding := range judged.Findings {
			finding.Ranks = ranksAtFault(finding, last)
			report.Findings = append(report.Findings, finding)
		}
		report.Notes = append(report.Notes, judged.Notes...)
	})
	j.Print(func() { err = judged.Print(stdout) })
	return err
}

// readPast gives the history of the folder with the run in it, and the run's whole file.
func readPast(options Options) (*history.History, runfile.File, error) {
	if options.After == "" {
		return readLatest(options.Before)
	}
	run, err := loadRun(options.After)
	if err != nil {
		return nil, run, err
	}
	past, err := history.Read(options.Before, history.Condense(run)...)
	return past, run, err
}

// standingFindings are those of a check that no past can lift, so that the verdict and the files of hosts have them.
func standingFindings(check *result.Report) []result.Finding {
	findings := slices.DeleteFunc(slices.Clone(check.Findings), func(finding result.Finding) bool {
		return finding.Severity != result.Error && finding.Kind != result.RanAlone
	})
	if check.Status != result.OK && !check.HasErrors() {
		findings = append(findings, result.Blame(nil, history.UnsoundRun, "the check failed"))
	}
	return findings
}

// ranksAtFault gives the ranks of the blamed hosts that hold the finding's parts, or are nearest to them.
func ranksAtFault(finding result.Finding, check *result.Report) (ranks []int) {
	if len(finding.Hosts) == 0 {
		return nil
	}
	nicsOf := map[int][]string{}
	for _, host := range check.Check.Inventory {
		for _, place := range host.GPUs {
			nicsOf[place.Rank] = place.NICs
		}
	}
	for _, rank := range check.Ranks {
		holds := func(part result.Part) bool {
			switch {
			case part.Kind == result.PartGPU && part.UUID != "":
				return part.UUID == rank.GPUUUID
			case part.Kind == result.PartNIC && part.GUID != "":
				return slices.Contains(nicsOf[rank.Rank], part.Name)
			}
			return true
		}
		if slices.Contains(finding.Hosts, rank.Host) && slices.ContainsFunc(finding.Parts, holds) {
			ranks = append(ranks, rank.Rank)
		}
	}
	return ranks
}
