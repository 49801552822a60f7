package ras

import (
	"fmt"
	"maps"
	"slices"

	"github.com/ncclrun/ncclrun/internal/inspect/hang"
	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// waits is who waits for whom, by the counts of a look in JSON. Members are known by their numbers in the roster.
//
// A rank that is behind may be busy with sends, receives or graph replays, which RAS does not count. It needs a partner
// for those, though. So it is called stuck only if every rank that shares a communicator with it waits.
type waits struct {
	look    *Look
	records map[int]*activity.Record
	// behind has a communicator that stood still for each member that is behind in one.
	behind map[int]place
	// explained are the members that a lost rank, or one that launched other collectives, may hold up.
	explained map[int]bool
}

// place is a member's rank in one communicator.
type place struct {
	communicator string
	who          result.RASRank
}

// judgeWaits follows the waits in the communicators that stood still to where they end.
func judgeWaits(look *Look) []result.Finding {
	w := waits{look: look, records: map[int]*activity.Record{}, behind: map[int]place{}, explained: map[int]bool{}}

	var findings []result.Finding
	for _, comm := range look.comms {
		if slices.ContainsFunc(comm.Missing, jsonRank.isLost) {
			w.explain(comm)
			continue
		}
		if !look.showsWaits(comm.name(), comm.collectives()) {
			continue
		}
		if odd := comm.diverged(); odd != nil {
			w.explain(comm)
			findings = append(findings, w.divergence(comm, odd))
			continue
		}
		w.add(comm)
	}

	var records []*activity.Record
	for _, number := range slices.Sorted(maps.Keys(w.records)) {
		records = append(records, w.records[number])
	}
	verdict := hang.Judge(records, hang.Options{Stopped: true})
	return append(findings, w.findings(verdict.Causes)...)
}

func (w *waits) explain(comm jsonComm) {
	for _, who := range comm.known() {
		w.explained[w.look.roster.number(who)] = true
	}
}

// add gives each rank of a communicator a group in its record. The group leaves out the ranks that have not joined the
// communicator or have left it, since they have no counts.
func (w *waits) add(comm jsonComm) {
	var most uint64
	for _, rank := range comm.Ranks {
		most = max(most, rank.launched())
	}

	for index, rank := range comm.Ranks {
		number := w.look.roster.number(rank.who())
		record := w.records[number]
		if record == nil {
			record = &activity.Record{
				Source: activity.RAS, Rank: number, Host: rank.Host, PID: rank.PID,
				Life: activity.Running, LaunchesOnly: true,
			}
			w.records[number] = record
		}
		record.Groups = append(record.Groups, activity.Group{
			Name: comm.Hash + comm.SecondaryHash, Size: len(comm.Ranks), Place: index, Launched: int64(rank.launched()),
		})

		if _, found := w.behind[number]; !found && rank.launched() < most {
			w.behind[number] = place{communicator: comm.name(), who: rank.who()}
		}
	}
}

// findings gives an error for each cause that the counts prove, and one warning for all the rest.
func (w *waits) findings(causes []result.Cause) []result.Finding {
	hasPartner := w.withFreePartner(causes)

	var findings []result.Finding
	var doubtful []int
	for _, cause := range causes {
		if cause.Kind == hang.Cycle {
			findings = append(findings, w.cycle(cause))
			continue
		}

		var proven []int
		for _, number := range cause.Ranks {
			switch {
			case w.explained[number]:
			case hasPartner[number]:
				doubtful = append(doubtful, number)
			default:
				proven = append(proven, number)
			}
		}
		if proven != nil {
			findings = append(findings, w.root(proven, len(cause.Waiting)))
		}
	}

	if doubtful != nil {
		findings = append(findings, unproven(w.describe(distinct(doubtful))+"; "+mayBeSending))
	}
	return findings
}

// withFreePartner finds the members that do not wait, and that share a communicator with another such member.
func (w *waits) withFreePartner(causes []result.Cause) map[int]bool {
	waiting := map[int]bool{}
	for _, cause := range causes {
		numbers := cause.Waiting
		if cause.Kind == hang.Cycle {
			numbers = slices.Concat(numbers, cause.Ranks)
		}
		for _, number := range numbers {
			waiting[number] = true
		}
	}

	hasPartner := map[int]bool{}
	for _, comm := range w.look.comms {
		var free []int
		for _, rank := range comm.Ranks {
			if number := w.look.roster.number(rank.who()); !waiting[number] {
				free = append(free, number)
			}
		}
		for _, number := range free {
			hasPartner[number] = hasPartner[number] || len(free) > 1
		}
	}
	return hasPartner
}

func (w *waits) root(numbers []int, waiting int) result.Finding {
	message := fmt.Sprintf("%s, which holds up %s", w.describe(numbers), human.Count(waiting, "other rank"))
	return stuck(w.look.blame(w.who(numbers)), message, stuckFix)
}

// cycle and divergence blame no host, since the program's own calls are at fault.
func (w *waits) cycle(cause result.Cause) result.Finding {
	finding := w.look.blame(w.who(cause.Ranks))
	finding.Hosts = nil
	return stuck(finding, "ranks wait for each other in a cycle: "+w.describe(cause.Ranks), orderFix)
}

func (w *waits) divergence(comm jsonComm, odd []result.RASRank) result.Finding {
	var names []string
	for _, who := range odd {
		names = append(names, w.name(who))
	}

	finding := w.look.blame(odd)
	finding.Hosts = nil
	message := fmt.Sprintf("%s launched other collectives than the rest of communicator %s",
		human.List(names), comm.name())
	return stuck(finding, message, orderFix)
}

func (w *waits) who(numbers []int) []result.RASRank {
	var all []result.RASRank
	for _, number := range numbers {
		all = append(all, w.behind[number].who)
	}
	return all
}

// describe says where each of some members is behind.
func (w *waits) describe(numbers []int) string {
	var parts []string
	for _, number := range numbers {
		behind := w.behind[number]
		parts = append(parts, w.name(behind.who)+" is behind in communicator "+behind.communicator)
	}
	return human.List(parts)
}

// name is describeRank, but with the rank in the whole job if that is known.
func (w *waits) name(who result.RASRank) string {
	if !w.look.roster.areJobRanks {
		return describeRank(who)
	}
	return fmt.Sprintf("rank %d of the job on %s (pid %d, GPU %s)", w.look.roster.rank(who), who.Host, who.PID, who.GPU)
}
