// Package try ends a benchmark at its first error. It panics rather than
// exits, so that the contestants are stopped on the way out.
package try

import "log"

// Do panics on an error.
func Do(err error) {
	if err != nil {
		log.Panic(err)
	}
}

// Get panics on an error, and otherwise returns the value.
func Get[T any](value T, err error) T {
	Do(err)
	return value
}
