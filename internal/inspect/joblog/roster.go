package joblog

import (
	"cmp"
	"slices"
	"strings"
)

// process is how NCCL's lines name their writer.
type process struct {
	host string
	pid  int
}

func (s speaker) process() process { return process{s.host, s.pid} }

// agreed is a map that knows a key only while all that was said of it agrees.
type agreed[K, V comparable] struct {
	values   map[K]V
	disputed map[K]bool
}

func (a *agreed[K, V]) add(key K, value V) {
	if a.values == nil {
		a.values = map[K]V{}
		a.disputed = map[K]bool{}
	}
	if earlier, known := a.values[key]; known && earlier != value {
		delete(a.values, key)
		a.disputed[key] = true
	} else if !a.disputed[key] {
		a.values[key] = value
	}
}

// roster says which rank ran where.
type roster struct {
	worldSize int
	// sizeStated says that worldSize is more than a lower bound.
	sizeStated bool
	hosts      map[int]string
	// named has the hosts that the logs show to be the job's.
	named map[string]bool
	// owners gives the host of an address, and buses the bus id of a process's GPU.
	owners agreed[string, string]
	buses  agreed[process, string]
	// processOf serves the lines that have a rank and no process id.
	processOf map[int]process
}

// identify fills in the ranks and hosts that the events' own lines lack, from what other lines show.
func identify(files [][]*event, logs []*Log) *roster {
	events := slices.Concat(files...)
	r := &roster{processOf: map[int]process{}}
	for _, log := range logs {
		// An address is printed before the line that marks a new run, so those of all runs are taken.
		for _, e := range log.events {
			if e.kind == addressed {
				r.owners.add(e.subject, e.host)
			}
		}
	}

	joinExits(events)
	r.rankByCommunicator(events)
	rankByProcess(events)
	rankByLabel(events)
	hostByLabel(events)
	hostByFile(files)
	r.placeRanks(events)
	r.count(events)
	return r
}

// joinExits gives torchrun's first report of an exit the rank and host from its summary.
func joinExits(events []*event) {
	type entry struct {
		log        *Log
		label      label
		local, pid int
	}
	var summarised agreed[entry, speaker]
	for _, e := range events {
		if e.reporter == bySummary {
			summarised.add(entry{e.log, e.label, e.local, e.pid}, e.speaker)
		}
	}
	for _, e := range events {
		if who, found := summarised.values[entry{e.log, e.label, e.local, e.pid}]; found {
			e.speaker = who
		}
	}
}

// rankByCommunicator takes the ranks of NCCL's largest communicator for the job's, unless something shows that it is
// only a part of the job: two processes with one rank, a process outside it, or a rank that is known to differ.
func (r *roster) rankByCommunicator(events []*event) {
	joins := ofKind(events, joined)
	size := 0
	for _, e := range joins {
		r.buses.add(e.process(), e.subject)
		size = max(size, e.number)
	}

	var holders agreed[int, process]
	ranks := map[process]int{}
	for _, e := range joins {
		if e.number == size {
			holders.add(e.place, e.process())
			ranks[e.process()] = e.place
		}
	}
	contradicted := slices.ContainsFunc(events, func(e *event) bool {
		rank, member := ranks[e.process()]
		return e.rank >= size || e.kind == sized && e.number > size || e.kind == joined && !member && e.number > 1 ||
			member && e.rank != unknown && e.rank != rank
	})
	// One process that drives several GPUs has no one rank.
	if size == 0 || contradicted || len(holders.disputed) > 0 || len(r.buses.disputed) > 0 {
		return
	}

	r.worldSize = size
	r.sizeStated = true
	for _, e := range joins {
		if rank, member := ranks[e.process()]; member {
			e.rank = rank
		}
	}
}

// shareRanks gives a rank to the events that lack one, where all others with their key agree on it.
func shareRanks[K comparable](events []*event, keyOf func(*event) (key K, usable bool)) {
	var ranks agreed[K, int]
	for _, e := range events {
		if key, usable := keyOf(e); usable && e.rank != unknown {
			ranks.add(key, e.rank)
		}
	}
	for _, e := range events {
		key, usable := keyOf(e)
		if rank, found := ranks.values[key]; usable && found && e.rank == unknown {
			e.rank = rank
		}
	}
}

func rankByProcess(events []*event) {
	shareRanks(events, func(e *event) (process, bool) { return e.process(), e.host != "" && e.pid != 0 })
}

