package measure

import (
	"context"
	"fmt"

	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// BlameWrongData gives every member of team the same finding, which names the ranks that had wrong data. Each member
// passes what its own devices had. If all data was right, the finding is nil, at the cost of one reduction.
func (s *Session) BlameWrongData(
	ctx context.Context, team exchange.Team, c plan.Case, mine []Wrong,
) (*result.Finding, error) {
	var failure *[]Wrong
	if len(mine) > 0 {
		failure = &mine
	}
	wrong, err := exchange.Agree(ctx, team, failure, func(failures []*[]Wrong) wrongRanks {
		return s.wrongRanksOf(team.Members(), failures)
	})
	if wrong == nil {
		return nil, err
	}
	var culprits []result.Rank
	for _, rank := range wrong.Ranks {
		culprits = append(culprits, s.Ranks[rank])
	}
	return new(WrongDataFinding(c, culprits, wrong.First)), nil
}

// wrongRanks is sent to every process in place of the finding, which would be long if all had wrong data.
type wrongRanks struct {
	Ranks exchange.Ranks
	First Wrong
}

// wrongRanksOf takes an entry for each member of a team. At least one failure is not nil.
func (s *Session) wrongRanksOf(processes []int, failures []*[]Wrong) (all wrongRanks) {
	for member, failure := range failures {
		if failure == nil {
			continue
		}
		if all.Ranks == nil {
			all.First = (*failure)[0]
		}
		for _, wrong := range *failure {
			all.Ranks = append(all.Ranks, processes[member]*s.Plan.Devices.PerProcess()+wrong.Device)
		}
	}
	return all
}

// WrongDataFinding blames the ranks that had wrong data, and describes that of the first.
func WrongDataFinding(c plan.Case, culprits []result.Rank, first Wrong) result.Finding {
	count := human.Count(int(first.Count), "wrong element")
	message := fmt.Sprintf("wrong data in %s: %s has %s, %s", c, culprits[0], count, first.Text)
	if len(culprits) > 1 {
		message += "; also wrong: " + result.NameRanks(culprits[1:])
	}
	finding := result.Blame(culprits, "wrong_data", message)
	finding.Fix = "A collective spreads one rank's fault to others. " +
		"Run ncclrun doctor for memory errors, and ncclrun check to try the parts singly."
	return finding
}

// VerifyAll runs one check round. If any rank has wrong data, every process of the meter's team gets the same error.
func (s *Session) VerifyAll(ctx context.Context, m *Meter, c plan.Case) error {
	wrong, err := m.Verify(ctx, c, 1)
	if err != nil {
		return err
	}
	finding, err := s.BlameWrongData(ctx, m.team, c, wrong)
	if err != nil || finding == nil {
		return err
	}
	return exit.Errorf(exit.BadVerdict, "%s", finding.Message)
}
