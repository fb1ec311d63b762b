package rocm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"time"
)

// loaders holds the path of glibc's dynamic loader, which each architecture's ABI fixes.
var loaders = map[string]string{"amd64": "/lib64/ld-linux-x86-64.so.2", "arm64": "/lib/ld-linux-aarch64.so.1"}

// listedObject matches a line of the loader's list, such as "libz.so.1 => /lib/libz.so.1 (0x7f14)".
var listedObject = regexp.MustCompile(`(?m)^\t(\S+) => (.+) \(0x[0-9a-f]+\)$`)

// dependencies returns the paths of the libraries that a program or a library needs, by their
// names. It fails if the file or any of those cannot be loaded.
func dependencies(path string) (map[string]string, error) { return list(path, "") }

// resolve returns the path at which any program would find a library by its name, or "".
func resolve(name string) string {
	found, _ := list("libc.so.6", name)
	return found[name]
}

// list asks the dynamic loader, which maps the files as it would for a program, and runs none of their code.
func list(path, preload string) (map[string]string, error) {
	const patience = 30 * time.Second // a network's file system may be dead
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, loaders[runtime.GOARCH], "--list", path)
	cmd.Env = append(os.Environ(), "LD_PRELOAD="+preload, "LD_DEBUG=")
	out, err := cmd.CombinedOutput()
	found, refusal := parseList(string(out))
	if refusal == nil && err != nil {
		return nil, fmt.Errorf("running glibc's dynamic loader on %s: %w", path, err)
	}
	return found, refusal
}

// parseList reads what the loader has printed.
func parseList(out string) (map[string]string, error) {
	for line := range strings.Lines(out) {
		// The loader succeeds even if a version of a symbol is missing.
		if strings.Contains(line, "error while loading") || strings.Contains(line, " not found") {
			return nil, errors.New(strings.TrimSpace(line))
		}
	}
	found := map[string]string{}
	for _, match := range listedObject.FindAllStringSubmatch(out, -1) {
		found[match[1]] = match[2]
	}
	return found, nil
}
