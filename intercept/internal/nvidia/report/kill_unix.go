//go:build unix

package report

import (
	"os/exec"
	"syscall"
)

// startKillable starts cmd. The function that it returns also kills cmd's children, as both
// tools are installed as scripts that start the real program.
func startKillable(cmd *exec.Cmd) (kill func(), err error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }, cmd.Start()
}
