package atexit

import "testing"

func TestEachCleanUpRunsOnceAndTheLatestFirst(t *testing.T) {
	var order string
	Add(func() { order += "a" })
	runB := Add(func() { order += "b" })
	Add(func() { order += "c" })
	runB()
	Run()
	pending.cleanUps = nil
	pending.Unlock()
	if order != "bca" {
		t.Errorf("the clean-ups ran in the order %q, want bca", order)
	}
}
