package flightrecorder

import (
	"fmt"

	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/human"
)

// The limits on a dump. The counts of values bound the decoders' memory, and let through about 100,000 entries.
const (
	maxBytes      = 128 << 20
	maxEntries    = 200_000
	maxDepth      = 16
	maxValues     = 16_000_000
	maxContainers = 2_000_000

	// A pickle can refer to a value many times. Written out, it may grow by this factor, and up to this size.
	maxGrowth        = 1000
	maxExpandedBytes = 4 << 30
)

// maxRanks is far beyond any job's size. A larger number is a date or the like.
const maxRanks = activity.MaxRanks

const smallerBuffer = "make the dump with a smaller TORCH_FR_BUFFER_SIZE"

var (
	errTooLarge = fmt.Errorf("it is larger than %s; %s", human.Bytes(maxBytes), smallerBuffer)
	errTooDeep  = fmt.Errorf("it is nested more than %d deep, which no dump is", maxDepth)
	errTooMany  = fmt.Errorf("it holds more than %d million values, or %d million lists and dicts; %s",
		maxValues/1_000_000, maxContainers/1_000_000, smallerBuffer)
	errTooManyEntries = fmt.Errorf("it has more than %d entries; %s", maxEntries, smallerBuffer)
	errExpands        = fmt.Errorf("its references would expand it more than %d times, or beyond %s",
		maxGrowth, human.Bytes(maxExpandedBytes))
)
