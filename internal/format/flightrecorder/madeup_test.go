package flightrecorder

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ncclrun/ncclrun/internal/model/activity"
)

const (
	jobStart = 1_700_000_000_000_000_000
	timeout  = 10 * time.Minute
)

// process makes up the dump of one rank of an NCCL job. It moves the counts as PyTorch's ProcessGroupNCCL does.
type process struct {
	rank    int
	groups  []*processGroup
	entries []*madeEntry
	frames  []any
	// isOld is for the versions that count a batch of sends as a collective, and record no coalesced collective.
	isOld bool
	// ring is the size of the buffer, or 0 for no limit.
	ring       int
	onlyActive bool
}

type processGroup struct {
	process                            *process
	id                                 int
	name                               string
	members                            []int
	collectives, transfers, operations int
	// last is the last launch, and lastNumber is its number in pg_status.
	last       *madeEntry
	lastNumber int
}

type madeEntry struct {
	group                              *processGroup
	collectives, transfers, operations int
	title                              string
	inputs, outputs                    []tensor
	state                              string
	retired                            bool
	took                               time.Duration
	frames                             []any
}

type tensor struct {
	dtype string
	shape []int
}

func floats(shape ...int) []tensor { return []tensor{{"Float", shape}} }

// transfer is a send or a receive of 8 floats.
type transfer struct {
	isSend bool
	peer   int
}

func to(peer int) transfer   { return transfer{true, peer} }
func from(peer int) transfer { return transfer{false, peer} }

func (p *process) group(name string, members ...int) *processGroup {
	p.groups = append(p.groups, &processGroup{process: p, id: len(p.groups), name: name, members: members})
	return p.groups[len(p.groups)-1]
}

// note records an entry whose state nothing updates.
func (g *processGroup) note(title string, inputs, outputs []tensor) *madeEntry {
	e := &madeEntry{
		group: g, collectives: g.collectives, transfers: g.transfers, operations: g.operations,
		title: "nccl:" + title, inputs: inputs, outputs: outputs, state: "scheduled", frames: g.process.frames,
	}
	g.process.entries = append(g.process.entries, e)
	return e
}

// launch records an entry that has completed.
func (g *processGroup) launch(number int, title string, inputs, outputs []tensor) *madeEntry {
	g.last = g.note(title, inputs, outputs)
	g.last.state, g.last.retired, g.last.took = "completed", true, 250*time.Microsecond
	g.lastNumber = number
	return g.last
}

func (e *madeEntry) hang() *madeEntry {
	e.state, e.retired, e.took = "scheduled", false, 0
	return e
}

func (g *processGroup) collective(title string, inputs, outputs []tensor) *madeEntry {
	g.collectives++
	g.operations++
	return g.launch(g.collectives, title, inputs, outputs)
}

func (g *processGroup) allReduce() *madeEntry {
	return g.collective("all_reduce", floats(4), floats(4))
}

func (g *processGroup) title(t transfer) string {
	place := slices.Index(g.members, g.process.rank)
	if t.isSend {
		return fmt.Sprintf("send %d->%d", place, t.peer)
	}
	return fmt.Sprintf("recv %d<-%d", place, t.peer)
}

func (g *processGroup) single(t transfer) *madeEntry {
	g.transfers++
	g.operations++
	return g.launch(g.transfers, g.title(t), floats(8), floats(8))
}

// batch is batch_isend_irecv. It gives the entry that ends the launch.
func (g *processGroup) batch(transfers ...transfer) *madeEntry {
	count := &g.transfers
	if g.process.isOld {
		count = &g.collectives
	}
	*count++
	for _, t := range transfers {
		g.operations++
		g.note(g.title(t), floats(8), floats(8))
	}
	return g.launch(*count, "coalesced", nil, nil)
}

// coalesce launches one collective for each size, at once. It gives the entry that ends the launch.
func (g *processGroup) coalesce(title, endTitle string, sizes ...int) *madeEntry {
	g.collectives++
	for _, size := range sizes {
		g.operations++
		if g.process.isOld {
			g.collectives++
			endTitle = "coalesced"
		} else {
			g.note(title, floats(size), floats(size))
		}
	}
	return g.launch(g.collectives, endTitle, nil, nil)
}

func (g *processGroup) description() string {
	if g.name == "0" {
		return "default_pg"
	}
	return "undefined"
}

