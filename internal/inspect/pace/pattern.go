package pace

import "slices"

// span is a range of a process's operations. The one at to exists, and opens the next step.
type span struct{ from, to int }

// findSteps cuts a process's operations into the repetitions of their pattern. Stretches that do not follow the
// pattern, such as an evaluation, belong to no step.
//
// Programs log every few steps, with a small collective that would make those steps look like one. So small
// operations mark the step only if the large ones are too alike to do so, and those of idle groups only at need.
func findSteps(p *process) []span {
	carries := make([]bool, len(p.Groups))
	largeCollectives := 0
	for _, k := range p.kinds {
		if k.isLarge() {
			carries[k.group] = true
			if !k.isPointToPoint() {
				largeCollectives++
			}
		}
	}
	choices := []func(kind) bool{
		func(k kind) bool { return largeCollectives > 1 && k.isLarge() },
		func(k kind) bool { return carries[k.group] && k.recurs() },
		kind.recurs,
	}
	for _, marks := range choices {
		if spans := repetitions(p, marks); spans != nil {
			return spans
		}
	}
	return nil
}

func (k kind) recurs() bool { return k.count >= leastSteps }

// isLarge takes an unknown size for a large one.
func (k kind) isLarge() bool { return k.recurs() && (k.bytes >= payloadBytes || k.bytes < 0) }

// repetitions looks only at the operations that marks picks. It gives nil unless a pattern covers half of them.
func repetitions(p *process, marks func(kind) bool) (spans []span) {
	isMark := make([]bool, len(p.kinds))
	for i, k := range p.kinds {
		isMark[i] = marks(k)
	}
	text := make([]int32, 0, len(p.kindOf))
	positions := make([]int, 0, len(p.kindOf))
	for i, k := range p.kindOf {
		if isMark[k] {
			text = append(text, k)
			positions = append(positions, i)
		}
	}
	pattern := findPattern(text)
	if pattern == nil {
		return nil
	}

	starts := occurrences(text, pattern)
	if 2*len(starts)*len(pattern) < len(text) {
		return nil
	}
	for _, start := range starts {
		if next := start + len(pattern); next < len(text) && text[next] == pattern[0] {
			spans = append(spans, span{positions[start], positions[next]})
		}
	}
	return spans
}

// findPattern gives one period of the longest stretch that repeats at least twice. It tries the stretches that begin
// at a few places, since a job's start and end are often irregular.
func findPattern(text []int32) (pattern []int32) {
	longest := 0
	for _, from := range []int{0, len(text) / 8, len(text) / 4, len(text) / 2} {
		if len(text)-from <= longest {
			break
		}
		for i, border := range borders(text[from:]) {
			length := i + 1
			if period := length - border; length >= 2*period && length > longest {
				longest = length
				pattern = text[from : from+period]
			}
		}
	}
	return pattern
}

// borders gives, for each prefix of the text, the length of the longest shorter prefix with which it also ends.
func borders(text []int32) []int {
	lengths := make([]int, len(text))
	for i := 1; i < len(text); i++ {
		length := lengths[i-1]
		for length > 0 && text[i] != text[length] {
			length = lengths[length-1]
		}
		if text[i] == text[length] {
			length++
		}
		lengths[i] = length
	}
	return lengths
}

// occurrences gives the starts of the copies of the pattern in the text that do not overlap an earlier one.
func occurrences(text, pattern []int32) (starts []int) {
	const separator = -1
	free := 0
	for i, length := range borders(slices.Concat(pattern, []int32{separator}, text)) {
		if start := i - 2*len(pattern); length == len(pattern) && start >= free {
			starts = append(starts, start)
			free = start + len(pattern)
		}
	}
	return starts
}
