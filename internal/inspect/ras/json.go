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

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// jsonReply is a report in JSON. It has the state of every rank, and leaves finding the problems to its reader.
type jsonReply struct {
	Version       string     `json:"nccl_version"`
	Communicators []jsonComm `json:"communicators"`
	RAS           *struct {
		Timeouts int `json:"timeouts_count"`
	} `json:"ras"`
}

type jsonComm struct {
	Hash          string     `json:"hash"`
	SecondaryHash string     `json:"secondary_hash"` // tells apart communicators that have the same hash
	Size          int        `json:"size"`
	Ranks         []jsonRank `json:"ranks"`
	Missing       []jsonRank `json:"missing_ranks"`
}

type jsonRank struct {
	process
	Rank   int               `json:"rank"`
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

// The values of ncclResult_t that are not failures.
const (
	ncclSuccess    = 0
	ncclInProgress = 7
)

func (r jsonRank) who() result.RASRank {
	return result.RASRank{Rank: r.Rank, Host: r.Host, PID: max(r.PID, 0), GPU: strconv.Itoa(r.GPU)}
}

// launched is how many collectives of all kinds the rank has launched in its communicator.
func (r jsonRank) launched() uint64 {
	var sum uint64
	for _, count := range r.Counts {
		sum += count
	}
	return sum
}

func (r jsonRank) isLost() bool { return r.Status.Dead || r.Status.Unresponsive }

// state names a rank's state as a text report does.
func (r jsonRank) state() string {
	switch {
	case r.Status.Aborted:
		return "ABORT"
	case r.Status.Finalized, r.Status.Destroyed:
		return "FINALIZE"
	case r.Status.Init == ncclSuccess:
		return "RUNNING"
	}
	return "INIT"
}

func (r jsonRank) failed() bool {
	isFailure := func(code int) bool { return code != ncclSuccess && code != ncclInProgress }
	return isFailure(r.Status.Init) || isFailure(r.Status.AsyncError)
}

func parseJSON(data []byte) (*Look, error) {
	reply, err := decodeJSON(data)
	if err != nil {
		return nil, err
	}

	look := newLook(formatJSON)
	look.NCCL = reply.Version
	look.comms = reply.Communicators
	look.roster = newRoster(reply.Communicators)
	launchedBy := look.countProcesses(reply.Communicators)

	groupSizes := map[result.RASGroup]int{}
	for _, comm := range reply.Communicators {
		name := comm.name()
		// Progress counts all that a process launches, as a rank that is busy in another communicator is not stuck.
		for _, rank := range comm.Ranks {
			look.progress[name] += launchedBy[rank.process]
		}

		problems := comm.problems()
		for _, counts := range comm.differingCounts() {
			look.addLag(name, counts)
			problems = append(problems, counts.mismatch())
		}
		for _, problem := range problems {
			look.addProblem(name, problem)
		}
		groupSizes[comm.group(problems)]++
	}
	look.addGroups(groupSizes)

	if reply.RAS.Timeouts > 0 {
		look.addProblem("", timedOut(reply.RAS.Timeouts))
	}
	return look, nil
}

func decodeJSON(data []byte) (jsonReply, error) {
	var reply jsonReply
	err := json.NewDecoder(bytes.NewReader(data)).Decode(&reply)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return reply, errCutOff
	}
	if err == nil && reply.RAS == nil {
		err = errors.New(`no "ras" in it`)
	}
	if err != nil {
		return reply, fmt.Errorf("is not the JSON that is known (%w): try --text", err)
	}
	return reply, nil
}

// countProcesses sets the job's numbers of nodes, processes and GPUs. It gives the number of collectives that each
// process has launched in all its communicators.
func (l *Look) countProcesses(comms []jsonComm) (launchedBy map[process]uint64) {
	type gpu struct {
		process process
		index   int
	}

	launchedBy = map[process]uint64{}
	hosts := map[string]bool{}
	gpus := map[gpu]bool{}
	for _, comm := range comms {
		for _, rank := range slices.Concat(comm.Ranks, comm.Missing) {
			if rank.PID <= 0 {
				continue // RAS does not know the process of this missing rank.
			}

			launchedBy[rank.process] += rank.launched()
			hosts[rank.Host] = true
			gpus[gpu{process: rank.process, index: rank.GPU}] = true
		}
	}

	l.Nodes = len(hosts)
	l.Processes = len(launchedBy)
	l.GPUs = len(gpus)
	return launchedBy
}

