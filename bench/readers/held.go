//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"

	"github.com/kernspan/kernspan/bench/internal/measure"
	"github.com/kernspan/kernspan/internal/render/human"
	"github.com/kernspan/kernspan/internal/testkit/synthetic"
)

// A heldFormat is an input whose records cannot become events until all have been read.
type heldFormat struct {
	name   string
	write  func(folder string, records int) error
	record summary // of one
}

// A summary is part of what stats --json prints.
type summary struct {
	Kernels, Migrations int
	Counters            map[string]int
}

const waves, cycles = "SQ_WAVES", "GRBM_COUNT"

var withBothCounters = summary{
	Kernels:  1,
	Counters: map[string]int{waves: synthetic.CounterValue, cycles: synthetic.CounterValue},
}

var heldFormats = []heldFormat{
	{
		name:   "counters",
		write:  func(folder string, n int) error { return synthetic.CounterCSV(folder, n, waves, cycles) },
		record: withBothCounters,
	},
	{
		name: "counters-trace",
		write: func(folder string, n int) error {
			return errors.Join(synthetic.KernelCSV(folder, n), synthetic.CounterCSV(folder, n, waves, cycles))
		},
		record: withBothCounters,
	},
	{
		name: "counters-passes",
		write: func(folder string, n int) error {
			return errors.Join(
				synthetic.CounterCSV(filepath.Join(folder, "pmc_1"), n, waves),
				synthetic.CounterCSV(filepath.Join(folder, "pmc_2"), n, cycles),
			)
		},
		record: withBothCounters,
	},
	{
		name: "counters-table",
		write: func(folder string, n int) error {
			table := filepath.Join(folder, "pmc_perf.csv")
			return errors.Join(synthetic.KernelCSV(folder, n), synthetic.CounterTable(table, n, waves))
		},
		record: summary{Kernels: 1, Counters: map[string]int{waves: synthetic.CounterValue}},
	},
	{
		name:   "sdk-json",
		write:  func(folder string, n int) error { return synthetic.SDKKernels(filepath.Join(folder, "sdk.json"), n) },
		record: summary{Kernels: 1},
	},
	{
		name: "paging",
		write: func(folder string, n int) error {
			return synthetic.SDKMigrations(filepath.Join(folder, "sdk.json"), n)
		},
		record: summary{Migrations: 1},
	},
}

func (s summary) times(n int) summary {
	total := summary{Kernels: n * s.Kernels, Migrations: n * s.Migrations, Counters: map[string]int{}}
	for name, value := range s.Counters {
		total.Counters[name] = n * value
	}
	return total
}

// runHeld prints the time and the peak memory of one convert and one stats.
func (b *bench) runHeld(f heldFormat) error {
	folder := filepath.Join(b.dir, f.name)
	defer func() { _ = os.RemoveAll(folder) }() // measure.Main reports what stays
	if err := f.write(folder, b.records); err != nil {
		return err
	}
	convert, err := measure.Run(b.kernspan, "convert", folder, "-o", filepath.Join(b.dir, "out.pftrace"))
	if err != nil {
		return err
	}
	stats, err := measure.Run(b.kernspan, "stats", "--json", folder)
	if err != nil {
		return err
	}
	fmt.Printf("%-16s %10s %7.2f s %4d MiB %7.2f s %4d MiB\n",
		f.name, human.Number(int64(b.records)), convert.Seconds, convert.PeakMiB, stats.Seconds, stats.PeakMiB)

	got := summary{Counters: map[string]int{}}
	if err := json.Unmarshal([]byte(stats.Stdout), &got); err != nil {
		return err
	}
	if want := f.record.times(b.records); !reflect.DeepEqual(got, want) {
		return fmt.Errorf("read %+v, want %+v", got, want)
	}
	if max(convert.PeakMiB, stats.PeakMiB) > measure.BudgetMiB {
		return errors.New("the peak is over the budget")
	}
	return nil
}
