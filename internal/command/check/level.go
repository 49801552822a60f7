package check

import "time"

// The levels, which say how thorough a check is.
const (
	Quick   = "quick"
	Default = "default"
	Deep    = "deep"
)

// effort is what a level spends on the tests of each GPU.
type effort struct {
	// products is how long the matrix products of each type are timed.
	products time.Duration
	// memoryBytes is the most memory that the patterns cover, or 0 for all that is free.
	memoryBytes int64
	load        time.Duration
}

var efforts = map[string]effort{
	Quick:   {products: 120 * time.Millisecond, memoryBytes: 4 << 30},
	Default: {products: 300 * time.Millisecond, load: 3 * time.Second},
	Deep:    {products: 3 * time.Second, load: 5 * time.Minute},
}
