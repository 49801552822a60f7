package gpu

import (
	"cmp"
	"errors"

	"github.com/ncclrun/ncclrun/internal/sys/cuda"
)

// Graph is captured work, which one call launches again and again.
type Graph struct {
	res *resource
	raw cuda.Graph
}

// Capture records the work that queue puts on s, without running it. queue must not wait for the stream.
// To capture several streams at once, nest the calls.
//
// Close a graph before the buffers and communicators that it uses.
func (s *Stream) Capture(queue func() error) (*Graph, error) {
	if s.raw == 0 {
		return nil, errors.New("the null stream cannot be captured: use a stream from NewStream")
	}

	var raw cuda.Graph
	res, err := s.res.dev.create("graph", func() (freeFunc, error) {
		err := s.res.hold(func() (err error) {
			raw, err = capture(s.raw, queue)
			return err
		})
		return raw.Destroy, err
	})
	if err != nil {
		return nil, err
	}
	return &Graph{res: res, raw: raw}, nil
}

// capture runs queue with s in capture mode. It leaves that mode however queue ends, a panic included, so that the
// stream stays usable.
func capture(s cuda.Stream, queue func() error) (graph cuda.Graph, err error) {
	if err := s.BeginCapture(); err != nil {
		return 0, err
	}

	keep := false
	defer func() {
		var endErr error
		graph, endErr = s.EndCapture(keep)
		err = cmp.Or(err, endErr)
	}()

	err = queue()
	keep = err == nil
	return 0, err // The deferred function sets graph.
}

// Launch queues the graph's work on s. It allocates nothing.
func (g *Graph) Launch(s *Stream) error {
	return s.queue(g.res, func() error { return g.raw.Launch(s.raw) })
}

// Close frees the graph once the launches already queued have run.
func (g *Graph) Close() error { return g.res.destroy() }
