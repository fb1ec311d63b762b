// Package counterstest holds the checks that every table of counters must pass.
package counterstest

import (
	"slices"
	"strings"
	"testing"

	"github.com/kernspan/kernspan/intercept/internal/counters"
	"github.com/kernspan/kernspan/intercept/internal/decode/input"
	"github.com/kernspan/kernspan/intercept/internal/emit"
	"github.com/kernspan/kernspan/intercept/internal/readertest"
)

// A LayoutFunc is a format's way to read a file.
type LayoutFunc func(*input.File) counters.Layout

// Read reads f within a budget of bytes, or the usual one for 0, and fails on an error.
func Read(t *testing.T, layoutOf LayoutFunc, f *input.File, budget int) *readertest.Result {
	t.Helper()
	got, err := readertest.Read(t.Context(), func(w *emit.Writer) error {
		w.HeldBytes = budget
		return counters.Read(t.Context(), f, w, layoutOf(f))
	})
	if err != nil {
		t.Fatal(err)
	}
	return got
}

// Check compares the events of a file with want, with the usual budget and the least.
func Check(t *testing.T, layoutOf LayoutFunc, content, want string) {
	t.Helper()
	for _, budget := range []int{0, 1} {
		got := Read(t, layoutOf, readertest.File(t, "in.csv", content), budget).String()
		if got != want {
			t.Errorf("with %d bytes, got\n%swant\n%s", budget, got, want)
		}
	}
}

// CheckBudget fails if content is a table whose events depend on the budget.
func CheckBudget(t *testing.T, layoutOf LayoutFunc, content string) {
	t.Helper()
	f := readertest.File(t, "in.csv", content)
	if header := layoutOf(f).Header; header == nil || header.Unclear != nil {
		return
	}
	whole := Read(t, layoutOf, f, 0).String()
	pieces := Read(t, layoutOf, f, 1).String()
	if whole != pieces {
		t.Errorf("the budget matters:\n%s\n%s", whole, pieces)
	}
}

// Reversed returns a table with its rows in reverse order, below the same header.
func Reversed(table string) string {
	lines := slices.Collect(strings.Lines(table))
	slices.Reverse(lines[1:])
	return strings.Join(lines, "")
}
