// Package inturn runs tasks side by side, and lets them end in the order in which they began.
// So what they hand on, and which error is reported, does not depend on their speed.
package inturn

import (
	"context"
	"iter"

	"golang.org/x/sync/errgroup"
)

// A Task is work that runs on a goroutine of its own.
type Task func(turn Turn) error

// A Turn comes for a task when all earlier tasks have succeeded.
type Turn struct {
	// Context is cancelled when a task has failed in its turn.
	Context context.Context

	come chan struct{}
}

// HasCome reports whether Await would return at once with no error.
func (t Turn) HasCome() bool {
	select {
	case <-t.come:
		return true
	default:
		return false
	}
}

// Await waits for the turn, and fails if the tasks have been cancelled.
func (t Turn) Await() error {
	select {
	case <-t.come:
	case <-t.Context.Done():
	}
	return context.Cause(t.Context)
}

// Each runs a task for each item, up to limit at once, and returns the error of the first that fails.
// It calls prepare with each item and its index, in order and on the caller's goroutine.
//
// A task counts against the limit until its turn has come, which bounds the results that wait. After a
// failure Each does not wait for the next item, which may never come.
func Each[T any](ctx context.Context, limit int, items iter.Seq[T], prepare func(index int, item T) Task) error {
	tasks, running := errgroup.WithContext(ctx)
	tasks.SetLimit(max(limit, 1))
	next := Turn{Context: running, come: make(chan struct{})}
	close(next.come)
	var index int
	for item := range until(running, items) {
		task := prepare(index, item)
		index++
		turn := next
		next = Turn{Context: running, come: make(chan struct{})}
		following := next.come
		tasks.Go(func() error { return run(task, turn, following) })
	}
	if err := tasks.Wait(); err != nil {
		return err
	}
	return context.Cause(ctx)
}

// until yields items until they end or ctx is done, even if it is then waiting for one.
func until[T any](ctx context.Context, items iter.Seq[T]) iter.Seq[T] {
	arrived := make(chan T)
	go func() {
		defer close(arrived)
		for item := range items {
			select {
			case arrived <- item:
			case <-ctx.Done():
				return
			}
		}
	}()
	return func(yield func(T) bool) {
		for ctx.Err() == nil {
			select {
			case item, ok := <-arrived:
				if !ok || !yield(item) {
					return
				}
			case <-ctx.Done():
			}
		}
	}
}

func run(task Task, turn Turn, following chan struct{}) error {
	if err := context.Cause(turn.Context); err != nil {
		return err
	}
	failure := task(turn)
	if err := turn.Await(); err != nil {
		return err
	}
	if failure == nil {
		close(following)
	}
	return failure
}