func (p *process) dump() dict {
	configs, statuses, entries := dict{}, dict{}, []any{}
	for _, g := range p.groups {
		ranks := strings.ReplaceAll(fmt.Sprint(g.members), " ", ", ")
		configs = append(configs, g.name, dict{"name", g.name, "desc", g.description(), "ranks", ranks})
		if g.last == nil {
			continue
		}
		completed := g.lastNumber
		if !g.last.retired {
			completed--
		}
		statuses = append(statuses, strconv.Itoa(g.id), dict{
			"last_enqueued_collective", g.lastNumber, "last_started_collective", -1,
			"last_completed_collective", completed,
		})
	}
	for id, e := range p.entries {
		if (p.ring == 0 || id >= len(p.entries)-p.ring) && (!p.onlyActive || e.state != "completed") {
			entries = append(entries, e.dict(id))
		}
	}
	return dict{
		"version", "2.10", "pg_config", configs, "comm_lib_version", "2.28.9", "pg_status", statuses,
		"entries", entries,
	}
}

func (e *madeEntry) dict(id int) dict {
	created := jobStart + id*int(time.Millisecond)
	var completed any
	if e.state == "completed" {
		completed = created + int(e.took)
	}
	inputSizes, inputTypes := tensorLists(e.inputs)
	outputSizes, outputTypes := tensorLists(e.outputs)
	return dict{
		"frames", e.frames, "record_id", id, "pg_id", e.group.id,
		"process_group", tuple{e.group.name, e.group.description()}, "thread_name", "python", "thread_id", "1402844520",
		"collective_seq_id", e.collectives, "p2p_seq_id", e.transfers, "op_id", e.operations,
		"profiling_name", e.title, "time_created_ns", created, "duration_ms", e.took.Seconds() * 1000,
		"input_sizes", inputSizes, "input_dtypes", inputTypes,
		"output_sizes", outputSizes, "output_dtypes", outputTypes,
		"state", e.state, "time_discovered_started_ns", nil, "time_discovered_completed_ns", completed,
		"retired", e.retired, "timeout_ms", int(timeout.Milliseconds()), "is_p2p", strings.Contains(e.title, " "),
	}
}

func tensorLists(list []tensor) (shapes, types []any) {
	for _, t := range list {
		shape := []any{}
		for _, length := range t.shape {
			shape = append(shape, length)
		}
		shapes = append(shapes, shape)
		types = append(types, t.dtype)
	}
	return shapes, types
}

func stackOf(functions ...string) (frames []any) {
	for i, name := range functions {
		frames = append(frames, &dict{"name", name, "filename", "site-packages/model/" + name + ".py", "line", 100 + i})
	}
	return frames
}

// failer is what testing and rapid have in common.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// read gives the record of the process's dump, which must be the same from the pickle and from JSON.
func (p *process) read(t failer) *activity.Record {
	t.Helper()
	return readBoth(t, p.dump(), p.rank)
}

func readBoth(t failer, content dict, rank int) *activity.Record {
	t.Helper()
	text, err := json.Marshal(content)
	if err != nil {
		t.Fatalf("encoding: %v", err)
	}
	var records []*activity.Record
	for _, data := range [][]byte{encodePickle(content), text} {
		d, err := parse(data)
		if err != nil {
			t.Fatalf("parsing: %v", err)
		}
		records = append(records, d.record(rank, time.Time{}))
	}
	if diff := cmp.Diff(records[0], records[1]); diff != "" {
		t.Fatalf("the pickle (-) and the JSON (+) differ:\n%s", diff)
	}
	return records[0]
}

// summarize gives each operation as "group name#sequence[ peer] bytes[ type] state".
func summarize(r *activity.Record) (lines []string) {
	states := map[activity.State]string{
		activity.Launched: "launched", activity.Started: "started",
		activity.Failed: "failed", activity.Completed: "done",
	}
	for _, op := range r.Operations {
		line := fmt.Sprintf("%s %s#%d", r.Groups[op.Group].Name, op.Name, op.Sequence)
		if op.Peer >= 0 {
			line += fmt.Sprintf(" peer=%d", op.Peer)
		}
		line += fmt.Sprintf(" %d %s %s", op.Bytes, op.Type, states[op.State])
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return lines
}

// counts gives each group as "name=launched", with a "+" if that is only a lower bound.
func counts(r *activity.Record) string {
	var words []string
	for _, g := range r.Groups {
		word := fmt.Sprintf("%.4s=%d", g.Name, g.Launched)
		if g.Uncounted {
			word += "+"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}
