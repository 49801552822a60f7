package history

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// seriesKey finds a part's series again on another night.
type seriesKey struct {
	host    string
	part    string
	measure Measure
}

// figure is one part's figure in one check.
type figure struct {
	key    seriesKey
	part   *knownPart
	value  float32
	faulty bool
}

// knownPart is a part, with what tells it from its host's others and from one that takes its place.
type knownPart struct {
	result.Part
	id   string
	leaf string
}

// extractor takes the figures out of one check.
type extractor struct {
	report  *result.Report
	ranks   map[int]result.Rank
	places  map[int]result.GPUPlace
	hosts   map[string]result.HostInventory
	gpus    map[int]*knownPart // by rank
	figures []figure
}

// figuresOf leaves out the stages whose figures depend on where the hosts stand, and on who else is in the job.
func figuresOf(report *result.Report) []figure {
	e := newExtractor(report)
	for _, stage := range report.Check.Stages {
		measure := Measure{Stage: stage.Name, Rail: stage.Rail}
		switch stage.Name {
		case result.StageMemory, result.StageHostCopy:
			e.addGPUScores(measure, stage)
		case result.StageGPUPairs:
			if report.Backend != plan.Host { // Its ranks have no GPUs to blame.
				e.addPairs(measure, stage)
			}
		case result.StageHost:
			e.addHosts(measure, stage)
		case result.StageRail, result.StageNIC, result.StageDomainPairs:
			e.addLinks(measure, stage)
		case result.StageEveryone, result.StageLarge:
			e.addWholeJob(measure, stage)
		}
	}
	for _, stage := range report.Check.GPUStages {
		// A short timing finds a cooler card, and so a faster one.
		if measure := (Measure{Stage: stage.Name, Variant: report.Check.Level}); measure.isRate() {
			for _, score := range stage.Scores {
				e.add(measure, score.Host, score.Rank, e.gpu(score.Host, score.Rank), score.Figure, score.Grade)
			}
		}
	}
	return e.figures
}

func newExtractor(report *result.Report) *extractor {
	e := &extractor{
		report: report,
		ranks:  map[int]result.Rank{},
		places: map[int]result.GPUPlace{},
		hosts:  map[string]result.HostInventory{},
		gpus:   map[int]*knownPart{},
	}
	const figuresOfRank = 14
	e.figures = make([]figure, 0, figuresOfRank*len(report.Ranks))
	for _, rank := range report.Ranks {
		e.ranks[rank.Rank] = rank
	}
	for _, host := range report.Check.Inventory {
		e.hosts[host.Name] = host
		for _, place := range host.GPUs {
			e.places[place.Rank] = place
		}
	}
	return e
}

// add leaves out a failed trial, and a figure that no hardware gives.
func (e *extractor) add(measure Measure, host string, rank int, part *knownPart, value float64, grade result.Grade) {
	const least, most = 1e-12, 1e12
	if value < least || value > most || grade == result.Broken {
		return
	}
	measure.Model = e.ranks[rank].GPUName
	key := seriesKey{host: host, part: part.id, measure: measure}
	e.figures = append(e.figures, figure{key: key, part: part, value: float32(value), faulty: grade.IsFault()})
}

// gpu knows a card by its UUID, or else by its slot.
func (e *extractor) gpu(host string, number int) *knownPart {
	if part := e.gpus[number]; part != nil {
		return part
	}
	rank, isListed := e.ranks[number]
	rank.Host = host
	part := &knownPart{Part: result.GPUPart(rank, e.places[number])}
	if !isListed {
		part.Name = fmt.Sprint("the GPU of rank ", number)
	}
	part.id = cmp.Or(rank.GPUUUID, rank.PCIAddress, part.Name)
	e.gpus[number] = part
	return part
}

func (e *extractor) addGPUScores(measure Measure, stage result.Stage) {
	scale := 1.0
	if stage.Name == result.StageMemory {
		measure.Variant = strconv.FormatInt(stage.Bytes, 10)
		if stage.Bytes == 0 {
			scale = 2 // A file with no sizes in its stages counts only the bytes that a copy writes.
		}
	}
	for _, score := range stage.Scores {
		if len(score.Ranks) > 0 {
			rank := score.Ranks[0]
			e.add(measure, score.Host, rank, e.gpu(score.Host, rank), scale*score.Bandwidth, score.Grade)
		}
	}
}

// addPairs gives each GPU the median of its pairs, which one slow partner does not move.
func (e *extractor) addPairs(measure Measure, stage result.Stage) {
	var order []int
	pairsOf := map[int][]*result.Score{}
	for i, score := range stage.Scores {
		for _, rank := range score.Ranks {
			if pairsOf[rank] == nil {
				order = append(order, rank)
			}
			pairsOf[rank] = append(pairsOf[rank], &stage.Scores[i])
		}
	}
	for _, rank := range order {
		pairs := pairsOf[rank]
		slices.SortFunc(pairs, func(a, b *result.Score) int { return cmp.Compare(a.Bandwidth, b.Bandwidth) })
		middle := pairs[len(pairs)/2]
		measure.Variant = strconv.Itoa(len(pairs))
		e.add(measure, middle.Host, rank, e.gpu(middle.Host, rank), middle.Bandwidth, middle.Grade)
	}
}

func (e *extractor) addHosts(measure Measure, stage result.Stage) {
	for _, score := range stage.Scores {
		if len(score.Ranks) > 0 {
			part := &knownPart{Part: result.Part{Kind: result.PartHost, Name: score.Host, Hosts: []string{score.Host}}}
			measure.Variant = strconv.Itoa(len(score.Ranks))
			e.add(measure, score.Host, score.Ranks[0], part, score.Bandwidth, score.Grade)
		}
	}
}

func (e *extractor) addLinks(measure Measure, stage result.Stage) {
	for _, score := range stage.Scores {
		if len(score.Ranks) == 0 {
			continue
		}
		part := e.gpu(score.Host, score.Ranks[0])
		if stage.Name != result.StageDomainPairs {
			part = e.nic(score, measure)
		}
		e.add(measure, score.Host, score.Ranks[0], part, score.Bandwidth, score.Grade)
	}
}

// nic is a host's end of a rail. It is known by its GUID where it is one NIC, and otherwise by the rail alone.
func (e *extractor) nic(score result.Score, measure Measure) *knownPart {
	names := score.NICs
	if len(names) == 0 {
		names = e.places[score.Ranks[0]].NICs
	}
	part := &knownPart{Part: result.Part{
		Kind:  result.PartNIC,
		Name:  cmp.Or(strings.Join(names, "+"), "the NIC of "+measure.Title()),
		Hosts: []string{score.Host},
	}}
	host := e.hosts[score.Host]
	if len(host.Switches) > 0 {
		part.leaf = host.Switches[0]
	}
	for _, nic := range host.NICs {
		if nic.Name == part.Name {
			part.GUID = nic.GUID
			part.PCIAddress = nic.PCIAddress
			part.Firmware = nic.Firmware
			part.id = nic.GUID
			part.leaf = cmp.Or(nic.Switch, part.leaf)
		}
	}
	return part
}

func (e *extractor) addWholeJob(measure Measure, stage result.Stage) {
	measure.Variant = fmt.Sprintf("%d ranks", len(e.report.Ranks))
	for _, score := range stage.Scores {
		e.add(measure, "", 0, &knownPart{}, score.Bandwidth, score.Grade)
	}
}
