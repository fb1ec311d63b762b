package main

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// The exit codes of a shell for a command that it cannot run.
const (
	errNotExecutable = exitCode(126)
	errNotFound      = exitCode(127)
)

var forwarded = []os.Signal{
	syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM,
}

// runChild runs a command with our streams, terminal and process group, and returns
// nil or its exitCode, and whether it started at all. Signals go on to it, but for
// those that have a handler. Terminated is closed by the first that asks us to end,
// then or later.
func runChild(command, env []string, handlers map[os.Signal]func()) (terminated <-chan struct{}, started bool, exit error) {
	signals, ending := make(chan os.Signal, 8), make(chan struct{})
	for _, s := range forwarded {
		if !signal.Ignored(s) { // under nohup the command must inherit that
			signal.Notify(signals, s)
		}
	}
	child := exec.Command(command[0], command[1:]...)
	child.Stdin, child.Stdout, child.Stderr, child.Env = os.Stdin, os.Stdout, os.Stderr, append(os.Environ(), env...)
	if errors.Is(child.Err, exec.ErrDot) { // the user's own PATH says so
		child.Err = nil
	}
	if err := child.Start(); errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		say("%s: command not found", command[0])
		return ending, false, errNotFound
	} else if err != nil {
		say("%v", err)
		return ending, false, errNotExecutable
	}

	end := sync.OnceFunc(func() { close(ending) })
	go func() {
		for s := range signals {
			if handle := handlers[s]; handle != nil {
				handle()
				continue
			}
			fromKeyboard := (s == syscall.SIGINT || s == syscall.SIGQUIT) && inForeground()
			if !fromKeyboard { // the terminal sends those to the command too
				_ = child.Process.Signal(s) // it may have exited
			}
			if s == syscall.SIGTERM || s == syscall.SIGINT || s == syscall.SIGHUP {
				end()
			}
		}
	}()
	_ = child.Wait() // the status says all
	switch status := child.ProcessState.Sys().(syscall.WaitStatus); {
	case status.Signaled():
		return ending, true, exitCode(128 + status.Signal())
	case status.ExitStatus() != 0:
		return ending, true, exitCode(status.ExitStatus())
	}
	return ending, true, nil
}

// inForeground reports whether a terminal's keys signal our process group.
func inForeground() bool {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer func() { _ = tty.Close() }()
	group, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	return err == nil && int32(group) == int32(syscall.Getpgrp())
}
