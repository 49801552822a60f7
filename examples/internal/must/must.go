// Package must keeps the examples short: an error ends the process, and the launcher then ends the other ranks.
package must

import "log"

func Do(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Get[T any](value T, err error) T {
	Do(err)
	return value
}
