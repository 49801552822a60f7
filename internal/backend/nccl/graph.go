package nccl

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/backend"
)

// graph is a lane's captured work: a CUDA graph for each of its ranks.
type graph struct {
	lane  *lane
	parts []*gpu.Graph
}

func (l *lane) Capture(queue func() error) (backend.Graph, error) {
	g := &graph{lane: l, parts: make([]*gpu.Graph, len(l.ranks))}
	if err := g.capture(0, queue); err != nil {
		_ = g.Close() // The first error is the one to report.
		return nil, err
	}

	l.graphsMutex.Lock()
	defer l.graphsMutex.Unlock()
	l.graphs[g] = true
	return g, nil
}

// openGraphs lists the lane's graphs that have not been closed.
func (l *lane) openGraphs() []*graph {
	l.graphsMutex.Lock()
	defer l.graphsMutex.Unlock()
	return slices.Collect(maps.Keys(l.graphs))
}

// capture calls queue while the lane's streams, from first on, are all capturing.
func (g *graph) capture(first int, queue func() error) (err error) {
	if first == len(g.parts) {
		return queue()
	}
	g.parts[first], err = g.lane.streams[first].Capture(func() error { return g.capture(first+1, queue) })
	return err
}

func (g *graph) Launch() error {
	for i, part := range g.parts {
		if err := part.Launch(g.lane.streams[i]); err != nil {
			return err
		}
	}
	return nil
}

func (g *graph) Close() (first error) {
	g.lane.graphsMutex.Lock()
	delete(g.lane.graphs, g)
	g.lane.graphsMutex.Unlock()

	for _, part := range g.parts {
		if part != nil {
			err := part.Close()
			first = cmp.Or(first, err)
		}
	}
	return first
}
