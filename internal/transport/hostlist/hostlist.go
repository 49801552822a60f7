// Package hostlist reads lists of hosts as SLURM and pdsh write them, such as "gpu[01-64],login1".
package hostlist

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// MaxHosts is the most hosts that a list may name.
const MaxHosts = 100_000

// maxNameLength is the limit that DNS sets.
const maxNameLength = 253

var (
	errEmpty   = errors.New("the list names no host")
	errTooMany = fmt.Errorf("the list names more than %d hosts", MaxHosts)
	errTooLong = fmt.Errorf("a host name has at most %d characters", maxNameLength)
)

// Expand gives the hosts of a list, in the order written. Commas or white space separate its items. In an item, each
// pair of brackets holds numbers and ranges, and the last pair changes fastest. A range keeps its leading zeros.
func Expand(list string) ([]string, error) {
	var all hostSet
	if err := all.addList(list); err != nil {
		return nil, err
	}
	return all.result()
}

// hostSet is the hosts named so far, in order.
type hostSet struct {
	names []string
	// seen is keyed in lower case, since DNS ignores case.
	seen map[string]bool
}

func (s *hostSet) addList(list string) error {
	for _, item := range splitItems(list) {
		names, err := expandItem(item, MaxHosts-len(s.names))
		if err != nil {
			return fmt.Errorf("%.80q: %w", item, err)
		}
		for _, name := range names {
			if err := s.add(name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *hostSet) add(name string) error {
	key := strings.ToLower(name)
	if s.seen[key] {
		return fmt.Errorf("host %s is named twice", name)
	}
	if s.seen == nil {
		s.seen = map[string]bool{}
	}
	s.seen[key] = true
	s.names = append(s.names, name)
	return nil
}

func (s *hostSet) result() ([]string, error) {
	if len(s.names) == 0 {
		return nil, errEmpty
	}
	return s.names, nil
}

// splitItems cuts a list at the commas and white space that are outside brackets.
func splitItems(list string) []string {
	var items []string
	start, inBrackets := 0, false
	for at, r := range list + "," {
		isLast := at == len(list)
		switch {
		case r == '[' || r == ']':
			inBrackets = r == '['
		case isLast || !inBrackets && (r == ',' || unicode.IsSpace(r)):
			if at > start {
				items = append(items, list[start:at])
			}
			start = at + len(string(r))
		}
	}
	return items
}

// expandItem gives the names of one item. It fails before it has made more than limit of them.
func expandItem(item string, limit int) ([]string, error) {
	if item[0] == '-' || item[0] == '.' {
		return nil, fmt.Errorf("no host name starts with %q", item[0])
	}

	names := []string{""}
	for rest := item; rest != ""; {
		var endings []string
		var err error
		if endings, rest, err = nextPart(rest); err != nil {
			return nil, err
		}
		if len(endings) > limit/len(names) {
			return nil, errTooMany
		}

		longer := make([]string, 0, len(names)*len(endings))
		for _, name := range names {
			for _, ending := range endings {
				if len(name)+len(ending) > maxNameLength {
					return nil, errTooLong
				}
				longer = append(longer, name+ending)
			}
		}
		names = longer
	}
	return names, nil
}

// nextPart reads one pair of brackets, or else the text up to the next pair. It gives what that part can stand for.
func nextPart(text string) (choices []string, rest string, err error) {
	if opened, isBracket := strings.CutPrefix(text, "["); isBracket {
		inside, rest, isClosed := strings.Cut(opened, "]")
		if !isClosed || strings.Contains(inside, "[") {
			return nil, "", errors.New("a [ is not closed")
		}
		choices, err = expandRanges(inside)
		return choices, rest, err
	}

	plain, _, _ := strings.Cut(text, "[")
	for _, r := range plain {
		if r == ']' {
			return nil, "", errors.New("a ] has no [ before it")
		}
		if !isNameCharacter(r) {
			return nil, "", fmt.Errorf("no host name has the character %q", r)
		}
	}
	return []string{plain}, text[len(plain):], nil
}

// isNameCharacter allows underscores, which DNS forbids in host names but sites use all the same.
func isNameCharacter(r rune) bool {
	return r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("-._", r))
}

// expandRanges gives the numbers of the text between two brackets, such as "0-3,12".
func expandRanges(text string) ([]string, error) {
	var numbers []string
	for part := range strings.SplitSeq(text, ",") {
		first, last, width, err := parseRange(strings.TrimSpace(part))
		if err != nil {
			return nil, err
		}
		if last-first >= uint64(MaxHosts-len(numbers)) {
			return nil, errTooMany
		}
		for n := first; n <= last; n++ {
			numbers = append(numbers, fmt.Sprintf("%0*d", width, n))
		}
	}
	return numbers, nil
}

// parseRange reads "7" or "01-64". Its numbers are padded to width, which is that of the first.
func parseRange(text string) (first, last uint64, width int, err error) {
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, firstErr := strconv.ParseUint(from, 10, 63)
	last, lastErr := strconv.ParseUint(to, 10, 63)
	switch {
	case firstErr != nil || lastErr != nil:
		err = fmt.Errorf("brackets hold numbers and ranges, as in [0-3,12], and not %.40q", text)
	case len(from) > maxNameLength:
		err = errTooLong
	case last < first:
		err = fmt.Errorf("the range %.40s runs backward", text)
	case fmt.Sprintf("%0*d", len(from), last) != to:
		err = fmt.Errorf("the ends of the range %.40s are padded to different widths", text)
	}
	return first, last, len(from), err
}
