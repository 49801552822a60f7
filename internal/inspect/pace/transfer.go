package pace

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/standard"
)

const (
	// leastSlowdown is how many times longer than usual a slow transfer takes.
	leastSlowdown = 1.5
	// leastSamples is the fewest operations that give a figure.
	leastSamples = 4
)

// reach is how far a channel's data travels. Channels of different reach are not alike.
type reach uint8

const (
	unknownReach reach = iota
	withinHost
	acrossHosts
)

func (c *channel) reach() reach {
	switch {
	case slices.ContainsFunc(c.ends, func(p *process) bool { return p.Host == "" }):
		return unknownReach
	case slices.ContainsFunc(c.ends, func(p *process) bool { return p.Host != c.ends[0].Host }):
		return acrossHosts
	case c.isComplete():
		return withinHost
	}
	return unknownReach
}

// timing is how long the operations of a series have lately taken, and how long they should. Its times are seconds.
type timing struct {
	*series
	reach  reach
	lately float64
	// earlier is the time of its own first operations, and elsewhere that of like series. Each is 0 if there is none.
	earlier, elsewhere float64
	// like are the series that it was compared with, itself included.
	like []*timing
}

func channelOf(t *timing) *channel { return t.channel }

func (t *timing) bandwidth() float64 { return float64(t.bytes) / t.lately }

func (t *timing) usual() float64 {
	if t.earlier == 0 || t.elsewhere == 0 {
		return max(t.earlier, t.elsewhere)
	}
	return min(t.earlier, t.elsewhere)
}

func (t *timing) isSlow() bool { return t.usual() > 0 && t.lately >= leastSlowdown*t.usual() }

// slowChannel is a channel whose slow series take a notable part of the job's time.
type slowChannel struct {
	*channel
	// worst is the series that loses the most.
	worst *timing
	// share is the part of the recorded time that its operations lose.
	share float64
}

func (s slowChannel) isComplete() bool { return s.channel.isComplete() }

// slowChannels gives the slowest first.
func (j *job) slowChannels() (slow []slowChannel) {
	timings := j.timings()
	compareAlike(timings)
	for _, own := range grouping.By(timings, channelOf) {
		// A member with no record can delay some operations of a step, but a slow link delays them all.
		isUsual := func(t *timing) bool { return t.usual() > 0 && !t.isSlow() }
		if !own[0].channel.isComplete() && slices.ContainsFunc(own, isUsual) {
			continue
		}
		own = slices.DeleteFunc(own, func(t *timing) bool { return !t.isSlow() })
		if len(own) == 0 {
			continue
		}
		s := slowChannel{channel: own[0].channel}
		s.worst = slices.MaxFunc(own, func(a, b *timing) int { return cmp.Compare(a.lost(), b.lost()) })
		if recorded := s.ends[0].recordedSeconds(); recorded > 0 {
			for _, t := range own {
				s.share += t.lost() / recorded
			}
		}
		slow = append(slow, s)
	}
	slices.SortStableFunc(slow, func(a, b slowChannel) int { return cmp.Compare(b.share, a.share) })
	// Once one channel matters, the lightly used ones help to tell where the fault is.
	if len(slow) == 0 || slow[0].share < leastCost {
		return nil
	}
	return slow
}

// lost is the time that the series would lose over the whole record at its present speed.
func (t *timing) lost() float64 { return (t.lately - t.usual()) * float64(t.mostRecorded) }

// recordedSeconds is the time that the record's operations span. Where it has steps, it leaves pauses out.
func (p *process) recordedSeconds() float64 {
	if len(p.steps) == 0 {
		return float64(p.Operations[len(p.Operations)-1].Queued-p.Operations[0].Queued) / 1e9
	}
	perOperation := medianOf(p.steps, func(s step) float64 { return s.length / operationsOf(s) })
	return perOperation * float64(len(p.Operations))
}

// timings has one for each series whose shortest kernels are the time of a transfer.
func (j *job) timings() (timings []*timing) {
	for _, c := range j.channels {
		if c.size() < 2 || len(c.ends) < 2 || slices.ContainsFunc(c.ends, sharesGPU) {
			continue
		}
		reach := c.reach()
		for _, s := range c.series {
			// The ranks of a rooted collective may leave it at different times.
			leavesTogether := c.isLink || s.name == activity.AllToAll || (&activity.Operation{Name: s.name}).NeedsAll()
			times := j.transferTimes(s)
			if s.bytes < payloadBytes || !leavesTogether || s.endsEarly || len(times) < leastSamples {
				continue
			}
			// The quicker ones are free of the waits for other calls in a batch, and of passing disturbances.
			part := max(len(times)/4, leastSamples)
			t := &timing{series: s, reach: reach, lately: quantile(times[len(times)-part:], 0.25)}
			if len(times) >= 2*part {
				t.earlier = quantile(times[:part], 0.75)
			}
			timings = append(timings, t)
		}
	}
	return timings
}

// compareAlike gives each series the time that the good ones among those like it would take for its size.
func compareAlike(timings []*timing) {
	type likeness struct {
		name            string
		ranks, sizeBits int
		reach           reach
	}
	likenessOf := func(t *timing) likeness {
		return likeness{t.name, t.channel.size(), bits.Len64(uint64(t.bytes)), t.reach}
	}
	for _, like := range grouping.By(timings, likenessOf) {
		channels := grouping.By(like, channelOf)
		if like[0].reach == unknownReach || len(channels) < 2 {
			continue
		}
		// A channel is as fast as its fastest series. The others may share the GPU with computation.
		var fastest []*timing
		for _, own := range channels {
			fastest = append(fastest, slices.MaxFunc(own, func(a, b *timing) int {
				return cmp.Compare(a.bandwidth(), b.bandwidth())
			}))
		}
		passedOver := standard.FastestFew(len(fastest))
		bandwidth := standard.Of(figuresOf(fastest, (*timing).bandwidth), passedOver)
		frequency := standard.Of(figuresOf(fastest, func(t *timing) float64 { return 1 / t.lately }), passedOver)
		for i, own := range channels {
			// A smaller operation may take as long as a larger one, if latency sets its time.
			slowdown := min(bandwidth/fastest[i].bandwidth(), frequency*fastest[i].lately)
			for _, t := range own {
				t.elsewhere = t.lately / slowdown
				t.like = like
			}
		}
	}
}
