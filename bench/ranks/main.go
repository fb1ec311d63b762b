//go:build linux

// Ranks measures the merge of a generated cluster. From the repository's root:
//
//	go run ./bench/ranks [-ranks 20000] [-trace examples/cuda-graph.json.gz]
//
// It fails if convert or stats takes more memory than the default budget.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"

	"github.com/kernspan/kernspan/bench/internal/measure"
	"github.com/kernspan/kernspan/internal/testkit/synthetic"
)

func main() {
	ranks := flag.Int("ranks", 20_000, "how many ranks to generate")
	trace := flag.String("trace", "examples/cuda-graph.json.gz", "the gzipped PyTorch trace that each rank has")
	flag.Parse()
	if flag.NArg() != 0 || *ranks < 1 {
		fmt.Fprintln(os.Stderr, "usage: go run ./bench/ranks [-ranks N] [-trace FILE]")
		os.Exit(2)
	}
	measure.Main(func(dir string) error { return bench(dir, *trace, *ranks) })
}

func bench(dir, trace string, ranks int) error {
	traces := filepath.Join(dir, "traces")
	output := filepath.Join(dir, "out.pftrace")
	if err := os.Mkdir(traces, 0o700); err != nil {
		return err
	}
	if err := synthetic.Cluster(traces, trace, ranks); err != nil {
		return err
	}
	kernspan, err := measure.Build(dir)
	if err != nil {
		return err
	}
	for _, args := range [][]string{{"convert", traces, "-o", output}, {"stats", traces}, {"stats", output}} {
		s, err := measure.Run(kernspan, args...)
		if err != nil {
			return err
		}
		fmt.Printf("%s of %d ranks in %s: %.1f s, peak %d MiB of %d\n",
			args[0], ranks, filepath.Base(args[1]), s.Seconds, s.PeakMiB, measure.BudgetMiB)
		if s.PeakMiB > measure.BudgetMiB {
			return errors.New("the peak is over the budget")
		}
	}
	return nil
}
