package simjob

import "time"

// purpose keeps apart the random numbers that are drawn for different ends.
type purpose uint64

const (
	forSpeed purpose = iota
	forWork
	forSpike
	forLaunch
	forPause
	forTransfer
	forLeaving
	forDeath
	forReading
	forLoss
	forOffset
	forDrift
	forGPUOffset
	forGPUDrift
	forPolling
	forImbalance
)

// uniform gives a number from 0 up to 1 that depends only on the seed and the arguments. So a run's noise is the same
// with and without a fault, in whatever order the ranks are simulated.
func (j *job) uniform(p purpose, who, when int) float64 {
	x := scramble(scramble(j.Seed+uint64(p)<<56) + uint64(who)<<32 + uint64(when))
	return float64(x>>11) / (1 << 53)
}

// scramble is the output function of SplitMix64.
func scramble(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// around gives a factor within spread of 1.
func (j *job) around(spread float64, p purpose, who, when int) float64 {
	return 1 + spread*(2*j.uniform(p, who, when)-1)
}

func (j *job) upTo(limit time.Duration, p purpose, who, when int) int64 {
	return int64(float64(limit) * j.uniform(p, who, when))
}

// workFactor is how much longer than usual a rank takes over one kernel. One kernel in 500 takes up to twice as long.
func (j *job) workFactor(rank, position int) float64 {
	const spikeChance = 0.002
	factor := j.around(0.015, forSpeed, rank, 0) * j.around(0.04, forWork, rank, position)
	if draw := j.uniform(forSpike, rank, position); draw < spikeChance {
		factor *= 1 + draw/spikeChance
	}
	return factor
}

// pauseBefore is how long a healthy host spends in its own code before a step.
func (j *job) pauseBefore(rank, step int) int64 {
	switch {
	case step == 0:
		return j.upTo(3*time.Second, forPause, rank, step)
	case step == j.checkpoint && j.Layout.place(rank, data) == 0:
		return int64(time.Second) + j.upTo(2*time.Second, forPause, rank, step)
	}
	return j.upTo(time.Duration(j.layerTime/10), forPause, rank, step)
}
