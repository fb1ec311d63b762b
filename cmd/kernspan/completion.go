package main

import "github.com/urfave/cli/v2"

func completionCommand() *cli.Command {
	return &cli.Command{
		Name:      "completion",
		Usage:     "print a script that completes kernspan's words in a shell",
		UsageText: "kernspan completion bash|zsh|fish|powershell",
		Action:    func(*cli.Context) error { return usagef("name a shell") },
	}
}
