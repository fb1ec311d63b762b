//go:build linux

// Bench measures kernspan on a PyTorch trace, against Python merely loading it.
//
//	go run ./bench ../shared/traces/h100/gpt2-long.json.xz
//
// It builds the command from this checkout, and runs it and the baseline in turn,
// so that both meet the same machine. docs/performance.md has the figures.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kernspan/kernspan/bench/internal/measure"
)

// baseline prints the seconds in json.load alone: not Python's start, nor its exit.
const baseline = `
import gc, json, os, sys, time
gc.disable()
with open(sys.argv[1]) as f:
    start = time.perf_counter()
    trace = json.load(f)
    print(time.perf_counter() - start, flush=True)
os._exit(0)
`

// slowEndpoint is how long the endpoint takes over each request of 1 MiB.
const slowEndpoint = 200 * time.Millisecond

func main() {
	rounds := flag.Int("rounds", 5, "how often to run each side")
	flag.Parse()
	if flag.NArg() != 1 || *rounds < 1 {
		fmt.Fprintln(os.Stderr, "usage: go run ./bench [-rounds N] TRACE.json[.xz]")
		os.Exit(2)
	}
	measure.Main(func(dir string) error { return bench(dir, flag.Arg(0), *rounds) })
}

func bench(dir, input string, rounds int) error {
	output := filepath.Join(dir, "out.pftrace")
	kernspan, err := measure.Build(dir)
	if err != nil {
		return err
	}
	if packed := input; strings.HasSuffix(packed, ".xz") {
		input = filepath.Join(dir, "trace.json")
		if _, err := measure.Run("sh", "-c", `xz -dc "$0" >"$1"`, packed, input); err != nil {
			return err
		}
	}

	var python, ours []measure.Sample
	analyses := map[string][]measure.Sample{"stats": nil, "causal": nil}
	for range rounds {
		p, err := measure.Run("python3", "-c", baseline, input)
		if err != nil {
			return err
		}
		if p.Seconds, err = strconv.ParseFloat(strings.TrimSpace(p.Stdout), 64); err != nil {
			return err
		}
		k, err := measure.Run(kernspan, "convert", input, "-o", output)
		if err != nil {
			return err
		}
		python, ours = append(python, p), append(ours, k)
		for command, samples := range analyses {
			a, err := measure.Run(kernspan, command, input)
			if err != nil {
				return err
			}
			analyses[command] = append(samples, a)
		}
	}
	in, inErr := os.Stat(input)
	out, outErr := os.Stat(output)
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	slow, fast := report("json.load", python), report("convert to Perfetto", ours)
	fmt.Printf("speed: %.1f× json.load; size: 1/%.1f of the input (%d of %d bytes)\n",
		slow/fast, float64(in.Size())/float64(out.Size()), out.Size(), in.Size())
	for _, command := range slices.Sorted(maps.Keys(analyses)) {
		fmt.Printf("%.2f× the conversion's time\n", report(command, analyses[command])/fast)
	}

	endpoint := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		time.Sleep(slowEndpoint)
	}))
	defer endpoint.Close()
	sent, err := measure.Run(kernspan, "convert", input, "--otlp-endpoint", endpoint.URL, "--otlp-protocol", "http/protobuf")
	if err == nil {
		report("send to a slow endpoint", []measure.Sample{sent})
	}
	return err
}

// report prints the median time with its range and the highest peak, and returns
// the median.
func report(what string, samples []measure.Sample) float64 {
	var seconds []float64
	var peak int64
	for _, s := range samples {
		seconds, peak = append(seconds, s.Seconds), max(peak, s.PeakMiB)
	}
	slices.Sort(seconds)
	median := seconds[len(seconds)/2]
	fmt.Printf("%-24s %6.2f s (%.2f to %.2f)  peak %5d MiB\n", what, median, seconds[0], seconds[len(seconds)-1], peak)
	return median
}
