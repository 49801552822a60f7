package flightrecorder

// number gives each operation its sequence, and the group its count of collectives.
// hasHoles says that entries are missing from the middle of the dump.
func (h *history) number(hasHoles bool) {
	first := h.steps[0]
	isWhole := first.operations <= 1 && !hasHoles
	miscounted := h.miscountedLaunches()
	h.group.Uncounted = len(miscounted) > 0 && !isWhole

	// A send's number comes from counting, so it is known only if the dump has all the group's sends.
	hasAllTransfers := isWhole || first.transfers == 0 && len(miscounted) == 0 && !hasHoles
	type channel struct {
		name string
		peer int32
	}
	transfers := map[channel]int64{}

	var excess, seen int64
	for i, l := range h.launches {
		if miscounted[i] {
			excess++
		}
		for _, s := range l {
			op := &s.operation
			switch {
			case !s.isKept:
			case !op.IsPointToPoint():
				seen++
				if !h.group.Uncounted {
					op.Sequence = max(s.collectives-excess, 0)
				}
			case hasAllTransfers && op.Peer >= 0:
				transfers[channel{op.Name, op.Peer}]++
				op.Sequence = transfers[channel{op.Name, op.Peer}]
			}
			h.group.Launched = max(h.group.Launched, s.collectives-excess)
		}
	}
	if h.group.Uncounted {
		h.group.Launched = seen
	}
}

// miscountedLaunches finds the batches of sends and receives that moved the count of collectives instead of their own.
// Older versions of PyTorch do that, and a dump's version does not tell which.
func (h *history) miscountedLaunches() map[int]bool {
	miscounted := map[int]bool{}
	before := &entry{}
	for i, l := range h.launches {
		if l[0].transfers == before.transfers && l[0].collectives > before.collectives && l.hasOnlyTransfers() {
			miscounted[i] = true
		}
		before = l[0].entry
	}
	return miscounted
}
