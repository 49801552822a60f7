package flightrecorder

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strconv"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// jsonDump is a dump as PyTorch writes it in JSON, or a pickled one that a user has converted.
type jsonDump struct {
	Version string `json:"version"`
	Configs map[string]struct {
		Description string `json:"desc"`
		Ranks       string `json:"ranks"`
	} `json:"pg_config"`
	Statuses map[int64]struct {
		Enqueued  integer `json:"last_enqueued_collective"`
		Completed integer `json:"last_completed_collective"`
	} `json:"pg_status"`
	Entries []*jsonEntry `json:"entries"`
}

type jsonEntry struct {
	ID          integer         `json:"record_id"`
	GroupID     integer         `json:"pg_id"`
	Group       [2]string       `json:"process_group"`
	Collectives integer         `json:"collective_seq_id"`
	Transfers   integer         `json:"p2p_seq_id"`
	Operations  integer         `json:"op_id"`
	Title       string          `json:"profiling_name"`
	InputSizes  [][]integer     `json:"input_sizes"`
	InputTypes  []string        `json:"input_dtypes"`
	OutputSizes [][]integer     `json:"output_sizes"`
	OutputTypes []string        `json:"output_dtypes"`
	State       string          `json:"state"`
	Retired     bool            `json:"retired"`
	Created     integer         `json:"time_created_ns"`
	Started     integer         `json:"time_discovered_started_ns"`
	Completed   integer         `json:"time_discovered_completed_ns"`
	DurationMS  float64         `json:"duration_ms"`
	TimeoutMS   integer         `json:"timeout_ms"`
	Frames      json.RawMessage `json:"frames"`
}

// integer is a whole number that may be absent. PyTorch quotes those of pg_status, and tools that hold all numbers
// as floats write a time with an exponent.
type integer struct {
	value   int64
	present bool
}

func (n *integer) UnmarshalJSON(data []byte) error {
	text := string(bytes.Trim(data, `"`))
	if text == "null" {
		return nil
	}
	value, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		float, err := strconv.ParseFloat(text, 64)
		if err != nil || float != math.Trunc(float) || math.Abs(float) >= math.MaxInt64 {
			return fmt.Errorf("%.40q is not a whole number", text)
		}
		value = int64(float)
	}
	*n = integer{value: value, present: true}
	return nil
}

func (n integer) orMissing() int64 {
	if !n.present {
		return missing
	}
	return n.value
}

func decodeText(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text, err
}

func parseJSON(data []byte) (*dump, error) {
	text, err := decodeText(data)
	if err != nil {
		return nil, err
	}
	if err := checkJSON(text); err != nil {
		return nil, err
	}
	var in jsonDump
	if err := json.Unmarshal(text, &in); err != nil {
		return nil, fmt.Errorf("its JSON is not that of a dump: %w", err)
	}

	d := &dump{version: in.Version, statuses: map[int64]status{}}
	if in.Configs != nil {
		d.configs = map[string]config{}
	}
	for name, group := range in.Configs {
		d.configs[name] = config{description: group.Description, ranks: group.Ranks}
	}
	for id, group := range in.Statuses {
		d.statuses[id] = status{enqueued: group.Enqueued.orMissing(), completed: group.Completed.orMissing()}
	}
	for i, e := range in.Entries {
		if e == nil {
			return nil, incompleteEntry(i)
		}
		d.entries = append(d.entries, e.entry())
	}
	return d, nil
}

func (in *jsonEntry) entry() entry {
	return entry{
		id:               in.ID.orMissing(),
		groupID:          in.GroupID.value,
		groupName:        in.Group[0],
		groupDescription: in.Group[1],
		collectives:      in.Collectives.orMissing(),
		transfers:        in.Transfers.orMissing(),
		operations:       in.Operations.orMissing(),
		title:            in.Title,
		inputs:           jsonTensors(in.InputSizes, in.InputTypes),
		outputs:          jsonTensors(in.OutputSizes, in.OutputTypes),
		state:            in.State,
		retired:          in.Retired,
		created:          in.Created.value,
		started:          in.Started.value,
		completed:        in.Completed.value,
		durationMS:       in.DurationMS,
		timeoutMS:        in.TimeoutMS.value,
		frames:           in.frames,
	}
}

func jsonTensors(shapes [][]integer, typeNames []string) tensors {
	if len(shapes) != len(typeNames) {
		return unknownTensors
	}
	var all tensors
	for i, shape := range shapes {
		elements := int64(1)
		for _, length := range shape {
			elements = product(elements, length.orMissing())
		}
		all.add(typeNames[i], elements)
	}
	return all
}

// frames gives no stack if it cannot read one, since the rest of the entry is of use without it.
func (in *jsonEntry) frames() []result.Frame {
	var list []struct {
		Name     string  `json:"name"`
		Filename string  `json:"filename"`
		Line     integer `json:"line"`
	}
	if json.Unmarshal(in.Frames, &list) != nil {
		return nil
	}
	frames := make([]result.Frame, 0, len(list))
	for _, frame := range list {
		frames = append(frames, result.Frame{Function: frame.Name, File: frame.Filename, Line: int(frame.Line.value)})
	}
	return frames
}
