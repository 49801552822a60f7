package flightrecorder

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/nlpodyssey/gopickle/pickle"
	"github.com/nlpodyssey/gopickle/types"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

func parsePickle(data []byte) (*dump, error) {
	if err := checkPickle(data); err != nil {
		return nil, err
	}
	root, err := unpickle(foldRepeats(data))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errDamagedPickle, err)
	}

	d := &dump{}
	for _, field := range asDict(root) {
		switch asString(field.Key) {
		case "version":
			d.version = asString(field.Value)
		case "pg_config":
			d.configs = pickledConfigs(field.Value)
		case "pg_status":
			d.statuses = pickledStatuses(field.Value)
		case "entries":
			list := asList(field.Value)
			if len(list) > maxEntries {
				return nil, errTooManyEntries
			}
			d.entries = make([]entry, 0, len(list))
			for _, value := range list {
				d.entries = append(d.entries, pickledEntry(value))
			}
		}
	}
	return d, nil
}

// unpickle turns the decoder's panics into errors. It panics on a dict with a key and no value, for one.
func unpickle(data []byte) (root any, err error) {
	defer func() {
		if problem := recover(); problem != nil {
			err = fmt.Errorf("%v", problem)
		}
	}()
	decoder := pickle.NewUnpickler(bytes.NewReader(data))
	return decoder.Load()
}

func pickledConfigs(value any) map[string]config {
	configs := map[string]config{}
	for _, group := range asDict(value) {
		configs[asString(group.Key)] = config{
			description: asString(lookUp(group.Value, "desc")),
			ranks:       asString(lookUp(group.Value, "ranks")),
		}
	}
	return configs
}

func pickledStatuses(value any) map[int64]status {
	statuses := map[int64]status{}
	for _, group := range asDict(value) {
		if id, err := strconv.ParseInt(asString(group.Key), 10, 64); err == nil {
			statuses[id] = status{
				enqueued:  asInt(lookUp(group.Value, "last_enqueued_collective"), missing),
				completed: asInt(lookUp(group.Value, "last_completed_collective"), missing),
			}
		}
	}
	return statuses
}

func pickledEntry(value any) entry {
	e := entry{id: missing, collectives: missing, transfers: missing, operations: missing}
	var inputSizes, inputTypes, outputSizes, outputTypes []any
	for _, field := range asDict(value) {
		value := field.Value
		switch asString(field.Key) {
		case "record_id":
			e.id = asInt(value, missing)
		case "pg_id":
			e.groupID = asInt(value, 0)
		case "process_group":
			if pair := asList(value); len(pair) >= 2 {
				e.groupName, e.groupDescription = asString(pair[0]), asString(pair[1])
			}
		case "collective_seq_id":
			e.collectives = asInt(value, missing)
		case "p2p_seq_id":
			e.transfers = asInt(value, missing)
		case "op_id":
			e.operations = asInt(value, missing)
		case "profiling_name":
			e.title = asString(value)
		case "input_sizes":
			inputSizes = asList(value)
		case "input_dtypes":
			inputTypes = asList(value)
		case "output_sizes":
			outputSizes = asList(value)
		case "output_dtypes":
			outputTypes = asList(value)
		case "state":
			e.state = asString(value)
		case "retired":
			e.retired, _ = value.(bool)
		case "time_created_ns":
			e.created = asInt(value, 0)
		case "time_discovered_started_ns":
			e.started = asInt(value, 0)
		case "time_discovered_completed_ns":
			e.completed = asInt(value, 0)
		case "duration_ms":
			e.durationMS, _ = value.(float64)
		case "timeout_ms":
			e.timeoutMS = asInt(value, 0)
		case "frames":
			e.frames = func() []result.Frame { return pickledFrames(value) }
		}
	}
	e.inputs = pickledTensors(inputSizes, inputTypes)
	e.outputs = pickledTensors(outputSizes, outputTypes)
	return e
}

func pickledTensors(shapes, typeNames []any) tensors {
	if len(shapes) != len(typeNames) {
		return unknownTensors
	}
	var all tensors
	for i, shape := range shapes {
		elements := int64(1)
		for _, length := range asList(shape) {
			elements = product(elements, asInt(length, missing))
		}
		all.add(asString(typeNames[i]), elements)
	}
	return all
}

func pickledFrames(value any) []result.Frame {
	list := asList(value)
	frames := make([]result.Frame, 0, len(list))
	for _, frame := range list {
		frames = append(frames, result.Frame{
			Function: asString(lookUp(frame, "name")),
			File:     asString(lookUp(frame, "filename")),
			Line:     int(asInt(lookUp(frame, "line"), 0)),
		})
	}
	return frames
}

func lookUp(dict any, key string) any {
	for _, field := range asDict(dict) {
		if asString(field.Key) == key {
			return field.Value
		}
	}
	return nil
}

func asDict(value any) types.Dict {
	if dict, ok := value.(*types.Dict); ok {
		return *dict
	}
	return nil
}

func asList(value any) []any {
	switch list := value.(type) {
	case *types.List:
		return *list
	case *types.Tuple:
		return *list
	}
	return nil
}

func asString(value any) string {
	text, _ := value.(string)
	return text
}

func asInt(value any, otherwise int64) int64 {
	if n, ok := value.(int); ok {
		return int64(n)
	}
	return otherwise
}
