//go:build !unix

package report

import "os/exec"

func startKillable(cmd *exec.Cmd) (kill func(), err error) {
	return func() { _ = cmd.Process.Kill() }, cmd.Start()
}
