package judge

import (
	"cmp"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// finishStages adds to the verdict a stage for each rail of the survey, and the stages under load.
func (s *survey) finishStages() {
	for _, pools := range grouping.By(s.pools, func(p *pool) int { return p.rail }) {
		stage := s.stage(pools[0])
		for _, p := range pools {
			for _, at := range p.present() {
				stage.Scores = append(stage.Scores, s.scoreOf(p, at))
				stage.Rounds = max(stage.Rounds, at.visits())
			}
			if p.isNearLatency {
				s.judgedNoBandwidth("the pairs of hosts")
			}
		}
		slices.SortFunc(stage.Scores, func(a, b result.Score) int { return cmp.Compare(a.Ranks[0], b.Ranks[0]) })
		s.holdToFloor(stage)
		s.finishStage(stage)
	}
	s.finishLoadedStage(result.StageLeaf, func(f flow) bool { return s.hasLeaves && !f.crossesLeaves() })
	s.finishLoadedStage(result.StageAcross, func(f flow) bool { return !s.hasLeaves || f.crossesLeaves() })
	s.speeds.addSurvey(s)
}

func (p *port) visits() (visits int) {
	for _, m := range p.meetings {
		visits += m.visits
	}
	return visits
}

// scoreOf gives a port's score. Two ports that have met only each other are held to nothing, unless there is a floor
// or another rail.
func (s *survey) scoreOf(p *pool, at *port) result.Score {
	tries := at.all(anyMeeting)
	grade := at.grade
	isAlike := func(other *pool) bool { return other != p && other.hardware == p.hardware }
	isOnlyPair := len(p.meetings) == 1 && !slices.ContainsFunc(s.pools, isAlike)
	switch {
	case grade != "":
	case slices.ContainsFunc(at.meetings, func(m *meeting) bool { return m.isUnsteady }):
		grade = result.Undecided
	case p.floor.bandwidth > 0 && tries.best() >= p.floor.bandwidth:
		grade = result.Good
	case !p.judgesSpeed() || isOnlyPair || at.isUnlike && tries.best() < p.threshold():
		grade = result.Unjudged
		if at.isUnlike {
			s.unlike = append(s.unlike, at.host)
		}
	default:
		grade = result.Good
	}

	score := s.newScore([]int{at.rank}, tries, p.standard, grade)
	score.Network = at.network
	score.NICs = at.nics
	return score
}

// finishLoadedStage adds a stage whose score for a host is the median rate of its wanted flows between cleared ports.
func (s *survey) finishLoadedStage(name string, wanted func(flow) bool) {
	rates := make([][]float64, len(s.allHosts))
	poolOf := make([]*pool, len(s.allHosts))
	rounds := map[int]int{}
	for _, p := range filter(s.pools, (*pool).judgesSpeed) {
		for _, f := range p.flows {
			if f.rate == 0 || !wanted(f) || !f.isBetweenCleared() {
				continue
			}
			rounds[f.round]++
			for _, end := range f.ends {
				rates[end.host.index] = append(rates[end.host.index], f.rate)
				poolOf[end.host.index] = p
			}
		}
	}
	if !s.wasLoaded || len(rounds) == 0 {
		return
	}

	stage := result.Stage{Name: name, Bytes: s.Bytes, Rounds: len(rounds), Paths: s.pathsOf(wanted)}
	for _, h := range filter(s.hosts, func(h *host) bool { return poolOf[h.index] != nil }) {
		own := rates[h.index]
		grade := result.Good
		if name == result.StageAcross && (s.behind[h] || s.areAllUplinksSlow) || s.slowUnderLoad[h] {
			grade = result.Slow
		}
		score := result.Score{
			Host:      h.Name,
			Ranks:     h.ranks,
			Bandwidth: median(own),
			Reference: poolOf[h.index].standard,
			Tries:     len(own),
			Grade:     grade,
		}
		if grade != result.Good || len(s.ranks) <= mostRanksWithSamples {
			score.Samples = collect(own, func(rate float64) float32 { return float32(rate) })
		}
		stage.Scores = append(stage.Scores, score)
	}
	s.finishStage(stage)
}
