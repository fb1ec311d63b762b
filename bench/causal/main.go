//go:build linux

// Causal measures predictions from generated traces with many streams.
//
//	go run ./bench/causal [-kernels 600000] [-streams 3000] [-rounds 3]
//
// It prints the peak memory for graphs on 32 streams. Then, for traces that have a stream and
// a wait for each kernel, it prints how much longer ten times the streams take. It fails if a
// peak is over the default budget, or if the time grows much faster than the trace.
package main

import (
	"errors"
	"flag"
	"fmt"
	"path/filepath"

	"github.com/kernspan/kernspan/bench/internal/measure"
	"github.com/kernspan/kernspan/internal/render/human"
	"github.com/kernspan/kernspan/internal/testkit/synthetic"
)

// mostGrowth is for ten times the size. It leaves room for sorting, and for a noisy machine.
const mostGrowth = 15

type shape struct {
	name string
	synthetic.Shape
}

var graphs = []shape{
	{"graphs, in turn", synthetic.Graphs(32, false)},
	{"graphs, side by side", synthetic.Graphs(32, true)},
}

var waits = []shape{
	{"device syncs", synthetic.Waits("cudaDeviceSynchronize")},
	{"stream syncs", synthetic.Waits("cudaStreamSynchronize")},
	{"events", synthetic.Waits("cudaEventRecord", "cudaStreamWaitEvent", "cudaEventSynchronize")},
	{"threads", synthetic.Threads},
}

type bench struct {
	kernels, streams, rounds int
	kernspan, dir            string
}

func main() {
	var b bench
	flag.IntVar(&b.kernels, "kernels", 600_000, "how many the graphs have")
	flag.IntVar(&b.streams, "streams", 3000, "how many the smaller traces of waits have")
	flag.IntVar(&b.rounds, "rounds", 3, "how often to run each; the median counts")
	flag.Parse()
	measure.Main(b.run)
}

func (b *bench) run(dir string) (err error) {
	b.dir = dir
	if b.kernspan, err = measure.Build(dir); err != nil {
		return err
	}
	for _, s := range graphs {
		err = errors.Join(err, b.race(s, b.kernels))
	}
	for _, s := range waits {
		err = errors.Join(err, b.race(s, b.streams, 10*b.streams))
	}
	return err
}

// race predicts from traces of one shape in turn, and prints a line for each size.
func (b *bench) race(s shape, sizes ...int) error {
	var sides []measure.Side
	for _, kernels := range sizes {
		path := filepath.Join(b.dir, fmt.Sprintf("%d.json", kernels))
		if err := s.Write(path, kernels); err != nil {
			return err
		}
		sides = append(sides, measure.Side{Command: []string{b.kernspan, "causal", "--json", "--strict", path}})
	}
	results, err := measure.Race(max(b.rounds, 1), sides...)
	for i, r := range results {
		growth := r.Median / results[0].Median
		fmt.Printf("%-22s %9s kernels %7.2f s %4d MiB", s.name, human.Number(int64(sizes[i])), r.Median, r.PeakMiB)
		if i > 0 {
			fmt.Printf(" %5.1f×", growth)
		}
		fmt.Println()
		if r.PeakMiB > measure.BudgetMiB || growth > mostGrowth {
			err = fmt.Errorf("%s: the peak is over the budget, or the time grows over %d times", s.name, mostGrowth)
		}
	}
	return err
}
