package main

import (
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/kernspan/kernspan/internal/app"
	"github.com/kernspan/kernspan/internal/app/output"
)

func convertCommand() *cli.Command {
	return &cli.Command{
		Name:      "convert",
		Usage:     "write a trace for Perfetto, or as OpenTelemetry spans",
		UsageText: "kernspan convert INPUT... [-o FILE]... [--otlp]",
		Description: "With no output named, writes <input name>.pftrace in the current folder.\n\n" +
			"  kernspan convert trace.json.gz -o trace.pftrace -o spans.jsonl\n" +
			"  kernspan convert rocprof-output/ --otlp-endpoint http://localhost:4318",
		Flags:  slices.Concat(outputFlags(output.DescribeFormats()), []cli.Flag{namesFlag("full")}, jobFlags()),
		Action: runConvert,
	}
}

func runConvert(c *cli.Context) (err error) {
	traceFlags := flagNames(slices.Concat(spanFlags(), filterFlags(), []cli.Flag{classFlag()}))
	options := app.ConvertOptions{TraceFlags: given(c, traceFlags...)}
	options.Outputs, err = outputOptions(c, app.TraceName(c.Args().First()))
	if err != nil {
		return err
	}
	options.Outputs.ShortNames, err = wantsShortNames(c)
	if err != nil {
		return err
	}
	options.Inputs, err = inputsOf(c)
	if err != nil {
		return err
	}
	options.Job, err = jobOptions(c)
	if err != nil {
		return err
	}
	return app.Convert(c.Context, options)
}
