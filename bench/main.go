//go:build linux

// Bench measures kernspan on a PyTorch trace, against Python merely loading it.
//
//	go run ./bench [-rounds N] ../shared/traces/h100/gpt2-long.json.xz [PART...]
//
// The parts are convert, long, folder, others, endpoint and cores; the default is all.
// Each runs kernspan and its baseline in turn, so that both meet the same machine.
// docs/performance.md has the figures.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kernspan/kernspan/bench/internal/measure"
)

// A bench is what the parts share.
type bench struct {
	dir, kernspan, input, perfetto string
	rounds                         int
}

type part struct {
	name string
	run  func(*bench) error
}

var parts = []part{
	{name: "convert", run: (*bench).convert},
	{name: "long", run: (*bench).long},
	{name: "folder", run: (*bench).folder},
	{name: "others", run: (*bench).others},
	{name: "endpoint", run: (*bench).endpoint},
	{name: "cores", run: (*bench).cores},
}

func main() {
	b := new(bench)
	flag.IntVar(&b.rounds, "rounds", 5, "how often to run each side")
	flag.StringVar(&b.kernspan, "kernspan", "", "the binary to measure, in place of one built from this checkout")
	flag.StringVar(&b.perfetto, "perfetto", "../shared/tools/perfetto-query",
		"a program that loads a trace in Perfetto's engine and runs a query")
	flag.Parse()
	chosen := parts
	if flag.NArg() > 1 {
		chosen = slices.DeleteFunc(parts, func(p part) bool { return !slices.Contains(flag.Args()[1:], p.name) })
	}
	if flag.NArg() < 1 || b.rounds < 1 || len(chosen) < flag.NArg()-1 {
		fmt.Fprintln(os.Stderr,
			"usage: go run ./bench [-rounds N] TRACE.json[.xz] [convert] [long] [folder] [others] [endpoint] [cores]")
		os.Exit(2)
	}
	measure.Main(func(dir string) error {
		if err := b.prepare(dir, flag.Arg(0)); err != nil {
			return err
		}
		for _, p := range chosen {
			fmt.Printf("# %s\n", p.name)
			if err := p.run(b); err != nil {
				return err
			}
		}
		return nil
	})
}

func (b *bench) prepare(dir, input string) (err error) {
	b.dir = dir
	b.input = input
	if strings.HasSuffix(input, ".xz") {
		b.input = filepath.Join(dir, "trace.json")
		_, err = measure.Run("sh", "-c", `xz -dc "$0" >"$1"`, input, b.input)
	}
	if err == nil && b.kernspan == "" {
		b.kernspan, err = measure.Build(dir)
	}
	return err
}

func (b *bench) output() string { return filepath.Join(b.dir, "out.pftrace") }

func (b *bench) converting(name, input string) measure.Side {
	return b.running(name, "convert", input, "-o", b.output())
}

// running returns a side that runs kernspan with the given arguments.
func (b *bench) running(name string, args ...string) measure.Side {
	return measure.Side{Name: name, Command: append([]string{b.kernspan}, args...)}
}

// race prints the results of [measure.Race], and returns the medians.
func race(rounds int, sides ...measure.Side) (medians []float64, err error) {
	results, err := measure.Race(rounds, sides...)
	for i, r := range results {
		medians = append(medians, r.Median)
		fmt.Printf("%-32s %6.2f s (%.2f to %.2f)  peak %5d MiB\n", sides[i].Name, r.Median, r.Least, r.Most, r.PeakMiB)
	}
	return medians, err
}

// shrinkage returns how many times smaller the output is than the input.
func (b *bench) shrinkage() (float64, error) {
	in, inErr := os.Stat(b.input)
	out, outErr := os.Stat(b.output())
	if err := errors.Join(inErr, outErr); err != nil {
		return 0, err
	}
	return float64(in.Size()) / float64(out.Size()), nil
}
