package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kernspan/kernspan/internal/analysis/lucky"
	"github.com/kernspan/kernspan/internal/app"
	"github.com/kernspan/kernspan/internal/app/console"
	"github.com/kernspan/kernspan/internal/app/output"
	"github.com/kernspan/kernspan/internal/render/human"
	"github.com/kernspan/kernspan/internal/render/text"
)

// placeholder stands for the program in the command that lucky suggests.
const placeholder = "YOUR_PROGRAM"

func luckyCommand() *cli.Command {
	flags := []cli.Flag{
		&cli.UintFlag{
			Name:  "top",
			Usage: "pick `N` kernels",
			Value: 5,
		},
		&cli.BoolFlag{
			Name:               "att",
			Usage:              "on AMD, take a thread trace in place of counters, for the hottest instructions",
			DisableDefaultText: true,
		},
		jsonFlag(),
		commFlag(),
	}
	// A counter profiler counts launches from the program's start, so a filtered trace would
	// not line up with its rows.
	reading := without(jobFlags(), flagNames(filterFlags())...)
	return &cli.Command{
		Name:      "lucky",
		Usage:     "find the kernels that take the most time, and what limits each",
		UsageText: "kernspan lucky [--top N] [--att] [-o FILE] -- COMMAND...\nkernspan lucky INPUT... [--att] [--json]",
		Description: "Runs the command twice: once to time it, and once under ncu or rocprofv3 for a few\n" +
			"launches of only those kernels. With no output named, writes <command>.pftrace.\n" +
			"Given a trace instead, prints the command line of that second run.\n\n" +
			"  kernspan lucky -- python train.py",
		Flags:  slices.Concat(flags, reading, outputFlags(output.DescribeFormats())),
		Action: runLucky,
	}
}

func runLucky(c *cli.Context) error {
	args := c.Args().Slice()
	switch {
	case c.Uint("top") == 0:
		return console.Usagef("--top takes at least 1")
	case len(args) == 0 || len(args) == 1 && args[0] == "--":
		return console.Usagef("lucky needs a trace, or a command: kernspan lucky -- python train.py")
	case args[0] == "--":
		return runLuckyProgram(c, args[1:])
	case slices.Contains(args, "--"):
		return console.Usagef("lucky takes a trace or a command, not both")
	default:
		return runLuckyTrace(c, args)
	}
}

func runLuckyTrace(c *cli.Context, inputs []string) error {
	options, err := luckyOptions(c)
	if err != nil {
		return err
	}
	if namesOutputs(c) {
		options.Outputs, err = outputOptions(c, app.TraceName(inputs[0]))
		if err != nil {
			return err
		}
	}
	return app.LuckyTrace(c.Context, inputs, options, func(picks app.Picks) error {
		return printPicks(c, picks, []string{placeholder})
	})
}

func runLuckyProgram(c *cli.Context, program []string) error {
	options, err := luckyOptions(c)
	if err != nil {
		return err
	}
	options.Outputs, err = outputOptions(c, filepath.Base(program[0]))
	if err != nil {
		return err
	}
	options.Outputs.Paths = output.ExpandPaths(options.Outputs.Paths)
	return app.LuckyProgram(c.Context, program, options, func(picks app.Picks) error {
		return printPicks(c, picks, program)
	})
}

// luckyOptions reads all the flags but those of the outputs.
func luckyOptions(c *cli.Context) (options app.LuckyOptions, err error) {
	options.Top = countOf(c, "top")
	options.ThreadTrace = c.Bool("att")
	options.Job, err = jobOptions(c)
	if err != nil {
		return options, err
	}
	options.Comm, err = patternsOf(c, "comm")
	return options, err
}

// luckyJSON is what lucky --json prints.
type luckyJSON struct {
	Kernels []lucky.Kernel `json:"kernels"`
	Command []string       `json:"command"`
}

func printPicks(c *cli.Context, picks app.Picks, program []string) error {
	command := []string{} // JSON shows no command as [], not null
	if picks.Plan != nil {
		command = picks.Plan.Command(picks.Plan.Output(), program...)
	}
	if c.Bool("json") {
		return printJSON(luckyJSON{Kernels: picks.Kernels, Command: command})
	}
	return printText(text.Lucky(picks.Kernels, picks.Rest) + nextStep(picks, command))
}

// nextStep says how to learn more about the kernels. If they lack what the plan collects,
// that is to run command.
func nextStep(picks app.Picks, command []string) string {
	if lucky.Traced(picks.Kernels) {
		if len(picks.Traces) == 0 {
			return ""
		}
		return fmt.Sprintf("\nFor more instructions, and source lines: kernspan stats %s\n", shellLine(picks.Traces))
	}
	plan := picks.Plan
	if plan == nil {
		return ""
	}
	if plan.ThreadTrace {
		return fmt.Sprintf("\nTo find their hottest instructions, trace the first %d launches of each:\n\n  %s\n"+
			"\nThat run has a timeline of its own, so read it alone:\n\n  kernspan lucky %s\n",
			lucky.TracedLaunches, shellLine(command), plan.Output())
	}
	hasVerdict := func(kernel lucky.Kernel) bool { return kernel.Limit != "" }
	if slices.ContainsFunc(picks.Kernels, hasVerdict) {
		return ""
	}
	advice := fmt.Sprintf("\nTo learn what limits them, collect counters for the first %d launches of each:\n\n  %s\n",
		lucky.Launches, shellLine(command))
	if len(picks.Traces) > 0 {
		inputs := shellLine(append(slices.Clone(picks.Traces), plan.Output()))
		advice += "\nThen read both, for the verdicts or for every metric:\n\n" +
			"  kernspan lucky " + inputs + "\n" +
			"  kernspan stats " + inputs + "\n"
	}
	return advice
}

// shellLine quotes words as one line for a shell.
func shellLine(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = human.Line(human.Shell(word))
	}
	return strings.Join(quoted, " ")
}
