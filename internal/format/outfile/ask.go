package outfile

import "time"

// WarnAfter is how long a file system or a reader may keep a run waiting before the user is told.
const WarnAfter = 10 * time.Second

// Ask puts a question about each path at once, since any may be on a file system that hangs. It gives the answers that
// came within the limit. A limit of 0 waits for all.
func Ask[T any](paths []string, limit time.Duration, question func(path string) T) map[string]T {
	type answer struct {
		path  string
		value T
	}
	arrivals := make(chan answer, len(paths))
	for _, path := range paths {
		go func() { arrivals <- answer{path, question(path)} }()
	}

	var expired <-chan time.Time
	if limit > 0 {
		expired = time.After(limit)
	}
	answers := map[string]T{}
	for range paths {
		select {
		case a := <-arrivals:
			answers[a.path] = a.value
		case <-expired:
			return answers
		}
	}
	return answers
}
