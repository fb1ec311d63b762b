package main

import (
	"cmp"

	"github.com/urfave/cli/v2"

	"github.com/kernspan/kernspan/exporters/parquet"
	"github.com/kernspan/kernspan/exporters/perfetto"
	"github.com/kernspan/kernspan/intercept"
	"github.com/kernspan/kernspan/pipeline"
)

func shaderClockFlag() cli.Flag {
	return &cli.Float64Flag{Name: "shader-mhz", DefaultText: "2000", Usage: "assume this `RATE` for thread traces that have no realtime.json"}
}

func shaderMHz(c *cli.Context) (float64, error) {
	mhz := c.Float64("shader-mhz")
	if c.IsSet("shader-mhz") && !(1 <= mhz && mhz <= 100_000) {
		return 0, usagef("--shader-mhz %v is no clock rate in MHz, such as 2100", mhz)
	}
	return mhz, nil
}

func wavesFlag() cli.Flag {
	return &cli.StringFlag{Name: "waves", DefaultText: "instructions", Usage: "draw thread traces down to this `LEVEL`: instructions, states or none"}
}

// waveDetail returns what --waves asks for.
func waveDetail(c *cli.Context) (intercept.WaveDetail, error) {
	levels := map[string]intercept.WaveDetail{"instructions": intercept.Instructions, "states": intercept.States, "none": intercept.NoWaves}
	detail, ok := levels[cmp.Or(c.String("waves"), "instructions")]
	if !ok {
		return 0, usagef("--waves %q is none of instructions, states and none", c.String("waves"))
	}
	return detail, nil
}

// holdsWaves reports whether x writes a thread trace's events, and not just its totals.
func holdsWaves(x pipeline.Exporter) bool {
	switch x.(type) {
	case *perfetto.Exporter, *parquet.Exporter:
		return true
	}
	return false
}
