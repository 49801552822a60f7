package precision

import "time"

// Unless the user gives a budget, the rows of a run share defaultBudget, and none gets over defaultLargestShare.
// That is the time of the usual number of loops at 10 ms each.
const (
	defaultBudget       = time.Second
	defaultLargestShare = usualLoops * 10 * time.Millisecond
)

// Budget shares a time among the rows of a run. What one row leaves goes to those after it.
type Budget struct {
	left, largestShare time.Duration
	rowsLeft           int64
}

// NewBudget shares total among so many rows. A total of 0 stands for the default.
func NewBudget(total time.Duration, rows int64) Budget {
	if total == 0 {
		return Budget{left: defaultBudget, largestShare: defaultLargestShare, rowsLeft: rows}
	}
	return Budget{left: total, largestShare: total, rowsLeft: rows}
}

// Share is the next row's part of what is left.
func (b *Budget) Share() time.Duration {
	return min(b.left/time.Duration(max(b.rowsLeft, 1)), b.largestShare)
}

// Spend ends a row. The loops that it needed beyond its share cost the other rows nothing.
func (b *Budget) Spend(spent time.Duration) {
	b.left -= min(spent, b.Share())
	b.rowsLeft--
}
