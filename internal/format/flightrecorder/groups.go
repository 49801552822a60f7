package flightrecorder

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/ncclrun/ncclrun/internal/model/activity"
)

// The name and the description of the group of all ranks.
const (
	defaultName        = "0"
	defaultDescription = "default_pg"
)

// history is what a dump holds of one process group.
type history struct {
	group activity.Group
	// id is the group's key in the dump's statuses, or missing.
	id       int64
	status   status
	steps    []*step
	launches []launch
}

// histories gives every group that the dump names, in the order of their names, each with its entries.
func (d *dump) histories(steps []step) []*history {
	byName := map[string]*history{}
	add := func(name, description string) *history {
		byName[name] = &history{id: missing, group: activity.Group{
			Name:        intern(name),
			Description: describe(description),
			Place:       -1,
		}}
		return byName[name]
	}
	for name, config := range d.configs {
		if name != "" {
			add(name, config.description)
		}
	}
	for i := range steps {
		s := &steps[i]
		h := byName[s.groupName]
		// A program that destroys its groups and starts again reuses their names. Only the last of a name counts.
		if h == nil || s.groupID > h.id {
			h = add(s.groupName, s.groupDescription)
			h.id = s.groupID
		}
		if s.groupID == h.id {
			h.steps = append(h.steps, s)
		}
	}

	for name, h := range byName {
		h.group.Members = sharedMembers(d.configs[name].ranks)
	}

	// Gloo files every group's members under an empty name, so the list is surely the default group's only if that
	// is the only one.
	if h := byName[defaultName]; h != nil && h.group.Members == nil && len(byName) == 1 && len(d.statuses) <= 1 {
		h.group.Members = sharedMembers(d.configs[""].ranks)
	}

	histories := slices.SortedFunc(maps.Values(byName), func(a, b *history) int {
		return cmp.Or(cmp.Compare(len(a.group.Name), len(b.group.Name)), cmp.Compare(a.group.Name, b.group.Name))
	})
	d.findIDs(histories)
	for _, h := range histories {
		h.status = d.statuses[h.id]
		h.group.Size = len(h.group.Members)
	}
	return histories
}

func describe(description string) string {
	if description == "undefined" {
		return ""
	}
	return intern(description)
}

// findIDs pairs the groups that have no entries with the statuses that are left, where only one pairing is possible.
// Only an entry joins a name to an id. But the default group is made first, and numbered names rise with the ids.
func (d *dump) findIDs(histories []*history) {
	free := maps.Clone(d.statuses)
	for i := range d.entries {
		delete(free, d.entries[i].groupID)
	}
	var idle []*history
	areNumbered := true
	for _, h := range histories {
		switch {
		case len(h.steps) > 0:
		case h.isDefault() && len(d.statuses) > 0:
			if _, isFree := free[0]; isFree {
				h.id = 0
				delete(free, 0)
			}
		default:
			idle = append(idle, h)
			// A name that is a hash has 40 digits, and does not parse.
			_, err := strconv.ParseUint(h.group.Name, 10, 32)
			areNumbered = areNumbered && err == nil
		}
	}

	ids := slices.Sorted(maps.Keys(free))
	for i, h := range idle {
		switch {
		case len(ids) == 0:
			// A group gets its status with its first entry, so these have launched nothing. Old dumps have no statuses.
			h.group.Uncounted = len(d.statuses) == 0 && len(d.entries) > 0 && d.entries[0].id > 0
		case len(ids) == len(idle) && (areNumbered || len(ids) == 1):
			h.id = ids[i]
		default:
			h.group.Uncounted = true
		}
	}
}

func (h *history) isDefault() bool {
	return h.group.Name == defaultName || h.group.Description == defaultDescription
}

// countByStatus gives a group with no entries its count of collectives.
func (h *history) countByStatus() {
	if h.id != missing {
		h.group.Launched = max(h.status.enqueued, 0)
		// The watchdog is given nothing under TORCH_NCCL_BLOCKING_WAIT.
		h.group.Uncounted = h.status.enqueued < 0
	}
}

// locate finds the process's place in the group, and forgets any peer that is not in it.
func (h *history) locate(rank int) {
	g := &h.group
	g.Place = slices.Index(g.Members, rank)
	if g.Members == nil && h.isDefault() && rank != activity.UnknownRank {
		g.Place = rank
	}
	for _, s := range h.steps {
		if g.Size > 0 && max(s.title.place, s.title.peer) >= g.Size {
			s.title.place, s.title.peer = -1, -1
		}
		if g.Place < 0 {
			g.Place = s.title.place
		}
	}
}
