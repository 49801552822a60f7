package joblog

import (
	"encoding/binary"
	"sync"
)

// rule reads the messages that hold one of its cues. read reports whether the message was its own.
type rule struct {
	cues []string
	read func(r *reader, m message) bool
}

// rules are tried in order. The cues should be rare in a healthy job's output, since only they are searched for there.
var rules = []rule{
	{[]string{"NCCL WARN"}, (*reader).readNCCLWarning},
	{[]string{"- Init START", "- Init COMPLETE"}, (*reader).readNCCLInit},
	{[]string{"Bootstrap : Using", "Bootstrap: Using", "NET/Socket : Using", "; OOB "}, (*reader).readNCCLAddresses},
	{[]string{"Last error:"}, (*reader).readLastError},
	{[]string{"ast enqueued "}, (*reader).readProgress},
	{[]string{"Watchdog caught", "watchdog got stuck", "Heartbeat monitor timed"}, (*reader).readTimeout},
	{[]string{"terminated with exception", "what():", "async exception"}, (*reader).readFatalError},
	{[]string{"host      : "}, (*reader).readSummaryEntry},
	{[]string{"Traceback (most recent call last)"}, (*reader).readTraceback},
	{[]string{"terminated with the following error", "Exception ignored"}, (*reader).readTracebackTitle},
	{[]string{"failed (exitcode"}, (*reader).readWorkerExit},
	{[]string{"closing signal"}, (*reader).readClosing},
	{[]string{"death signal", "OMP_NUM_THREADS environment", "will restart worker"}, (*reader).readAgentState},
	{[]string{"global_world_sizes=", "[Gloo] Rank"}, (*reader).readWorldSize},
	{[]string{"srun: "}, (*reader).readSrun},
	{[]string{"CANCELLED AT"}, (*reader).readCancellation},
	{[]string{"oom-kill", "oom_kill"}, (*reader).readOOMKill},
	{[]string{"noticed that process", "Process name: ", "Remote daemon: "}, (*reader).readMpirun},
	{[]string{"NVRM: "}, (*reader).readDriverMessage},
	{[]string{"Error: "}, (*reader).readBareException},
}

// cueIndex finds many cues in one pass, by a hash of their first four bytes.
type cueIndex struct {
	// buckets has an index into cues, or 0 where no cue begins so.
	buckets [1 << 16]uint8
	cues    [][]cue
}

type cue struct {
	text string
	bit  uint32
}

var cues = sync.OnceValue(func() *cueIndex {
	index := &cueIndex{}
	for i, rule := range rules {
		index.add(1<<i, rule.cues...)
	}
	return index
})

func bucketOf(text []byte) uint16 {
	const goldenRatio = 2654435761
	return uint16(binary.LittleEndian.Uint32(text) * goldenRatio >> 16)
}

func (x *cueIndex) add(bit uint32, texts ...string) {
	if x.cues == nil {
		x.cues = make([][]cue, 1)
	}
	for _, text := range texts {
		bucket := &x.buckets[bucketOf([]byte(text))]
		if *bucket == 0 {
			*bucket = uint8(len(x.cues))
			x.cues = append(x.cues, nil)
		}
		x.cues[*bucket] = append(x.cues[*bucket], cue{text: text, bit: bit})
	}
}

// find gives the bits of the cues that the text holds.
func (x *cueIndex) find(text []byte) (bits uint32) {
	for ; len(text) >= 4; text = text[1:] {
		at := x.buckets[bucketOf(text)]
		if at == 0 {
			continue
		}
		for _, c := range x.cues[at] {
			if len(text) >= len(c.text) && string(text[:len(c.text)]) == c.text {
				bits |= c.bit
			}
		}
	}
	return bits
}

var (
	jobCues = sync.OnceValue(func() *cueIndex {
		index := &cueIndex{}
		index.add(1, "NCCL INFO", "NCCL WARN", "NCCL version", "NCCL error", "[rank", "[c10d]", "[Gloo]",
			"ProcessGroupNCCL.cpp:", "torch/distributed/", "torch.distributed.", "srun: ", "slurmstepd", "CANCELLED AT",
			"<stdout>:", "<stderr>:", "[default", "noticed that process", "Process name: ")
		return index
	})
	// jobLine matches what only a running job writes, and not the prose or the script that speaks of one.
	jobLine = lazily(`:\d+:\d+ \[-?\d+\] .*NCCL (?:INFO|WARN)|NCCL version [\d.]+\+cuda|Error: NCCL error|` +
		`(?:^|[\s:])\[(?:rank|default)\d+\]:|\.cpp:\d+\] \[(?:c10d\]|Rank \d|PG )|\[Gloo\] Rank \d|` +
		`torch/distributed/[\w/]+\.py(?::\d+\]|", line \d)|` +
		`(?:^|: |\] )torch\.distributed\.[\w.]+(?:Error:|: \[)|` +
		`^(?:\S+ |[ \d]+: )?(?:srun|slurmstepd\S*): (?:error|job|Job)|\*\*\* \w+ \S+ ON \S+ CANCELLED AT \d|` +
		`\d\]<std(?:out|err)>:|noticed that process rank \d+ with|^ +Process name: \[\S+,\d+\]`)
)

func showsAJob(line []byte) bool {
	return jobCues().find(line) != 0 && jobLine().Match(line[max(0, len(line)-maxMessageBytes):])
}
