//go:build linux

package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/kernspan/kernspan/bench/internal/measure"
	"github.com/kernspan/kernspan/internal/testkit/synthetic"
)

func (b *bench) loading() measure.Side {
	return measure.Loading("json.load", "json.load(open(f))", b.input)
}

func (b *bench) convert() error {
	seconds, err := race(b.rounds,
		b.loading(),
		b.converting("convert to Perfetto", b.input),
		b.running("stats", "stats", b.input),
		b.running("causal", "causal", b.input),
		b.running("convert to Parquet", "convert", b.input, "-o", filepath.Join(b.dir, "out.parquet")),
		b.running("stats of the conversion", "stats", b.output()))
	if err != nil {
		return err
	}
	smaller, err := b.shrinkage()
	if err != nil {
		return err
	}
	load := seconds[0]
	convert := seconds[1]
	fmt.Printf("%.1f× as fast as json.load, 1/%.1f of the size; stats takes %.2f and causal %.2f of that time\n",
		load/convert, smaller, seconds[2]/convert, seconds[3]/convert)
	fmt.Printf("Parquet takes %.2f of that time; stats of the conversion takes %.2f of that of the JSON\n",
		seconds[4]/convert, seconds[5]/seconds[2])
	return nil
}

// long measures a trace of ten times as many steps.
func (b *bench) long() error {
	long := filepath.Join(b.dir, "long.json")
	if err := synthetic.Repeat(long, b.input, 10); err != nil {
		return err
	}
	t, err := race(b.rounds,
		b.converting("convert", b.input),
		b.converting("convert ten times as much", long),
		b.running("the same in 4 GiB", "convert", long, "--memory", "4GiB", "-o", b.output()),
		b.running("the short one in 128 MiB", "convert", b.input, "--memory", "128MiB", "-o", b.output()))
	if err != nil {
		return err
	}
	fmt.Printf("%.1f× as long; %.1f× if neither is sorted on disk, and %.1f× if both are\n",
		t[1]/t[0], t[2]/t[0], t[1]/t[3])
	return os.Remove(long)
}

// others asks the usual tools for the kernels' total time. They take long enough for one round.
func (b *bench) others() error {
	const sql = "select sum(dur) from slice where category = 'kernel'"
	const filter = `[.traceEvents[] | select(.cat == "kernel") | .dur] | add`
	_, err := race(1,
		b.converting("convert", b.input),
		b.running("stats", "stats", b.input),
		measure.Side{Name: "jq", Command: []string{"jq", filter, b.input}},
		measure.Side{Name: "Perfetto, on the JSON", Command: []string{b.perfetto, b.input, sql}},
		measure.Side{Name: "Perfetto, on the conversion", Command: []string{b.perfetto, b.output(), sql}})
	return err
}

// endpoint shows that a slow consumer grows no memory.
func (b *bench) endpoint() error {
	const perRequest = 200 * time.Millisecond // of 1 MiB
	endpoint := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		time.Sleep(perRequest)
	}))
	defer endpoint.Close()
	_, err := race(1, b.running("send to a slow endpoint",
		"convert", b.input, "--otlp-endpoint", endpoint.URL, "--otlp-protocol", "http/protobuf"))
	return err
}

func (b *bench) cores() error {
	sides := []measure.Side{b.loading()}
	for n := 1; n <= runtime.GOMAXPROCS(0); n *= 2 {
		s := b.converting(fmt.Sprintf("convert with GOMAXPROCS=%d", n), b.input)
		s.Command = append([]string{"env", fmt.Sprint("GOMAXPROCS=", n)}, s.Command...)
		sides = append(sides, s)
	}
	t, err := race(b.rounds, sides...)
	if err == nil {
		last := t[len(t)-1]
		fmt.Printf("%.1f× as fast as on one core, and %.1f× json.load\n", t[1]/last, t[0]/last)
	}
	return err
}
