package joblog

import "strings"

// message is what one process wrote on a line, without the prefixes.
type message struct {
	stream
	text string
	// uncaught says that the line has the prefix that PyTorch gives to an exception that ends its process.
	uncaught bool
}

var (
	colour = lazily("\x1b\\[[0-9;?]*[A-Za-z]")
	// outerPrefix matches those of kubectl (a pod, a time), a container runtime (a time and a stream), srun, Open MPI,
	// MPICH and pdsh.
	outerPrefix = lazily(`^(?:\[pod/([^/\]]+)/[^\]]+\] )?` +
		`(?:\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-][\d:]+) (?:std(?:out|err) [FP] )?)?` +
		`(?: *(\d+): |\[[^\s,\]]+,(\d+)\]<std\w+>: ?|\[(\d+)\] |([a-z][\w.-]*\d|\d+\.\d+\.\d+\.\d+): )?`)
	// logHeader matches the start of a line from one of PyTorch's loggers.
	logHeader = lazily(`^(?:\[[IWEF]\d{0,4} |[IWEFV]\d{4} |\[\d{4}-)`)
)

// split gives the messages on a line. There are several where a progress bar rewrote it, or ranks wrote at once.
func (r *reader) split(line string) []message {
	if strings.IndexByte(line, '\x1b') >= 0 {
		line = colour().ReplaceAllString(line, "")
	}
	line = strings.TrimRight(line, "\r\n")
	if !r.midLine {
		r.label, line = cutLabel(strings.TrimLeft(line, "\x00"))
	}

	var messages []message
	for text := range strings.SplitSeq(line, "\r") {
		for text != "" {
			var m message
			m, text = r.cutMessage(text)
			messages = append(messages, m)
		}
	}
	return messages
}

func cutLabel(line string) (label, string) {
	const maxPrefixBytes = 400
	match := outerPrefix().FindStringSubmatch(line[:min(len(line), maxPrefixBytes)])
	rest := line[len(match[0]):]
	pod, task, host := match[1], match[2]+match[3]+match[4], match[5]
	switch {
	case task != "":
		return label{task: rankNumber(task)}, rest
	case host != "" && !strings.HasPrefix(host, "slurmstepd"):
		return label{task: unknown, name: shortHost(host)}, rest
	case pod != "":
		return label{task: unknown, name: shortHost(pod), isPod: true}, rest
	}
	return noLabel, rest
}

// cutMessage reads the first message of a text, which ends where another process's prefix begins.
//
// torchrun's --tee writes "[default0]:" with the local rank, or "[rank0]:" if the role is so named. PyTorch writes
// "[rank8]:" with the job's rank, but only before a logger's header, or with a space before a traceback's line.
func (r *reader) cutMessage(text string) (m message, rest string) {
	m.stream = stream{label: r.label, local: unknown, rank: unknown}
	role, first, after, found := cutRankPrefix(text)
	if found {
		text = after
		innerRole, second, after, twice := cutRankPrefix(text)
		switch {
		case twice && innerRole == "rank":
			r.teeSaysRank = r.teeSaysRank || role == "rank"
			m.local = first
			m.rank = second
			text = after
		case role == "rank" && !r.teeSaysRank && (isOfTraceback(text) || logHeader().MatchString(text)):
			m.rank = first
		default:
			m.local = first
		}
	}
	if m.rank != unknown {
		text, m.uncaught = strings.CutPrefix(text, " ")
	}

	end := nextRankPrefix(text)
	m.text = text[:end]
	return m, text[end:]
}

// isOfTraceback reports whether a text is a space and then a line that Python does not indent by one.
func isOfTraceback(text string) bool {
	indent := len(text) - len(strings.TrimLeft(text, " "))
	return indent == 1 || indent >= 3
}

// cutRankPrefix reads a prefix such as "[default3]:".
func cutRankPrefix(text string) (role string, n int, rest string, found bool) {
	const maxPrefixBytes = 32
	end := strings.Index(text[:min(len(text), maxPrefixBytes)], "]:")
	if end < 0 || text[0] != '[' {
		return "", 0, text, false
	}
	role = strings.TrimRight(text[1:end], "0123456789")
	n = rankNumber(text[1+len(role) : end])
	isWord := role != "" && strings.Trim(role, "abcdefghijklmnopqrstuvwxyz_") == ""
	return role, n, text[end+2:], isWord && n != unknown
}

// nextRankPrefix gives the offset of the first of the usual prefixes within a text, or else the text's length.
func nextRankPrefix(text string) int {
	for at := range len(text) {
		if text[at] != '[' {
			continue
		}
		if role, _, _, found := cutRankPrefix(text[at:]); found && (role == "rank" || role == "default") {
			return at
		}
	}
	return len(text)
}
