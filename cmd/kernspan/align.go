package main

import (
	"context"
	"os"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/kernspan/kernspan/internal/align"
	"github.com/kernspan/kernspan/pipeline"
)

func alignFlag() cli.Flag {
	return &cli.BoolFlag{Name: "align", DisableDefaultText: true, Usage: "line up the hosts' clocks by their collectives, reading the inputs twice"}
}

// wantsAligning refuses inputs that cannot be read twice, before any is opened.
func wantsAligning(c *cli.Context) (bool, error) {
	if !c.Bool("align") {
		return false, nil
	}
	for _, name := range c.Args().Slice() {
		if name == "-" {
			return false, usagef("--align reads its inputs twice, which standard input cannot be: save it to a file")
		}
		if info, err := os.Stat(name); err == nil && !info.IsDir() && !info.Mode().IsRegular() {
			return false, usagef("--align reads its inputs twice, which %s cannot be: save it to a file", name)
		}
	}
	return true, nil
}

// alignClocks makes the first pass, if one is wanted, and returns the shift for
// the second. It is unfiltered, so that every selection has the same offsets.
func (j *job) alignClocks(ctx context.Context) (func(process int) time.Duration, error) {
	if !j.align {
		return nil, nil
	}
	var collectives align.Collector
	bar := startProgress(j.inputs)
	_, err := pipeline.Run(ctx, pipeline.Config{
		Sources:   []pipeline.Source{j.inputs},
		Exporters: []pipeline.Exporter{&collectives},
		Memory:    max(j.memory*5/8, 1),
		Progress:  bar.written,
	})
	if bar.stop(); err != nil {
		return nil, err
	}
	alignment, err := collectives.Align(ctx)
	if err != nil {
		return nil, err
	}
	for _, line := range alignment.Report() {
		say("align: %s", line)
	}
	return alignment.Shift, nil
}
