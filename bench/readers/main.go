//go:build linux

// Readers measures the conversion of a generated trace in each main format, beside
// Python merely loading the same files. For hardware counters, the SDK tool's JSON and
// paging, whose records are sorted before they become events, it runs convert and stats once.
//
//	go run ./bench/readers [-records 5000000] [-rounds 3] [-python=false] [FORMAT...]
//
// It fails if a record is lost or unlinked, or if a conversion is too slow or takes more
// memory than the default budget. At the default size Python needs about 12 GB.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kernspan/kernspan/bench/internal/measure"
	"github.com/kernspan/kernspan/internal/render/human"
	"github.com/kernspan/kernspan/internal/testkit/synthetic"
)

const wantedRate = 500_000 // records a second

type bench struct {
	records, rounds int
	python          bool
	kernspan, dir   string
}

func main() {
	var b bench
	flag.IntVar(&b.records, "records", 5_000_000, "the size of each trace")
	flag.IntVar(&b.rounds, "rounds", 3, "how often to convert each; the median counts")
	flag.BoolVar(&b.python, "python", true, "also load each with Python, once")
	flag.Parse()
	var known []string
	var chosen []format
	for _, f := range formats {
		known = append(known, f.name)
		if flag.NArg() == 0 || slices.Contains(flag.Args(), f.name) {
			chosen = append(chosen, f)
		}
	}
	var chosenHeld []heldFormat
	for _, f := range heldFormats {
		known = append(known, f.name)
		if flag.NArg() == 0 || slices.Contains(flag.Args(), f.name) {
			chosenHeld = append(chosenHeld, f)
		}
	}
	if len(chosen)+len(chosenHeld) < flag.NArg() || b.records < 1 || b.rounds < 1 {
		fmt.Fprintf(os.Stderr, "usage: go run ./bench/readers [-records N] [-rounds N] [-python=false] [%s]...\n",
			strings.Join(known, "|"))
		os.Exit(2)
	}
	measure.Main(func(dir string) (err error) {
		b.dir = dir
		if b.kernspan, err = measure.Build(dir); err != nil {
			return err
		}
		note := func(format string, failure error) {
			if failure != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", format, failure))
			}
		}
		for i, f := range chosen {
			if i == 0 {
				fmt.Printf("%-12s %10s %9s %9s %10s %8s %9s %6s\n",
					"format", "records", "size", "kernspan", "records/s", "peak", "Python", "ratio")
			}
			note(f.name, b.run(f))
		}
		for i, f := range chosenHeld {
			if i == 0 {
				fmt.Printf("%-16s %10s %9s %8s %9s %8s\n", "format", "records", "convert", "peak", "stats", "peak")
			}
			note(f.name, b.runHeld(f))
		}
		return err
	})
}

func (b *bench) run(f format) error {
	folder := filepath.Join(b.dir, f.name)
	if err := os.Mkdir(folder, 0o700); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(folder) }() // measure.Main reports what stays
	want, err := f.write(b, folder)
	if err != nil {
		return err
	}
	if err := b.check(folder, want.Counts); err != nil {
		return err
	}
	files, size, err := list(folder)
	if err != nil {
		return err
	}
	convert := []string{b.kernspan, "convert", folder, "--strict", "-o", filepath.Join(b.dir, "out.pftrace")}
	ours, err := measure.Race(b.rounds, measure.Side{Command: convert})
	if err != nil {
		return err
	}
	seconds := ours[0].Median
	peak := ours[0].PeakMiB
	var python string
	if b.python {
		theirs, err := measure.Race(1, measure.Loading(f.name, f.load, files...))
		if err != nil {
			return err
		}
		python = fmt.Sprintf(" %7.2f s %5.1f×", theirs[0].Median, theirs[0].Median/seconds)
	}
	rate := float64(want.records) / seconds
	fmt.Printf("%-12s %10s %9s %7.2f s %10s %4d MiB%s\n",
		f.name, human.Number(int64(want.records)), human.Bytes(size), seconds, human.Number(int64(rate)), peak, python)
	switch {
	case peak > measure.BudgetMiB:
		return errors.New("the peak is over the budget")
	case rate < wantedRate:
		return fmt.Errorf("fewer than %s records a second", human.Number(wantedRate))
	}
	return nil
}

// count returns what kernspan finds in an input, all of whose work must be linked.
func (b *bench) count(input string) (synthetic.Counts, error) {
	s, err := measure.Run(b.kernspan, "stats", "--json", input)
	if err != nil {
		return synthetic.Counts{}, err
	}
	var got struct {
		Calls                            int `json:"api_calls"`
		Kernels, Copies, Memsets, Linked int
		Ranges                           []struct{ Count int }
		Problems                         map[string]any
	}
	if err := json.Unmarshal([]byte(s.Stdout), &got); err != nil {
		return synthetic.Counts{}, err
	}
	counts := synthetic.Counts{Calls: got.Calls, Kernels: got.Kernels, Copies: got.Copies}
	for _, r := range got.Ranges {
		counts.Ranges += r.Count
	}
	work := got.Kernels + got.Copies + got.Memsets
	if got.Linked != work || len(got.Problems) > 0 {
		return counts, fmt.Errorf("linked %d of %d, with the problems %v", got.Linked, work, got.Problems)
	}
	return counts, nil
}

func (b *bench) check(input string, want synthetic.Counts) error {
	got, err := b.count(input)
	if err != nil {
		return err
	}
	got.Syncs = want.Syncs // the summary does not count them
	if got != want {
		return fmt.Errorf("read %+v, want %+v", got, want)
	}
	return nil
}

// list returns a folder's files, and their size.
func list(folder string) (files []string, size int64, err error) {
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			return nil, 0, err
		}
		files = append(files, filepath.Join(folder, entry.Name()))
		size += info.Size()
	}
	return files, size, err
}
