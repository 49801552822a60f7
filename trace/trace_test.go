package trace_test

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/ncclrun/ncclrun/trace"
)

func Example() {
	t := trace.Start(100_000)
	trace.Phase("load")
	trace.Phase("solve") // calls of gpu, collectives and bootstrap go here

	var file strings.Builder
	var written struct{ TraceEvents []struct{ Cat, Name string } }
	if t.WriteChrome(&file) == nil && json.Unmarshal([]byte(file.String()), &written) == nil {
		for _, event := range written.TraceEvents {
			if event.Cat == "phase" {
				fmt.Println(event.Name)
			}
		}
	}
	// Output:
	// load
	// solve
}
