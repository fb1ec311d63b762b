package main

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"runtime/pprof"
	"testing"

	"github.com/google/pprof/profile"
)

var guide = flag.String("guide", "", "rewrite default.pgo from runs on this trace")

// TestGuide checks the profile that guides the compiler. It names functions and lines,
// and nothing of the machine that made it.
func TestGuide(t *testing.T) {
	if *guide != "" {
		rewriteGuide(t)
	}
	p := must(profile.ParseData(must(os.ReadFile("default.pgo"))))
	if len(p.Sample) == 0 {
		t.Fatal("default.pgo is empty")
	}
	for _, f := range p.Function {
		if f.Filename != "" {
			t.Fatalf("default.pgo names the file %s", f.Filename)
		}
	}
	for _, m := range p.Mapping {
		if m.File != "" {
			t.Fatalf("default.pgo names the binary %s", m.File)
		}
	}
}

func rewriteGuide(t *testing.T) {
	t.Helper()
	pftrace := filepath.Join(t.TempDir(), "out.pftrace")
	var raw, bare bytes.Buffer
	orPanic(pprof.StartCPUProfile(&raw))
	for _, work := range []struct {
		times int
		args  []string
	}{
		{times: 20, args: []string{"convert", "-o", pftrace, *guide}},
		{times: 10, args: []string{"stats", "--table", "gpus", pftrace}},
		{times: 2, args: []string{"convert", "-o", filepath.Join(t.TempDir(), "out.parquet"), *guide}},
	} {
		for range work.times {
			orPanic(newApp().RunContext(t.Context(), append([]string{"kernspan"}, work.args...)))
		}
	}
	pprof.StopCPUProfile()
	p := must(profile.Parse(&raw))
	for _, l := range p.Location {
		l.Mapping, l.Address = nil, 0
	}
	for _, f := range p.Function {
		f.Filename = ""
	}
	p.Mapping = nil
	p.TimeNanos = 0
	orPanic(p.Compact().Write(&bare))
	orPanic(os.WriteFile("default.pgo", bare.Bytes(), 0o600))
}
