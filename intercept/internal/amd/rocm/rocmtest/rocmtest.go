// Package rocmtest builds and reads files in rocprofiler-sdk's formats, for their tests.
package rocmtest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kernspan/kernspan/intercept/internal/emit"
	"github.com/kernspan/kernspan/intercept/internal/readertest"
	"github.com/kernspan/kernspan/internal/testkit/tracetest"
)

// Fixture returns the content of the file that [Path] finds.
func Fixture(tb testing.TB, name string) string {
	tb.Helper()
	content, err := os.ReadFile(Path(name))
	if err != nil {
		tb.Fatal(err)
	}
	return string(content)
}

// A Reading is a reader's result or its error.
type Reading struct {
	*readertest.Result
	Err error

	reader func(*emit.Writer) error
}

func collect(tb testing.TB, reader func(*emit.Writer) error) Reading {
	tb.Helper()
	result, err := readertest.Read(tb.Context(), reader)
	return Reading{Result: result, Err: err, reader: reader}
}

// CheckBothBudgets is [Check] for r, and for a second reading in which every record that is held goes to disk.
func CheckBothBudgets(t *testing.T, r Reading, want string) {
	t.Helper()
	Check(t, r.String(), want)
	onDisk := collect(t, func(w *emit.Writer) error {
		w.HeldBytes = 1
		return r.reader(w)
	})
	Check(t, onDisk.String(), want)
}

// String returns the error, or else a line for each event and problem.
func (r Reading) String() string {
	if r.Err != nil {
		return "error: " + r.Err.Error()
	}
	return r.Result.String()
}

// Owners returns a line for each process and GPU that has events.
func (r Reading) Owners() string {
	var lines []string
	for _, e := range r.Events {
		p := e.Track.Process
		line := fmt.Sprintf("%d %q on %q", p.PID, p.Name, p.Host)
		if d := e.Track.Device; d != nil {
			line += fmt.Sprintf(" gpu%d %s %q", d.ID, d.Vendor, d.Name)
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return strings.Join(slices.Compact(lines), "\n")
}

// Check compares texts, ignoring the indentation of want.
func Check(t *testing.T, got, want string) {
	t.Helper()
	got, want = strings.TrimSpace(got), strings.TrimSpace(strings.ReplaceAll(want, "\t", ""))
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

// CheckSound fails on events that would trouble the pipeline.
func CheckSound(t *testing.T, r Reading) {
	t.Helper()
	for _, e := range r.Events {
		if e.Track == nil || e.Kind.IsWork() && e.Track.Device == nil || strings.ToValidUTF8(e.Name, "") != e.Name {
			t.Fatalf("unsound event %+v", e)
		}
	}
	_ = r.String() // unpacks every argument
}

// Path returns the path of a file that is named from the folder of AMD's packages.
func Path(name string) string {
	return filepath.Join(tracetest.Root(), "intercept", "internal", "amd", filepath.FromSlash(name))
}