// rankByLabel uses a label with a local rank, or a task's number where each task is one rank.
func rankByLabel(events []*event) {
	shareRanks(events, func(e *event) (stream, bool) {
		return stream{label: e.label, local: e.local}, e.label != noLabel && e.local != unknown
	})

	highestTask, highestRank := unknown, unknown
	agrees := false
	for _, e := range events {
		task := e.label.task
		underTorchrun := e.local != unknown || e.kind == agentStarted || e.kind == closing
		if underTorchrun || task != unknown && e.rank != unknown && task != e.rank {
			return
		}
		agrees = agrees || task > 0 && task == e.rank
		highestTask = max(highestTask, task)
		highestRank = max(highestRank, e.rank)
	}
	if agrees || highestRank != unknown && highestRank <= highestTask {
		for _, e := range events {
			if e.label.task != unknown {
				e.rank = e.label.task
			}
		}
	}
}

// hostByLabel uses that all that a task or a pod writes is from one host. A pod's name stands for its host's.
func hostByLabel(events []*event) {
	var hosts agreed[label, string]
	for _, e := range events {
		// SLURM's name for a node need not be its host name, so it comes second.
		if e.label != noLabel && e.host != "" && e.reporter != byTasks {
			hosts.add(e.label, e.host)
		}
	}
	for _, e := range events {
		if _, known := hosts.values[e.label]; !known && e.label != noLabel && e.host != "" {
			hosts.add(e.label, e.host)
		}
	}
	for _, e := range events {
		e.host = cmp.Or(e.host, hosts.values[e.label], e.label.name)
	}
}

// hostByFile takes each file for one host's, if those that name a host name one each, and not all the same. A lone file
// that names one host may still have the lines of others.
func hostByFile(files [][]*event) {
	var hosts agreed[int, string]
	for i, events := range files {
		if slices.ContainsFunc(events, func(e *event) bool { return e.reporter == byTasks || e.kind == cancelled }) {
			continue
		}
		for _, e := range events {
			if e.host != "" {
				hosts.add(i, e.host)
			}
		}
	}
	different := map[string]bool{}
	for _, host := range hosts.values {
		different[host] = true
	}
	if len(hosts.disputed) > 0 || len(different) < 2 {
		return
	}
	for i, host := range hosts.values {
		for _, e := range files[i] {
			e.host = host
		}
	}
}

func (r *roster) placeRanks(events []*event) {
	shareRanks(events, func(e *event) (process, bool) {
		return process{e.host, e.local}, e.host != "" && e.local != unknown
	})

	var hosts agreed[int, string]
	for _, e := range events {
		if e.rank == unknown || e.host == "" || e.reporter == byTasks {
			continue
		}
		// torchrun numbers a host's workers in a row.
		const maxPerHost = 64
		for rank := max(0, e.rank-min(max(e.local, 0), maxPerHost)); rank <= e.rank; rank++ {
			hosts.add(rank, e.host)
		}
		if e.pid != 0 {
			r.processOf[e.rank] = e.process()
		}
	}
	for _, e := range events {
		if _, known := hosts.values[e.rank]; !known && e.rank != unknown && e.host != "" {
			hosts.add(e.rank, e.host)
		}
	}
	r.hosts = hosts.values
	for _, e := range events {
		e.host = cmp.Or(e.host, r.hosts[e.rank])
	}
}

func (r *roster) count(events []*event) {
	r.named = map[string]bool{}
	for _, e := range events {
		if e.host != "" {
			r.named[e.host] = true
		}
		r.worldSize = max(r.worldSize, e.rank+1)
		if e.kind == sized {
			r.worldSize = max(r.worldSize, e.number)
			r.sizeStated = r.sizeStated || !e.tentative
		}
	}
}

// hostOf names the host of a peer, which is an address or a name. An address that no host claims stays as it is.
func (r *roster) hostOf(peer string) string {
	// A site may name each of a host's interfaces after it, as in node2-ib0.
	if at := strings.LastIndexByte(peer, '-'); at > 0 && !r.named[peer] && r.named[peer[:at]] {
		return peer[:at]
	}
	return cmp.Or(r.owners.values[peer], peer)
}

// ranksOn gives the ranks that are known to be on a host, sorted.
func (r *roster) ranksOn(host string) []int {
	var ranks []int
	for rank, its := range r.hosts {
		if its == host {
			ranks = append(ranks, rank)
		}
	}
	slices.Sort(ranks)
	return ranks
}
