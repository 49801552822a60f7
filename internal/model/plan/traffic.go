package plan

// Traffic says how much each rank sends to each other in alltoallv.
type Traffic struct {
	// Spread runs from 0, where all pairs carry the same, to 1, where a pair's load grows with its distance in ranks.
	Spread float64 `json:"spread"`
	// Matrix, if set, replaces the spread and the size. It has a row for each sender, of bytes in multiples of 16.
	Matrix [][]int64 `json:"matrix,omitempty"`
}

// PairCount is the number of elements that one rank sends to another in alltoallv.
// A rank's buffers hold its pairs back to back, in rank order.
func (c Case) PairCount(from, to int) int64 {
	width := int64(c.Type.Size())
	if c.Traffic.Matrix != nil {
		return c.Traffic.Matrix[from][to] / width
	}
	if c.Ranks == 1 {
		return c.Count
	}

	// The load is a blend of an even share and one that is proportional to the distance between the two ranks.
	ranks := float64(c.Ranks)
	total := float64(c.Count*width) * ranks
	distance := float64((to - from + c.Ranks) % c.Ranks)
	sumOfDistances := ranks * (ranks - 1) / 2
	spread := c.Traffic.Spread
	bytes := (1-spread)*(total/ranks) + spread*(distance*total/sumOfDistances)
	return (int64(bytes) &^ (chunkAlignment - 1)) / width
}

// Totals gives the elements that a rank sends and receives in alltoallv.
func (c Case) Totals(rank int) (sent, received int64) {
	for peer := range c.Ranks {
		sent += c.PairCount(rank, peer)
		received += c.PairCount(peer, rank)
	}
	return sent, received
}

// SendOffsets gives, for each sender, where in its input the elements for rank start.
func (c Case) SendOffsets(rank int) []int64 {
	offsets := make([]int64, c.Ranks)
	for from := range offsets {
		if from > 0 && c.Traffic.Matrix == nil {
			// Loads depend on distance alone, so this sender's sum is the previous sender's with one term added
			// and one removed. That keeps the work linear in the number of ranks.
			offsets[from] = offsets[from-1] + c.PairCount(from, 0) - c.PairCount(from, rank)
			continue
		}
		for to := range rank {
			offsets[from] += c.PairCount(from, to)
		}
	}
	return offsets
}

// sizeForTraffic sizes the buffers of an alltoallv for the rank that needs most.
func (c *Case) sizeForTraffic() {
	c.sendCount, c.recvCount = c.Totals(0)
	if c.Traffic.Matrix == nil {
		return // With a spread, every rank has the same totals.
	}

	c.Count = 0
	for rank := range c.Ranks {
		sent, received := c.Totals(rank)
		c.sendCount = max(c.sendCount, sent)
		c.recvCount = max(c.recvCount, received)
	}
}
