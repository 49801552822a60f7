package flightrecorder

import "bytes"

// checkJSON refuses a text that is past the limits, is no object, or ends inside one. Syntax is left to the decoder.
func checkJSON(text []byte) error {
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return errNoDump
	}
	var depth, values, containers int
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
			if depth > maxDepth {
				return errTooDeep
			}
		}
	}
	switch {
	case values > maxValues || containers > maxContainers:
		return errTooMany
	case depth > 0:
		return errCutShort
	}
	return nil
}
