package main

import (
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/kernspan/kernspan/internal/app/console"
	"github.com/kernspan/kernspan/internal/app/watch"
)

func watchCommand() *cli.Command {
	return &cli.Command{
		Name:      "watch",
		Usage:     "convert or send each trace that a profiler drops into a folder",
		UsageText: "kernspan watch FOLDER [--once] [--otlp] [--out FOLDER]",
		Description: "Each trace is handled once, after it has stopped growing, and across restarts.\n" +
			"With no output named, writes .pftrace files to the current folder.\n\n" +
			"  kernspan watch /data/profiles --otlp-endpoint http://localhost:4318\n" +
			"  kernspan watch /data/profiles --once --out /data/perfetto",
		Flags: slices.Concat(
			watchFlags(),
			without(outputFlags(""), "output", "otlp-save-folder"), // the trace itself is there to be sent again
			[]cli.Flag{namesFlag("full"), logFormatFlag()},
			without(jobFlags(), "strict", "align"),
		),
		Action: runWatch,
	}
}

func watchFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{
			Name:      "out",
			Usage:     "write a .pftrace for each trace into `FOLDER`",
			TakesFile: true,
		},
		&cli.BoolFlag{
			Name:               "once",
			Usage:              "handle the traces that are there and exit, with 1 if any failed",
			DisableDefaultText: true,
		},
		&cli.DurationFlag{
			Name:  "settle",
			Usage: "take a trace once it has not changed for `DURATION`",
			Value: 10 * time.Second,
		},
		&cli.DurationFlag{
			Name:  "patience",
			Usage: "take a trace that is cut short as it is, once it has not changed for `DURATION`",
			Value: 15 * time.Minute,
		},
		&cli.StringFlag{
			Name:        "state",
			Usage:       "keep the ledger of handled traces in `FOLDER`",
			DefaultText: ".kernspan-watch in --out, or else in the watched folder",
			TakesFile:   true,
		},
	}
}

func runWatch(c *cli.Context) (err error) {
	if c.NArg() != 1 {
		return console.Usagef("watch takes one folder")
	}
	options := watch.Options{
		Folder:   c.Args().First(),
		Out:      c.String("out"),
		State:    c.String("state"),
		Once:     c.Bool("once"),
		Settle:   c.Duration("settle"),
		Patience: c.Duration("patience"),
	}
	if options.Settle < 0 || options.Patience < 0 {
		return console.Usagef("--settle and --patience cannot be negative")
	}
	if options.Out == "" && !wantsSending(c) {
		options.Out = "."
	}
	options.Outputs, err = outputOptions(c, "")
	if err != nil {
		return err
	}
	options.Outputs.Paths = nil
	options.Outputs.ShortNames, err = wantsShortNames(c)
	if err != nil {
		return err
	}
	options.Job, err = jobOptions(c)
	if err != nil {
		return err
	}
	options.Worker, err = ownCommandLine()
	if err != nil {
		return err
	}
	return watch.Run(c.Context, options)
}

// ownCommandLine returns what runs this program again with the same arguments.
func ownCommandLine() ([]string, error) {
	program, err := os.Executable()
	if err == nil && runtime.GOOS == "linux" {
		program = "/proc/self/exe" // it stays this version, even after an upgrade
	}
	return append([]string{program}, os.Args[1:]...), err
}
