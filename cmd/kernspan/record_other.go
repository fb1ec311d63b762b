//go:build !linux

package main

import (
	"errors"

	"github.com/urfave/cli/v2"
)

func recordCommand() *cli.Command {
	return &cli.Command{
		Name:            "record",
		Usage:           "run a program and trace its GPU work (Linux only)",
		SkipFlagParsing: true,
		Action: func(*cli.Context) error {
			return errors.New("record works on Linux only; here, convert a trace that a profiler wrote")
		},
	}
}
