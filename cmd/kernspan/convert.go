package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kernspan/kernspan/exporters/perfetto"
	"github.com/kernspan/kernspan/internal/atomicfile"
	"github.com/kernspan/kernspan/internal/human"
	"github.com/kernspan/kernspan/pipeline"
)

const (
	perfettoExt = ".pftrace"
	spansExt    = ".jsonl"
)

func convertCommand() *cli.Command {
	return &cli.Command{
		Name:      "convert",
		Usage:     "write a trace for Perfetto, or as OpenTelemetry spans",
		UsageText: "kernspan convert INPUT... [-o FILE]... [--otlp]",
		Description: "With no output named, writes <input name>.pftrace in the current folder.\n\n" +
			"  kernspan convert trace.json.gz -o trace.pftrace -o spans.jsonl\n" +
			"  kernspan convert rocprof-output/ --otlp-endpoint http://localhost:4318",
		Flags: slices.Concat([]cli.Flag{
			&cli.StringSliceFlag{Name: "output", Aliases: []string{"o"}, KeepSpace: true, Usage: "write `FILE`: .pftrace for Perfetto, .jsonl for OTLP/JSON lines"},
		}, jobFlags()),
		Action: convert,
	}
}

func convert(c *cli.Context) error {
	paths := c.StringSlice("output")
	if len(paths) == 0 {
		paths = []string{traceName(c.Args().First()) + perfettoExt}
	}
	for _, path := range paths {
		if ext := extension(path); ext != perfettoExt && ext != spansExt {
			return usagef("cannot tell the format of the output %s: end its name in %s or %s", path, perfettoExt, spansExt)
		}
	}
	j, err := newJob(c)
	if err != nil {
		return err
	}
	if err := checkOutputs(paths, j.inputs.Names()); err != nil {
		return err
	}

	var files []*atomicfile.File
	var exporters []pipeline.Exporter
	for _, path := range paths {
		f, err := atomicfile.Create(path)
		if err != nil {
			return err
		}
		defer f.Discard()
		files, exporters = append(files, f), append(exporters, fileExporter(path, f))
	}
	if err := j.run(c.Context, exporters...); err != nil {
		return err
	}
	var outcomes []string
	for _, f := range files {
		if err := f.Commit(); err != nil {
			return err
		}
		outcomes = append(outcomes, fmt.Sprintf("wrote %s (%s)", f.Path, human.Bytes(f.Size)))
	}
	j.conclude(outcomes...)
	return nil
}

func fileExporter(_ string, w io.Writer) pipeline.Exporter {
	return perfetto.NewExporter(w)
}

func extension(path string) string { return strings.ToLower(filepath.Ext(path)) }

// traceName returns an input's name without its folder and its extensions.
func traceName(input string) string {
	if input == "-" {
		return "trace"
	}
	if abs, err := filepath.Abs(input); err == nil { // so that "." has a name
		input = abs
	}
	name := filepath.Base(input)
	for _, exts := range [][]string{{".gz", ".zst"}, {".json", ".csv", ".db", ".sqlite", ".sqlite3", perfettoExt}} {
		if slices.Contains(exts, extension(name)) {
			name = strings.TrimSuffix(name, filepath.Ext(name))
		}
	}
	return name
}

// checkOutputs refuses an output that would replace an input or another output.
func checkOutputs(outputs, inputs []string) error {
	for i, output := range outputs {
		if slices.ContainsFunc(outputs[:i], func(other string) bool { return filepath.Clean(other) == filepath.Clean(output) }) {
			return usagef("the output %s is named twice", output)
		}
		existing, err := os.Stat(output)
		if err != nil {
			continue
		}
		for _, input := range inputs {
			if info, err := os.Stat(input); err == nil && os.SameFile(existing, info) {
				return usagef("the output %s would replace the input %s: name another with -o", output, input)
			}
		}
	}
	return nil
}
