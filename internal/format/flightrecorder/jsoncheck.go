package flightrecorder

import "bytes"

// entryDepth is how deep an entry's keys stand: in the dump, its list of entries, and the entry.
const entryDepth = 3

// checkJSON refuses a text that is past the limits, is no object, or ends inside one. Syntax is left to the decoder.
func checkJSON(text []byte) error {
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return errNoDump
	}
	var depth, values, containers, entries int
	inString := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			inString = !inString
		case c == '\\':
			i++
		case inString:
		case c == ',' || c == ':':
			values++
		case c == '}' || c == ']':
			depth--
		case c == '{' || c == '[':
			containers++
			depth++
			if depth == entryDepth {
				entries++
			}
			if depth > maxDepth {
				return errTooDeep
			}
		}
	}
	switch {
	case values > maxValues || containers > maxContainers:
		return errTooMany
	case entries > maxEntries:
		return errTooManyEntries
	case depth > 0:
		return errCutShort
	}
	return nil
}