// addGroups lists the groups of alike communicators, those with the most ranks first.
func (l *Look) addGroups(sizes map[result.RASGroup]int) {
	for group, size := range sizes {
		group.Count = size
		l.Groups = append(l.Groups, group)
	}
	slices.SortFunc(l.Groups, func(a, b result.RASGroup) int {
		return cmp.Or(b.Ranks-a.Ranks, b.Nodes-a.Nodes, cmp.Compare(a.State, b.State), cmp.Compare(a.Errors, b.Errors))
	})
}

func (c jsonComm) name() string { return commName(c.Hash) }

// commName writes a communicator's hash as a text report does.
func commName(hash string) string { return fmt.Sprintf("%016s", strings.TrimPrefix(hash, "0x")) }

// collectives lists the kinds of collective that RAS counts.
func (c jsonComm) collectives() []string {
	if len(c.Ranks) == 0 {
		return nil
	}
	return slices.Collect(maps.Keys(c.Ranks[0].Counts))
}

// problems finds what RAS itself would say of the communicator in a text report, apart from its counts.
func (c jsonComm) problems() []result.RASProblem {
	var dead, silent, failed []result.RASRank
	for _, rank := range c.Missing {
		switch {
		case rank.Status.Dead:
			dead = append(dead, rank.who())
		case rank.Status.Unresponsive:
			silent = append(silent, rank.who())
		}
	}
	for _, rank := range c.Ranks {
		if rank.failed() {
			failed = append(failed, rank.who())
		}
	}

	var problems []result.RASProblem
	if len(dead) > 0 {
		problems = append(problems, deadRanks(len(dead), dead))
	}
	if len(silent) > 0 {
		problems = append(problems, silentRanks(len(silent), silent))
	}
	if len(failed) > 0 {
		problems = append(problems, failedRanks(len(failed), failed))
	}
	if states := c.states(); len(states) > 1 {
		problems = append(problems, differentStates(states))
	}
	return problems
}

// states lists the different states of the ranks that answer.
func (c jsonComm) states() []string {
	var states []string
	for _, rank := range c.Ranks {
		states = append(states, rank.state())
	}
	for _, rank := range c.Missing {
		// Such a rank's process answers, but it has left the communicator or not yet joined it.
		if !rank.isLost() {
			states = append(states, "NOCOMM")
		}
	}
	return distinct(states)
}

// differingCounts gives the counts of each collective that the ranks have launched different numbers of.
func (c jsonComm) differingCounts() []*launchCounts {
	byCollective := map[string]*launchCounts{}
	for _, rank := range c.Ranks {
		for collective, launched := range rank.Counts {
			counts := byCollective[collective]
			if counts == nil {
				counts = &launchCounts{collective: collective}
				byCollective[collective] = counts
			}

			isBehind := counts.add(1, launched)
			if isBehind {
				counts.who = append(counts.who, rank.who())
			}
		}
	}

	var differing []*launchCounts
	for _, collective := range slices.Sorted(maps.Keys(byCollective)) {
		if counts := byCollective[collective]; counts.least != counts.most {
			differing = append(differing, counts)
		}
	}
	return differing
}

// group gives what a communicator has in common with the others of its group. It leaves Count 0.
func (c jsonComm) group(problems []result.RASProblem) result.RASGroup {
	var hosts, kinds []string
	for _, rank := range slices.Concat(c.Ranks, c.Missing) {
		hosts = append(hosts, rank.Host)
	}
	for _, problem := range problems {
		kinds = append(kinds, problem.Kind)
	}

	return result.RASGroup{
		Nodes:  len(distinct(hosts)),
		Ranks:  c.Size,
		State:  strings.Join(c.states(), ","),
		Errors: cmp.Or(strings.Join(distinct(kinds), ","), "OK"),
	}
}
