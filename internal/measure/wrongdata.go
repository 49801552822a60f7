package measure

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// BlameWrongData is called by every process of team once some are known to have had wrong data, and names them.
func (r *Session) BlameWrongData(ctx context.Context, team Team, c plan.Case, mine []Wrong) (*result.Finding, error) {
	var text []byte
	if len(mine) > 0 {
		text, _ = json.Marshal(mine) // plain data
	}
	all, err := team.AllGather(ctx, text)
	if err != nil {
		return nil, err
	}
	var culprits []result.Rank
	var first Wrong
	for member, process := range team.Members() {
		var theirs []Wrong
		_ = json.Unmarshal(all[member], &theirs) // empty where all was right
		for _, wrong := range theirs {
			if culprits = append(culprits, r.Ranks[process*r.Plan.Devices.PerProcess()+wrong.Device]); len(culprits) == 1 {
				first = wrong
			}
		}
	}
	message := fmt.Sprintf("wrong data in %s: %s has %s, %s", c, culprits[0], human.Count(int(first.Count), "wrong element"), first.Text)
	if len(culprits) > 1 {
		message += "; also wrong: " + result.NameRanks(culprits[1:])
	}
	finding := result.Blame(culprits, "wrong_data", message)
	finding.Fix = "A collective spreads one rank's fault to others. Run ncclrun doctor for memory errors, and ncclrun check to try the parts singly."
	return &finding, nil
}

// VerifyAll runs one check round. If any rank has wrong data, every process of the meter's team gets the same error.
func (r *Session) VerifyAll(ctx context.Context, m *Meter, c plan.Case) error {
	wrong, err := m.Verify(ctx, c, 1)
	if err != nil {
		return err
	}
	if anyWrong, err := exchange.Any(ctx, m.team, len(wrong) > 0); err != nil || !anyWrong {
		return err
	}
	finding, err := r.BlameWrongData(ctx, m.team, c, wrong)
	if err != nil {
		return err
	}
	return exit.Errorf(exit.BadVerdict, "%s", finding.Message)
}
