package nccl

import "context"

// concurrently calls f on all items at once, which NCCL needs when a call waits for other ranks of this process.
// It waits for all the calls, and gives the first error.
func concurrently[T any](items []T, f func(T) error) error {
	outcomes := make(chan error, len(items))
	for _, item := range items {
		go func() { outcomes <- f(item) }()
	}

	var first error
	for range items {
		if err := <-outcomes; first == nil {
			first = err
		}
	}
	return first
}

// concurrentlyUntilError is concurrently for calls that wait on one another. When one fails, the others' context ends.
func concurrentlyUntilError[T any](ctx context.Context, items []T, f func(context.Context, T) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	return concurrently(items, func(item T) error {
		err := f(ctx, item)
		if err != nil {
			cancel(err)
		}
		return err
	})
}
