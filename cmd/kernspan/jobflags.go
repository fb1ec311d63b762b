package main

import (
	"cmp"

	"github.com/urfave/cli/v2"

	"github.com/kernspan/kernspan/intercept"
	"github.com/kernspan/kernspan/internal/app/console"
	"github.com/kernspan/kernspan/internal/app/job"
	"github.com/kernspan/kernspan/pipeline"
)

var waveLevels = enum[intercept.WaveDetail]{
	{word: "instructions", value: intercept.Instructions},
	{word: "states", value: intercept.States},
	{word: "none", value: intercept.NoWaves},
}

// jobFlags are the flags of every command that reads traces.
func jobFlags() []cli.Flag {
	return append(filterFlags(),
		&cli.BoolFlag{
			Name:               "strict",
			Usage:              "exit with 3 if any record was damaged, and so repaired or left out",
			DisableDefaultText: true,
		},
		&cli.BoolFlag{
			Name:               "align",
			Usage:              "line up the hosts' clocks by their collectives, reading the inputs twice",
			DisableDefaultText: true,
		},
		withChoices(&cli.StringFlag{
			Name:        "waves",
			Usage:       "draw thread traces down to this `LEVEL`",
			DefaultText: "instructions",
		}, waveLevels.words()),
		&cli.Float64Flag{
			Name:        "shader-mhz",
			Usage:       "assume this `RATE` for thread traces that have no realtime.json",
			DefaultText: "2000",
		},
		&cli.GenericFlag{
			Name:  "memory",
			Usage: "keep to about `SIZE` of memory, sorting the rest on disk; with more, more files are read at once",
			Value: new(size(job.DefaultMemory)),
		},
	)
}

func filterFlags() []cli.Flag {
	const category = "Filters (what the selected work is linked to stays with it):"
	return []cli.Flag{
		&cli.DurationFlag{
			Name:        "from",
			Category:    category,
			Usage:       "keep what runs after `TIME` into the trace, such as 1.5s",
			DefaultText: "its start",
		},
		&cli.DurationFlag{
			Name:        "to",
			Category:    category,
			Usage:       "keep what runs before `TIME` into the trace",
			DefaultText: "its end",
		},
		&cli.StringSliceFlag{
			Name:      "range",
			Category:  category,
			Usage:     "keep what is under ranges whose name contains `PATTERN`, as text or as a regular expression",
			KeepSpace: true,
		},
		&cli.StringSliceFlag{
			Name:      "kernel",
			Category:  category,
			Usage:     "keep the kernels whose full name contains `PATTERN`",
			KeepSpace: true,
		},
	}
}

// jobOptions reads jobFlags. A flag that the command leaves out counts as not given.
func jobOptions(c *cli.Context) (job.Options, error) {
	filter, err := filterOf(c)
	if err != nil {
		return job.Options{}, err
	}
	waves, ok := waveLevels.lookup(cmp.Or(c.String("waves"), "instructions"))
	if !ok {
		return job.Options{}, console.Usagef("--waves %q is none of instructions, states and none", c.String("waves"))
	}
	mhz := c.Float64("shader-mhz")
	plausible := 1 <= mhz && mhz <= 100_000
	if c.IsSet("shader-mhz") && !plausible {
		return job.Options{}, console.Usagef("--shader-mhz %v is no clock rate in MHz, such as 2100", mhz)
	}
	return job.Options{
		Filter:    filter,
		Memory:    sizeOf(c, "memory"),
		Strict:    c.Bool("strict"),
		Align:     c.Bool("align"),
		Waves:     waves,
		ShaderMHz: mhz,
	}, nil
}

// filterOf reads filterFlags. The --range of causal is a single string, so it gives no patterns.
func filterOf(c *cli.Context) (filter pipeline.Filter, err error) {
	filter.From = c.Duration("from")
	filter.To = c.Duration("to")
	if filter.From < 0 || c.IsSet("to") && filter.To <= filter.From {
		return filter, console.Usagef("--from and --to count from the start of the trace, and --to must be the later")
	}
	filter.Range, err = patternsOf(c, "range")
	if err != nil {
		return filter, err
	}
	filter.Kernel, err = patternsOf(c, "kernel")
	return filter, err
}
