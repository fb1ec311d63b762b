//go:build !linux

package main

import (
	"errors"

	"github.com/urfave/cli/v2"
)

func luckyRun(*cli.Context, []string) error {
	return errors.New("lucky runs a command on Linux only; here, give it a trace that a profiler wrote")
}
