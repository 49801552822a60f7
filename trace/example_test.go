package trace_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"os"

	"github.com/ncclrun/ncclrun/trace"
)

// A real program writes the trace to a file, and opens that in Perfetto. This one lists the phases in it.
func Example() {
	t := trace.Start(100_000)
	trace.Phase("load")
	trace.Phase("solve")
	// Calls to gpu, collectives and bootstrap go here.

	var file bytes.Buffer
	if err := t.WriteChrome(&file); err != nil {
		log.Fatal(err)
	}

	var written struct{ TraceEvents []struct{ Cat, Name string } }
	if err := json.Unmarshal(file.Bytes(), &written); err != nil {
		log.Fatal(err)
	}
	for _, event := range written.TraceEvents {
		if event.Cat == "phase" {
			fmt.Println(event.Name)
		}
	}
	// Output:
	// load
	// solve
}

// The summary has a row for each CUDA, NCCL or MPI function that was called. This program calls none.
func ExampleTrace_WriteSummary() {
	t := trace.Start(0) // A summary needs no events to be kept.
	// Calls to gpu, collectives and bootstrap go here.

	if err := t.WriteSummary(os.Stdout); err != nil {
		log.Fatal(err)
	}
	// Output:
	// share  total  count  mean  median  min  max  deviation  call
	// Calls made inside NCCL, MPI or the driver cannot be seen.
}
