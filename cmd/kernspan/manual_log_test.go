package main

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kernspan/kernspan/internal/testkit/tracetest"
)

// TestManualLogEvents compares the tables of the log with the events that record can write.
func TestManualLogEvents(t *testing.T) {
	_, section, _ := strings.Cut(readProjectFile(t, "docs/deploy.md"), "\n## The log\n")
	section, _, _ = strings.Cut(section, "\n## ")
	documented := map[string]bool{}
	for _, row := range regexp.MustCompile("(?m)^\\| (`[^|]*)\\|").FindAllStringSubmatch(section, -1) {
		for _, m := range manualCode.FindAllStringSubmatch(row[1], -1) {
			documented[m[1]] = true
		}
	}

	const beforeEvent = `\b(?:Info|Warning|console\.Error)\(|Condition\{Event: |slog\.Level\w+, `
	logs := regexp.MustCompile(`(?:` + beforeEvent + `)"([a-z._]+)"`)
	logged := map[string]bool{}
	err := fs.WalkDir(os.DirFS(tracetest.Root()), ".", func(file string, _ fs.DirEntry, err error) error {
		isCommand := strings.HasPrefix(file, "cmd/") || strings.HasPrefix(file, "internal/app/")
		if err != nil || !isCommand || path.Ext(file) != ".go" || strings.HasSuffix(file, "_test.go") {
			return err
		}
		for _, m := range logs.FindAllStringSubmatch(readProjectFile(t, file), -1) {
			if !strings.HasPrefix(m[1], "watch.") {
				logged[m[1]] = true
			}
		}
		return nil
	})
	if err != nil || len(logged) == 0 || !maps.Equal(logged, documented) {
		t.Errorf("the code logs\n%q\nand the manual lists\n%q\n%v",
			slices.Sorted(maps.Keys(logged)), slices.Sorted(maps.Keys(documented)), err)
	}
}
