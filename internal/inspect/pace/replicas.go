package pace

import "github.com/ncclrun/ncclrun/internal/model/grouping"

// stage is what a process's sends and receives show of its place in a pipeline. The zero value is that of no pipeline.
type stage struct{ hasEarlier, hasLater bool }

// replicaSets puts together the processes that do the same work in a step, and leaves out those with too few steps.
//
// They are the ones that collectives join. In a pipeline only large collectives between stages that look alike count,
// since small ones also cross the stages.
func (j *job) replicaSets() [][]*process {
	type meetingPlace struct {
		group *group
		stage stage
	}
	var timed []*process
	sets := partition{}
	firstAt := map[meetingPlace]*process{}
	for _, p := range j.processes {
		if len(p.steps) < leastSteps {
			continue
		}
		timed = append(timed, p)
		own := p.stage()
		for _, k := range p.kinds {
			if k.isPointToPoint() || k.count < len(p.steps) || own != (stage{}) && !k.isLarge() {
				continue
			}
			place := meetingPlace{p.groups[k.group], own}
			if firstAt[place] == nil {
				firstAt[place] = p
			}
			sets.join(firstAt[place], p)
		}
	}
	return grouping.By(timed, sets.root)
}

// stage passes over the groups in which a process has over two peers, or is its own: those are all-to-all exchanges.
func (p *process) stage() (s stage) {
	peers := map[int32]map[int]bool{}
	for _, k := range p.kinds {
		if k.isPointToPoint() {
			if peers[k.group] == nil {
				peers[k.group] = map[int]bool{}
			}
			peers[k.group][int(k.peer)] = true
		}
	}
	for g, places := range peers {
		own := p.Groups[g].Place
		if len(places) > 2 || places[own] {
			continue
		}
		for place := range places {
			s.hasEarlier = s.hasEarlier || place < own
			s.hasLater = s.hasLater || place > own
		}
	}
	return s
}

// partition maps each process to another of its set, and has no entry for the set's root.
type partition map[*process]*process

func (sets partition) root(p *process) *process {
	root := p
	for sets[root] != nil {
		root = sets[root]
	}
	for p != root {
		next := sets[p]
		sets[p] = root
		p = next
	}
	return root
}

func (sets partition) join(a, b *process) {
	if a, b = sets.root(a), sets.root(b); a != b {
		sets[b] = a
	}
}
