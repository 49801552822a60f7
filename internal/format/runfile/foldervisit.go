package runfile

import (
	"context"
	"os"
	"runtime"

	"golang.org/x/sync/semaphore"
)

// bytesAtOnce limits the files that are open together. One that is larger is read alone.
const bytesAtOnce = 64 << 20

// Visit reads files on several cores, without ever holding many. It calls condense on each as it is read, from several
// goroutines. It calls keep with what that returned, one at a time and in the order of paths. It returns the files
// that gave no run.
//
// A check may come without the samples of its scores, which are most of its file. Load gives it whole.
func Visit[T any](paths []string, condense func(File) T, keep func(T)) (skipped []Skipped) {
	type outcome struct {
		path  string
		value T
		err   error
	}

	pending := make(chan chan outcome, runtime.GOMAXPROCS(0))
	go func() {
		defer close(pending)
		room := semaphore.NewWeighted(bytesAtOnce)
		for _, path := range paths {
			size := sizeOf(path)
			_ = room.Acquire(context.Background(), min(size, bytesAtOnce)) // It fails only when its context ends.
			done := make(chan outcome, 1)
			pending <- done
			go func() {
				defer room.Release(min(size, bytesAtOnce))
				read := outcome{path: path}
				var file File
				if file, read.err = loadQuickly(path, size); read.err == nil {
					read.value = condense(file)
				}
				done <- read
			}()
		}
	}()

	for done := range pending {
		if read := <-done; read.err != nil {
			skipped = append(skipped, Skipped{Name: read.path, Reason: reasonOf(read.path, read.err)})
		} else {
			keep(read.value)
		}
	}
	return skipped
}

// sizeOf gives 0 for a file that cannot be read, whose error is left to the reader.
func sizeOf(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}
