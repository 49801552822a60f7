package nightly

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// A try has three timed loops, and a rail gets six rounds.
const (
	loops  = 3
	rounds = 6
)

var products = []struct {
	elementType string
	rate        float64
}{{"bf16", 660}, {"fp16", 650}, {"tf32", 330}, {"fp32", 48}, {"fp64", 58}, {"int8", 1300}, {"fp8", 1250}}

func (c *check) addStages() {
	for _, product := range products {
		c.addGPUStage(result.StageProducts+product.elementType, result.UnitTFLOPS, product.rate)
	}
	c.addPerGPU(result.Stage{Name: result.StageMemory, Bytes: 1 << 30}, 2900)
	c.addPerGPU(result.Stage{Name: result.StageHostCopy, Bytes: checkBytes}, 52)
	if c.GPUs > 1 {
		c.addPerHost(result.StageHost, 400)
		c.addPairs(290)
	}
	if len(c.hosts) > 1 {
		for rail := range c.GPUs {
			c.addRail(rail, 46)
		}
		c.addPerHost(result.StageLeaf, 45)
		c.addPerHost(result.StageAcross, 44)
		c.addWholeJob(result.StageAllToAll, 40)
	}
	c.addWholeJob(result.StageLarge, 350)
	c.addWholeJob(result.StageEveryone, 190)
	c.addWholeJob(result.StageLoaded, 170)
	c.addGPUStage(result.StageLoad, result.UnitTFLOPS, 620)
	c.addGPUStage(result.StagePatterns, result.UnitGiB, 76)
}

// speed is a site's true speed, as a fraction of a good part's.
func (c *check) speed(at Site) float64 {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(at.Stage))
	lasting := rand.New(rand.NewPCG(c.Seed^hash.Sum64(), uint64(at.Host)<<16|uint64(at.Index)))
	speed := 1 + c.Noise/3*lasting.NormFloat64()
	for _, effect := range c.Effects {
		speed *= effect(c.night, at)
	}
	return speed
}

// measure grades by the true speed, since a check tries a suspect again.
func (c *check) measure(speed, good float64, samples int) result.Score {
	score := result.Score{
		Bandwidth: good * speed * (1 + c.Noise*c.noise.NormFloat64()),
		Reference: good,
		Tries:     max(1, samples/loops),
		Grade:     result.Good,
	}
	switch {
	case speed == 0:
		score.Grade = result.Broken
		return score
	case speed < 1-tolerance:
		score.Grade = result.Slow
	}
	if !c.Brief {
		for i := range samples {
			score.Samples = append(score.Samples, float32(score.Bandwidth*(1-0.0013*float64(i))))
		}
	}
	return score
}

// place gives a score its host and ranks, and blames them if it is a fault.
func (c *check) place(score result.Score, title string, kind result.PartKind, ranks ...int) result.Score {
	first := c.report.Ranks[ranks[0]]
	score.Host = first.Host
	score.Ranks = ranks
	if !score.Grade.IsFault() {
		return score
	}

	inventory := c.report.Check.Inventory[first.Rank/c.GPUs]
	part, noun := result.Part{Kind: kind, Name: first.Host, Hosts: []string{first.Host}}, string(kind)
	switch kind {
	case result.PartGPU:
		part = result.GPUPart(first, inventory.GPUs[first.LocalRank])
	case result.PartNIC:
		nic := inventory.NICs[first.LocalRank]
		part.Name = nic.Name
		part.GUID = nic.GUID
		part.PCIAddress = nic.PCIAddress
		part.Firmware = nic.Firmware
		noun = "link"
	default:
	}
	finding := result.Blame([]result.Rank{first}, fmt.Sprintf("%s_%s", score.Grade, noun), fmt.Sprintf(
		"%s has a bad %s: %s reaches %.1f, where good hosts reach %.1f",
		first.Host, noun, title, score.Bandwidth, score.Reference))
	finding.Parts = []result.Part{part}
	finding.Action = result.Inspect
	finding.Fix = "take the host out, and check the part"
	c.report.Findings = append(c.report.Findings, finding)
	return score
}

func (c *check) finish(stage result.Stage) {
	var figures []float64
	for _, score := range stage.Scores {
		figures = append(figures, score.Bandwidth)
	}
	stage.Median = result.Median(figures)
	stage.Rounds = max(1, stage.Rounds)
	c.report.Check.Stages = append(c.report.Check.Stages, stage)
}

