package joblog

import (
	"strings"

	"github.com/ncclrun/ncclrun/internal/transport/hostlist"
)

var (
	taskExit = lazily(`srun: error: (\S+): tasks? ([\d,-]+): ` +
		`(?:Exited with exit code (\d+)|([A-Z][\w ]*\w))`)
	nodeFailure = lazily(`srun: error: Node failure on ([\w.,\[\]-]+)`)
	stepEnd     = lazily(`srun: (?:\w+: )*Terminating (?:StepId=|job step )(\d{1,10})`)
	// cancellation names the node that prints it, which is the job's first and not the one that failed.
	cancellation = lazily(`\*\*\* (?:JOB|STEP) (\d{1,10})\S* ON \S+ CANCELLED AT \S+ (?:DUE TO ([A-Z ]*[A-Z]))?.*`)
	oomKill      = lazily(`(?:slurmstepd-([\w.-]+): )?error: Detected \d+ oom[-_]kill event.*`)
)

// maxPerLine is the most tasks or nodes that are taken from one line.
const maxPerLine = 256

func (r *reader) readSrun(m message) bool {
	m.stream = noStream
	_, words, _ := strings.Cut(m.text, "srun: ")
	m.text = "srun: " + words
	if match := taskExit().FindStringSubmatch(m.text); match != nil {
		e := r.newEvent(m, exited)
		e.reporter = byTasks
		e.host = shortHost(match[1])
		e.number = exitStatus(match[3], match[4])
		if match[4] == "Out Of Memory" {
			e.kind = hostMemoryFull
		} else if e.number == 0 {
			return false
		}
		for _, task := range tasksIn(match[2]) {
			e.label.task = task
			r.keep(e)
		}
		return true
	}

	if match := nodeFailure().FindStringSubmatch(m.text); match != nil {
		nodes, err := hostlist.Expand(match[1])
		if err != nil {
			nodes = []string{""}
		}
		e := r.newEvent(m, nodeFailed)
		for _, node := range nodes[:min(len(nodes), maxPerLine)] {
			e.host = shortHost(node)
			r.keep(e)
		}
		return true
	}

	if match := stepEnd().FindStringSubmatch(m.text); match != nil {
		r.log.slurmJob = max(r.log.slurmJob, number(match[1]))
		r.keep(r.newEvent(m, stepEnding))
		return true
	}
	return false
}

// tasksIn expands a list such as "0-2,5".
func tasksIn(list string) []int {
	var tasks []int
	for item := range strings.SplitSeq(list, ",") {
		low, high, _ := strings.Cut(item, "-")
		first := rankNumber(low)
		last := max(first, rankNumber(high))
		for task := first; task != unknown && task <= last && len(tasks) < maxPerLine; task++ {
			tasks = append(tasks, task)
		}
	}
	return tasks
}

func (r *reader) readCancellation(m message) bool {
	match := cancellation().FindStringSubmatch(m.text)
	if match == nil {
		return false
	}
	r.log.slurmJob = max(r.log.slurmJob, number(match[1]))
	m = message{stream: noStream, text: match[0]}
	if match[2] == "NODE FAILURE" {
		r.keep(r.newEvent(m, nodeFailed))
	}
	e := r.newEvent(m, cancelled)
	e.subject = clip(match[2], maxNameBytes)
	r.keep(e)
	return true
}

func (r *reader) readOOMKill(m message) bool {
	match := oomKill().FindStringSubmatch(m.text)
	if match == nil {
		return false
	}
	// The label is that of the node's first task, whichever was killed.
	e := r.newEvent(message{stream: noStream, text: match[0]}, hostMemoryFull)
	e.reporter = byTasks
	e.host = shortHost(match[1])
	r.keep(e)
	return true
}
