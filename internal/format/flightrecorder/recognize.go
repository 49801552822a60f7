package flightrecorder

import (
	"bytes"
	"encoding/json"
	"slices"
)

var (
	// ownKeys are the top-level keys that only a dump has.
	ownKeys = []string{"pg_config", "pg_status", "comm_lib_version", "nccl_comm_state"}
	// ownEntryKeys are the keys that only a dump's entry has.
	ownEntryKeys = []string{"collective_seq_id", "profiling_name", "time_created_ns"}
)

// Recognize reports whether a file is a dump, given its first 4,096 bytes.
func Recognize(head []byte) bool {
	if len(head) > 0 && head[0] == opProtocol {
		return recognizePickle(head)
	}
	text, err := decodeText(head)
	return err == nil && recognizeJSON(text)
}

// recognizePickle looks for a dump's keys in a pickle of plain data, whose outermost value is a dict.
func recognizePickle(head []byte) bool {
	isDict := false
	for len(head) > 0 {
		op, argument, rest, err := nextOpcode(head)
		if err != nil {
			return false
		}
		head = rest

		switch kind := opcodes[op].kind; {
		case kind == framing:
		case !isDict && op != opEmptyDict:
			return false
		case kind == scalar && (isOneOf(argument, ownKeys) || isOneOf(argument, ownEntryKeys)):
			return true
		default:
			isDict = true
		}
	}
	return false
}

func isOneOf(text []byte, keys []string) bool { return slices.Contains(keys, string(text)) }

// recognizeJSON minds how deep a key stands, because the traces of PyTorch's profiler have a pg_config further in.
func recognizeJSON(head []byte) bool {
	decoder := json.NewDecoder(bytes.NewReader(head))
	if token, err := decoder.Token(); err != nil || token != json.Delim('{') {
		return false
	}
	for depth := 1; depth > 0; {
		token, err := decoder.Token()
		if err != nil {
			return false
		}
		switch token {
		case json.Delim('{'), json.Delim('['):
			depth++
		case json.Delim('}'), json.Delim(']'):
			depth--
		}
		text, _ := token.(string)
		if depth == 1 && slices.Contains(ownKeys, text) || depth == entryDepth && slices.Contains(ownEntryKeys, text) {
			return true
		}
	}
	return false
}
