package main

import (
	"regexp"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kernspan/kernspan/pipeline"
)

func filterFlags() []cli.Flag {
	const category = "Filters (what the selected work is linked to stays with it):"
	return []cli.Flag{
		&cli.DurationFlag{Name: "from", Category: category, DefaultText: "its start", Usage: "keep what runs after `TIME` into the trace, such as 1.5s"},
		&cli.DurationFlag{Name: "to", Category: category, DefaultText: "its end", Usage: "keep what runs before `TIME` into the trace"},
		&cli.StringSliceFlag{Name: "range", Category: category, KeepSpace: true, Usage: "keep what is under ranges whose name contains `PATTERN`, as text or as a regular expression"},
		&cli.StringSliceFlag{Name: "kernel", Category: category, KeepSpace: true, Usage: "keep the kernels whose full name contains `PATTERN`"},
	}
}

func filterOf(c *cli.Context) (f pipeline.Filter, err error) {
	f = pipeline.Filter{From: c.Duration("from"), To: c.Duration("to")}
	if f.From < 0 || c.IsSet("to") && f.To <= f.From {
		return f, usagef("--from and --to count from the start of the trace, and --to must be the later")
	}
	if f.Range, err = anyOf(c.StringSlice("range")); err != nil {
		return f, err
	}
	f.Kernel, err = anyOf(c.StringSlice("kernel"))
	return f, err
}

// anyOf matches each pattern as text, and also as a regular expression if it is
// one: names are full of brackets, and a pasted name must find itself.
func anyOf(patterns []string) (*regexp.Regexp, error) {
	var choices []string
	for _, pattern := range patterns {
		if _, err := regexp.Compile(pattern); err == nil {
			choices = append(choices, "(?:"+pattern+")")
		}
		choices = append(choices, regexp.QuoteMeta(pattern))
	}
	if choices == nil {
		return nil, nil
	}
	re, err := regexp.Compile(strings.Join(choices, "|"))
	if err != nil {
		return nil, usageError{err}
	}
	return re, nil
}
