package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A file has a path within an archive, with forward slashes.
type file struct {
	path       string
	content    []byte
	executable bool
}

// commonFiles returns what every archive holds. Of the checkout, that is only
// what git tracks.
func (r release) commonFiles(ctx context.Context) ([]file, error) {
	tracked, err := r.run(ctx, nil, "git", "ls-files", "-z", "LICENSE", "README.md", "docs", "examples")
	if err != nil {
		return nil, err
	}
	var files []file
	for path := range strings.SplitSeq(strings.TrimSuffix(string(tracked), "\x00"), "\x00") {
		content, err := os.ReadFile(filepath.Join(r.root, path))
		if err != nil {
			return nil, err
		}
		files = append(files, file{path: path, content: content})
	}

	kernspan, err := r.build(ctx, host)
	if err != nil {
		return nil, err
	}
	// These are the names under which each shell looks for its script.
	for shell, name := range map[string]string{"bash": "kernspan.bash", "zsh": "_kernspan", "fish": "kernspan.fish", "powershell": "kernspan.ps1"} {
		script, err := r.run(ctx, nil, kernspan, "completion", shell)
		if err != nil {
			return nil, err
		}
		files = append(files, file{path: "completions/" + name, content: script})
	}
	return files, nil
}

var noticeName = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|patents)([.-](txt|md|mit|apache|bsd))?$`)

// notices gathers the licences of Go and of the modules linked for a target,
// with those that a linked package keeps in a folder of its own.
func (r release) notices(ctx context.Context, t target) ([]byte, error) {
	goroot, err := r.line(ctx, "go", "env", "GOROOT")
	if err != nil {
		return nil, err
	}
	packages, err := r.run(ctx, t.env(), "go", "list", "-deps", "-f",
		"{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}\t{{.Dir}}\t{{$.Dir}}{{end}}{{end}}", "./cmd/kernspan")
	if err != nil {
		return nil, err
	}
	found := map[string]string{} // a path for each heading
	for line := range strings.Lines("Go\t" + goroot + "\t" + goroot + "\n" + string(packages)) {
		fields := strings.Split(strings.TrimSpace(line), "\t")
		if len(fields) != 3 {
			continue
		}
		module, root, licensed := fields[0], fields[1], false
		for dir := fields[2]; strings.HasPrefix(dir, root); dir = filepath.Dir(dir) {
			entries, err := os.ReadDir(dir)
			if err != nil {
				return nil, err
			}
			for _, e := range entries {
				if path := filepath.Join(dir, e.Name()); !e.IsDir() && noticeName.MatchString(e.Name()) {
					found[module+": "+filepath.ToSlash(path[len(root)+1:])], licensed = path, true
				}
			}
		}
		if !licensed {
			return nil, fmt.Errorf("%s has no licence in %s", module, root)
		}
	}

	text := []byte("kernspan includes the following software.\n")
	for _, heading := range slices.Sorted(maps.Keys(found)) {
		content, err := os.ReadFile(found[heading])
		if err != nil {
			return nil, err
		}
		text = fmt.Appendf(text, "\n======== %s\n\n%s", heading, content)
	}
	return text, nil
}
