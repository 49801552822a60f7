package runfile

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Written is when a file was last written. It is zero for a pipe, and for a file that is not there.
func Written(path string) time.Time {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return time.Time{}
	}
	return info.ModTime()
}

// CompareNames orders the files of one nightly job by their numbers, so that slurm-99.out comes before slurm-100.out.
func CompareNames(a, b string) int {
	if shapeOf(a) == shapeOf(b) {
		return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
	}
	return cmp.Compare(a, b)
}

// NewerUnread finds a file that is named like the latest run's and was written after it, but gave no run. Yesterday's
// run must not pass in its place.
func NewerUnread(skipped []Skipped, latest string) (Skipped, bool) {
	known := Written(latest)
	for _, s := range skipped {
		if shapeOf(s.Name) != shapeOf(latest) {
			continue
		}
		if written := Written(s.Name); cmp.Or(written.Compare(known), CompareNames(s.Name, latest)) > 0 {
			return s, true
		}
	}
	return Skipped{}, false
}

// shapeOf is a file's name without its digits, which is the same for the files of one nightly job.
func shapeOf(path string) string {
	return strings.Join(strings.FieldsFunc(filepath.Base(path), func(r rune) bool { return '0' <= r && r <= '9' }), "")
}
