package main

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kernspan/kernspan/internal/analysis/diff"
	"github.com/kernspan/kernspan/internal/app"
	"github.com/kernspan/kernspan/internal/app/console"
	"github.com/kernspan/kernspan/internal/render/text"
)

func diffCommand() *cli.Command {
	flags := []cli.Flag{
		withChoices(&cli.StringFlag{
			Name:  "table",
			Usage: "print the table `NAME` in full",
		}, diffTableNames()),
		jsonFlag(),
		&cli.BoolFlag{
			Name:               "csv",
			Usage:              "print the table, by default the kernels, as CSV",
			DisableDefaultText: true,
		},
		&cli.StringFlag{
			Name:  "fail-over",
			Usage: "exit with 3 if GPU time, the step's period or a range's median grows by more than `PERCENT`",
		},
		&cli.StringSliceFlag{
			Name:  "fail-on",
			Usage: "limit --fail-over to `WHAT`: " + console.Alternatives(diff.Checks),
		},
		&cli.UintFlag{
			Name:  "top",
			Usage: "list `N` rows in each table",
			Value: 6,
		},
		classFlag(),
	}
	return &cli.Command{
		Name:      "diff",
		Usage:     "compare two traces' classes, kernels, operators and ranges, per step",
		UsageText: "kernspan diff BEFORE AFTER [--table NAME] [--json | --csv] [--fail-over PERCENT]",
		Flags:     slices.Concat(flags, jobFlags()),
		Action:    runDiff,
	}
}

func diffTableNames() []string {
	var names []string
	for _, t := range text.DiffTables(new(diff.Report)) {
		names = append(names, t.Name)
	}
	return names
}

func runDiff(c *cli.Context) (err error) {
	if c.NArg() != 2 {
		return console.Usagef("diff needs two inputs, BEFORE and AFTER, each a trace or a folder")
	}
	options := app.DiffOptions{Before: c.Args().Get(0), After: c.Args().Get(1)}
	if options.Before == "-" && options.After == "-" {
		return console.Usagef("only one side can be standard input")
	}
	tableIndex := slices.Index(diffTableNames(), cmp.Or(c.String("table"), "kernels"))
	if tableIndex < 0 {
		return console.Usagef("there is no table %q, only %s", c.String("table"), listed(diffTableNames()))
	}
	if c.Bool("json") && c.Bool("csv") {
		return console.Usagef("choose --json or --csv")
	}
	options.ClassRules, err = classRulesOf(c)
	if err != nil {
		return err
	}
	options.FailOn, err = failOnOf(c)
	if err != nil {
		return err
	}
	options.FailOverPct, err = failOverOf(c)
	if err != nil {
		return err
	}
	options.Job, err = jobOptions(c)
	if err != nil {
		return err
	}
	return app.Diff(c.Context, options, func(report *diff.Report) error {
		if c.IsSet("table") || c.Bool("csv") {
			return printDiffTable(c, report, tableIndex)
		}
		if c.Bool("json") {
			return printJSON(report)
		}
		return printText(text.Diff(report, countOf(c, "top")))
	})
}

func printDiffTable(c *cli.Context, report *diff.Report, index int) error {
	t := text.DiffTables(report)[index]
	if t.Name == "shapes" && len(t.Rows) == 0 {
		console.Warn("rows by shape need shapes in both traces: " +
			"profile with record_shapes=True, or record with --operators")
	}
	return printTable(c, t)
}

// failOnOf returns the checks of --fail-on.
func failOnOf(c *cli.Context) ([]string, error) {
	var checks []string
	for _, typed := range c.StringSlice("fail-on") {
		checks = append(checks, strings.Split(typed, ",")...)
	}
	for _, check := range checks {
		if !slices.Contains(diff.Checks, check) {
			return nil, console.Usagef("--fail-on takes %s, not %q", console.Alternatives(diff.Checks), check)
		}
	}
	if len(checks) > 0 && !c.IsSet("fail-over") {
		return nil, console.Usagef("--fail-on needs --fail-over")
	}
	return checks, nil
}

// failOverOf returns the percentage of --fail-over, or nil if it is not given.
func failOverOf(c *cli.Context) (*float64, error) {
	if !c.IsSet("fail-over") {
		return nil, nil
	}
	typed := c.String("fail-over")
	percent, err := strconv.ParseFloat(strings.TrimSuffix(typed, "%"), 64)
	if err != nil || percent < 0 || math.IsNaN(percent) || math.IsInf(percent, 0) {
		return nil, console.Usagef("--fail-over takes a percentage such as 5 or 2.5%%, not %q", typed)
	}
	return &percent, nil
}
