// Package atexit holds the clean-ups that must also run when the process exits without
// unwinding its goroutines.
package atexit

import (
	"slices"
	"sync"
)

var pending struct {
	sync.Mutex
	cleanUps []*func()
}

// Add notes a clean-up, and returns the function that runs and forgets it.
func Add(cleanUp func()) (run func()) {
	pending.Lock()
	defer pending.Unlock()
	once := sync.OnceFunc(cleanUp)
	pending.cleanUps = append(pending.cleanUps, &once)
	return func() {
		once()
		pending.Lock()
		defer pending.Unlock()
		pending.cleanUps = slices.DeleteFunc(pending.cleanUps, func(f *func()) bool { return f == &once })
	}
}

// Run runs the clean-ups that are left, the latest first. It is for a process that is about
// to exit: it keeps the lock, so a goroutine that calls Add afterwards goes no further.
func Run() {
	pending.Lock()
	for _, cleanUp := range slices.Backward(pending.cleanUps) {
		(*cleanUp)()
	}
}