func (c *check) siteOf(stage string, rank int) Site {
	return Site{Stage: stage, Host: c.hosts[rank/c.GPUs], Index: rank % c.GPUs}
}

func (c *check) addPerGPU(stage result.Stage, good float64) {
	for rank := range c.report.Ranks {
		score := c.measure(c.speed(c.siteOf(stage.Name, rank)), good, loops)
		if stage.Name == result.StageHostCopy {
			score.ToGPU = float32(score.Bandwidth)
			score.ToHost = float32(score.Bandwidth * 1.02)
		}
		stage.Scores = append(stage.Scores, c.place(score, stage.Title(), result.PartGPU, rank))
	}
	c.finish(stage)
}

func (c *check) addPerHost(name string, good float64) {
	stage := result.Stage{Name: name, Bytes: checkBytes}
	for i, host := range c.hosts {
		score := c.measure(c.speed(Site{Stage: name, Host: host}), good, loops)
		if name == result.StageHost {
			score.LatencyUS = 17 + c.noise.Float64()
		} else if !c.Brief {
			score.Samples = slices.Repeat(score.Samples, c.GPUs)
		}
		ranks := c.report.Doctor.Hosts[i].Ranks
		stage.Scores = append(stage.Scores, c.place(score, stage.Title(), result.PartHost, ranks...))
	}
	c.finish(stage)
}

// addPairs runs each pair at the speed of its slower GPU.
func (c *check) addPairs(good float64) {
	stage := result.Stage{Name: result.StageGPUPairs, Bytes: checkBytes, Rounds: c.GPUs - 1}
	speeds := make([]float64, len(c.report.Ranks))
	for rank := range speeds {
		speeds[rank] = c.speed(c.siteOf(stage.Name, rank))
	}
	for a := range speeds {
		for b := a + 1; b%c.GPUs != 0; b++ {
			slower := a
			if speeds[b] < speeds[a] {
				slower = b
			}
			score := c.place(c.measure(speeds[slower], good, loops), stage.Title(), result.PartGPU, slower)
			score.Ranks = []int{a, b}
			score.LatencyUS = 9 + c.noise.Float64()
			stage.Scores = append(stage.Scores, score)
		}
	}
	c.finish(stage)
}

func (c *check) addRail(rail int, good float64) {
	stage := result.Stage{Name: result.StageRail, Rail: rail, Bytes: checkBytes, Rounds: rounds, Ceiling: 50}
	for i, host := range c.hosts {
		score := c.measure(c.speed(Site{Stage: stage.Name, Host: host, Index: rail}), good, rounds*loops)
		score.LatencyUS = 14 + c.noise.Float64()
		score.Network = "IB"
		score.NICs = []string{nicName(rail)}
		stage.Scores = append(stage.Scores, c.place(score, stage.Title(), result.PartNIC, i*c.GPUs+rail))
	}
	c.finish(stage)
}

func (c *check) addWholeJob(name string, good float64) {
	score := c.measure(c.speed(Site{Stage: name, Host: -1}), good, loops)
	score.Grade = result.Good // Such a stage finds only a collapse.
	c.finish(result.Stage{Name: name, Bytes: checkBytes, Scores: []result.Score{score}})
}

func (c *check) addGPUStage(name, unit string, good float64) {
	const rates, mostWithSamples = 16, 512

	stage := result.GPUStage{Name: name, Unit: unit}
	var figures []float64
	for rank := range c.report.Ranks {
		score := result.Score{Bandwidth: good, Grade: result.Good}
		if unit == result.UnitTFLOPS {
			samples := rates
			if len(c.report.Ranks) > mostWithSamples {
				samples = 0
			}
			score = c.measure(c.speed(c.siteOf(name, rank)), good, samples)
		}
		score = c.place(score, stage.Title(), result.PartGPU, rank)
		own := result.GPUScore{
			Host: score.Host, Rank: rank, Figure: score.Bandwidth, Reference: score.Reference, Tries: 1,
			Grade: score.Grade, Samples: score.Samples,
		}
		if name == result.StageLoad {
			own.Conditions = &result.Conditions{
				MaxTemperatureC: 71, MaxPowerW: 699, Throttling: []string{result.PowerCap},
			}
		}
		stage.Scores = append(stage.Scores, own)
		figures = append(figures, own.Figure)
	}
	stage.Median = result.Median(figures)
	c.report.Check.GPUStages = append(c.report.Check.GPUStages, stage)
}
