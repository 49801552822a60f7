package ras

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

type jsonReply struct {
	Version       string     `json:"nccl_version"`
	Communicators []jsonComm `json:"communicators"`
	RAS           *struct {
		Timeouts int `json:"timeouts_count"`
	} `json:"ras"`
}

type jsonComm struct {
	Hash    string     `json:"hash"`
	Size    int        `json:"size"`
	Ranks   []jsonRank `json:"ranks"`
	Missing []jsonRank `json:"missing_ranks"`
}

type jsonRank struct {
	Rank int `json:"rank"`
	process
	GPU    int               `json:"nvml_dev"`
	Counts map[string]uint64 `json:"collective_counts"`
	Status struct {
		Init         int  `json:"init_state"`
		AsyncError   int  `json:"async_error"`
		Finalized    bool `json:"finalize_called"`
		Destroyed    bool `json:"destroy_flag"`
		Aborted      bool `json:"abort_flag"`
		Unresponsive bool `json:"unresponsive"`
		Dead         bool `json:"considered_dead"`
	} `json:"status"`
}

type process struct {
	Host string `json:"host"`
	PID  int    `json:"pid"`
}

// inProgress is the ncclResult_t of work that has not failed.
const inProgress = 7

func (r jsonRank) who() result.RASRank {
	return result.RASRank{Rank: r.Rank, Host: r.Host, PID: max(r.PID, 0), GPU: strconv.Itoa(r.GPU)}
}

func (r jsonRank) state() string {
	switch {
	case r.Status.Aborted:
		return "ABORT"
	case r.Status.Finalized, r.Status.Destroyed:
		return "FINALIZE"
	case r.Status.Init == 0:
		return "RUNNING"
	}
	return "INIT"
}

func parseJSON(data []byte) (*Look, error) {
	var reply jsonReply
	switch err := json.NewDecoder(bytes.NewReader(data)).Decode(&reply); {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errCutOff
	case err != nil, reply.RAS == nil:
		return nil, fmt.Errorf("is not the JSON that is known (%w): try --text", cmp.Or(err, errors.New(`no "ras" in it`)))
	}
	look := newLook("json")
	look.NCCL = reply.Version
	launched := look.summarise(reply.Communicators)
	groups := map[result.RASGroup]int{}
	for _, comm := range reply.Communicators {
		name := fmt.Sprintf("%016s", strings.TrimPrefix(comm.Hash, "0x"))
		// A rank that is busy in another communicator is not stuck in this one.
		for _, rank := range comm.Ranks {
			look.progress[name] += launched[rank.process]
		}
		groups[look.examine(name, comm)]++
	}
	for group, count := range groups {
		group.Count = count
		look.Groups = append(look.Groups, group)
	}
	slices.SortFunc(look.Groups, func(a, b result.RASGroup) int {
		return cmp.Or(b.Ranks-a.Ranks, b.Nodes-a.Nodes, cmp.Compare(a.State, b.State), cmp.Compare(a.Errors, b.Errors))
	})
	if n := reply.RAS.Timeouts; n > 0 {
		look.remark(timedOut(n))
	}
	return look, nil
}

func timedOut(times int) result.RASProblem {
	return result.RASProblem{Kind: timeout, Detail: "RAS gave up on " + human.Count(times, "connection") + " while it asked the ranks"}
}

// summarise counts the job's parts, and gives the collectives that each process has launched in all.
func (l *Look) summarise(comms []jsonComm) map[process]uint64 {
	type gpu struct {
		process
		index int
	}
	launched, hosts, gpus := map[process]uint64{}, map[string]bool{}, map[gpu]bool{}
	for _, comm := range comms {
		for _, rank := range slices.Concat(comm.Ranks, comm.Missing) {
			if rank.PID <= 0 {
				continue
			}
			hosts[rank.Host], gpus[gpu{rank.process, rank.GPU}] = true, true
			total := launched[rank.process]
			for _, count := range rank.Counts {
				total += count
			}
			launched[rank.process] = total
		}
	}
	l.Nodes, l.Processes, l.GPUs = len(hosts), len(launched), len(gpus)
	return launched
}

// examine remarks on one communicator, as RAS itself does in text, and says which group it belongs to.
func (l *Look) examine(name string, comm jsonComm) result.RASGroup {
	var hosts, states, kinds []string
	var silent, gone, erring []result.RASRank
	for _, rank := range comm.Missing {
		hosts = append(hosts, rank.Host)
		switch {
		case rank.Status.Dead:
			gone = append(gone, rank.who())
		case rank.Status.Unresponsive:
			silent = append(silent, rank.who())
		default: // its process answers, but has left the communicator or not yet joined it
			states = append(states, "NOCOMM")
		}
	}
	for _, rank := range comm.Ranks {
		hosts, states = append(hosts, rank.Host), append(states, rank.state())
		if slices.ContainsFunc([]int{rank.Status.Init, rank.Status.AsyncError}, func(code int) bool { return code != 0 && code != inProgress }) {
			erring = append(erring, rank.who())
		}
	}
	remark := func(problem result.RASProblem) {
		problem.Communicator, kinds = name, append(kinds, problem.Kind)
		l.remark(problem)
	}
	for _, problem := range []result.RASProblem{deadRanks(len(gone), gone), silentRanks(len(silent), silent), erringRanks(len(erring), erring)} {
		if len(problem.Who) > 0 {
			remark(problem)
		}
	}
	if states = distinct(states); len(states) > 1 {
		remark(differentStates(states))
	}
	tallies := tallies(comm.Ranks)
	for _, collective := range slices.Sorted(maps.Keys(tallies)) {
		if t := tallies[collective]; t.least != t.most {
			remark(t.problem(name, collective))
		}
	}
	return result.RASGroup{
		Nodes: len(distinct(hosts)), Ranks: comm.Size, State: strings.Join(states, ","), Errors: cmp.Or(strings.Join(distinct(kinds), ","), "OK"),
	}
}

func tallies(ranks []jsonRank) map[string]*tally {
	all := map[string]*tally{}
	for _, rank := range ranks {
		for collective, count := range rank.Counts {
			if all[collective] == nil {
				all[collective] = &tally{}
			}
			if t := all[collective]; t.add(1, count) {
				t.who = append(t.who, rank.who())
			}
		}
	}
	return all
}

func deadRanks(n int, who []result.RASRank) result.RASProblem {
	return result.RASProblem{Kind: dead, Detail: human.Count(n, "rank") + " given up for dead", Who: who}
}

func silentRanks(n int, who []result.RASRank) result.RASProblem {
	return result.RASProblem{Kind: incomplete, Detail: "no answer from " + human.Count(n, "rank"), Who: who}
}

func erringRanks(n int, who []result.RASRank) result.RASProblem {
	return result.RASProblem{Kind: failed, Detail: "NCCL failed on " + human.Count(n, "rank"), Who: who}
}

func differentStates(states []string) result.RASProblem {
	return result.RASProblem{Kind: mismatch, Detail: "ranks are in different states (" + strings.Join(states, ", ") + ")"}
}
