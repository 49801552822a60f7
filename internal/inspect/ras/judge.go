package ras

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Judge sets the later look's movement, and gives what is wrong with the job.
// Counts differ all the time in a live job, so a mismatch matters only if it stood still from one look to the other.
func Judge(before, now *Look, apart time.Duration) []result.Finding {
	now.Movement = movement(before, now)
	lasted := map[[2]string]bool{}
	for _, p := range before.Problems {
		lasted[[2]string{p.Kind, p.Communicator}] = true
	}
	findings := []result.Finding{}
	for _, p := range now.Problems {
		earlier, counted := before.progress[p.Communicator]
		later, countedAgain := now.progress[p.Communicator]
		still := counted && countedAgain && earlier == later
		f := finding(p)
		switch again := lasted[[2]string{p.Kind, p.Communicator}]; {
		case p.Collective != "" && !still, p.Kind == mismatch && !again:
			continue
		case p.Collective != "":
			now.Movement, f.Kind = result.Stuck, "stuck"
			f.Message = fmt.Sprintf("no movement for %v: %s", apart.Round(time.Millisecond*100), f.Message)
			f.Fix = "See what the ranks that are behind are doing, with gdb or py-spy. If they may just be slow, look for longer with --interval."
		case p.Kind == dead, p.Kind == incomplete && again:
			f.Fix = "See whether that process was stopped or killed, and whether its host is up. The job cannot go on without it."
			if still {
				now.Movement = result.Stuck
			}
		case p.Kind == failed:
			f.Fix = "Read the job's log on those ranks; NCCL_DEBUG=WARN makes NCCL say why."
		default:
			f.Severity = result.Warning
		}
		findings = append(findings, f)
	}
	return findings
}

func movement(before, now *Look) result.Movement {
	shared := 0
	for name, later := range now.progress {
		earlier, found := before.progress[name]
		if found && later > earlier {
			return result.Moving
		} else if found {
			shared++
		}
	}
	switch {
	case now.Format == "json" && shared == 0: // as when another job on the same port answered
		return result.Unknown
	case len(before.progress) != shared || len(now.progress) != shared:
		// A communicator came or went; in text, a mismatch did. Losing a rank does that too.
		if !slices.ContainsFunc(now.Problems, func(p result.RASProblem) bool { return p.Kind == incomplete || p.Kind == dead }) {
			return result.Moving
		}
	case now.Format == "json":
		return result.Idle
	}
	return result.Unknown
}

func finding(p result.RASProblem) result.Finding {
	f := result.Finding{Severity: result.Error, Kind: strings.ToLower(p.Kind), Message: describe(p)}
	for _, who := range p.Who {
		if who.Host != "" {
			f.Hosts = append(f.Hosts, who.Host)
		}
		if who.Rank >= 0 {
			f.Ranks = append(f.Ranks, who.Rank)
		}
	}
	f.Hosts, f.Ranks = distinct(f.Hosts), distinct(f.Ranks)
	return f
}
