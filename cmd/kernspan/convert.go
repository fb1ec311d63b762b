package main

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

func convertCommand() *cli.Command {
	return &cli.Command{
		Name:      "convert",
		Usage:     "write a trace for Perfetto, or as OpenTelemetry spans",
		UsageText: "kernspan convert INPUT... [-o FILE]... [--otlp]",
		Description: "With no output named, writes <input name>.pftrace in the current folder.\n\n" +
			"  kernspan convert trace.json.gz -o trace.pftrace -o spans.jsonl\n" +
			"  kernspan convert rocprof-output/ --otlp-endpoint http://localhost:4318",
		Flags:  slices.Concat(outputFlags(), jobFlags()),
		Action: convert,
	}
}

func convert(c *cli.Context) error {
	out, err := planOutputs(c, traceName(c.Args().First()))
	if err != nil {
		return err
	}
	j, err := newJob(c)
	if err != nil {
		return err
	}
	if traces, spans, experiments := j.inputs.Holds(); spans && !traces && !experiments {
		return resend(c, j, out)
	}
	if err := spare(j.inputs.Names(), out.paths...); err != nil {
		return err
	}
	defer out.discard()
	if err := out.open(c); err != nil {
		return err
	}
	if err := j.run(c.Context, out.exporters...); err != nil {
		return err
	}
	outcomes, err := out.commit(c)
	if c.Err() == nil && len(outcomes) > 0 {
		j.conclude(outcomes...)
	}
	return cmp.Or(err, j.check(c))
}

// traceName returns an input's name without its folder and its extensions.
func traceName(input string) string {
	if input == "-" {
		return "trace"
	}
	if abs, err := filepath.Abs(input); err == nil { // so that "." has a name
		input = abs
	}
	name := filepath.Base(input)
	for _, exts := range [][]string{{".gz", ".zst"}, {".json", ".csv", ".db", ".sqlite", ".sqlite3", perfettoExt, spansExt}} {
		if slices.Contains(exts, extension(name)) {
			name = strings.TrimSuffix(name, filepath.Ext(name))
		}
	}
	return name
}
