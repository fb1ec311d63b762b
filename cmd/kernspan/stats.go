package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"

	"github.com/urfave/cli/v2"
)

func statsCommand() *cli.Command {
	return &cli.Command{
		Name:      "stats",
		Usage:     "print a trace's counts and its top kernels",
		UsageText: "kernspan stats INPUT... [--json]",
		Flags: append([]cli.Flag{
			&cli.BoolFlag{Name: "json", Usage: "print JSON, with every kernel under its full name", DisableDefaultText: true},
			&cli.UintFlag{Name: "top", Value: 10, Usage: "list `N` kernels in the table"},
		}, jobFlags()...),
		Action: printStats,
	}
}

func printStats(c *cli.Context) error {
	j, err := newJob(c)
	if err != nil {
		return err
	}
	if err := j.run(c.Context); err != nil {
		return err
	}
	if !c.Bool("json") {
		_, err := fmt.Print(j.stats.Text(int(min(c.Uint("top"), 1<<30))))
		return cmp.Or(err, j.check(c))
	}
	out := json.NewEncoder(os.Stdout)
	out.SetIndent("", "  ")
	out.SetEscapeHTML(false)
	return cmp.Or(out.Encode(&j.stats), j.check(c))
}
