package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"

	"github.com/kernspan/kernspan/internal/testkit/tracetest"
)

// A manualPage is the README or a page of docs.
type manualPage struct {
	path   string // from the repository's root, with slashes
	prose  string // all that is outside the blocks
	blocks []manualBlock
}

// A manualBlock is a fenced block of code.
type manualBlock struct{ language, text string }

var (
	manualFence = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	manualCode  = regexp.MustCompile("`([^`]+)`")
)

func readManual(t *testing.T) (pages []manualPage) {
	t.Helper()
	names, err := fs.Glob(os.DirFS(tracetest.Root()), "docs/*.md")
	if err != nil || len(names) == 0 {
		t.Fatalf("found no manual: %v", err)
	}
	for _, name := range append(names, "README.md") {
		pages = append(pages, readManualPage(t, name))
	}
	return pages
}

func readManualPage(t *testing.T, name string) manualPage {
	t.Helper()
	text := readProjectFile(t, name)
	p := manualPage{path: name, prose: manualFence.ReplaceAllString(text, "")}
	for _, m := range manualFence.FindAllStringSubmatch(text, -1) {
		if !slices.Contains([]string{"", "sh", "console", "sql", "go", "python", "promql"}, m[1]) {
			t.Errorf("%s: no test knows a block of %q", name, m[1])
		}
		p.blocks = append(p.blocks, manualBlock{language: m[1], text: m[2]})
	}
	return p
}

func readProjectFile(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(tracetest.Root(), name))
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(content), "\r\n", "\n")
}

// anchors returns the ids that GitHub gives to p's headings.
func (p manualPage) anchors() (ids []string) {
	dropped := regexp.MustCompile(`[^\pL\pN _-]`)
	for _, m := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(p.prose, -1) {
		ids = append(ids, strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-"))
	}
	return ids
}

func TestManualLinks(t *testing.T) {
	pages, linked := readManual(t), map[string]bool{}
	for _, p := range pages {
		outsideCode := manualCode.ReplaceAllString(p.prose, "")
		for _, m := range regexp.MustCompile(`\]\(([^)]*)\)`).FindAllStringSubmatch(outsideCode, -1) {
			if strings.Contains(m[1], "://") {
				continue
			}
			file, anchor, _ := strings.Cut(m[1], "#")
			target := p.path
			if file != "" {
				target = path.Join(path.Dir(p.path), file)
			}
			if _, err := fs.Stat(os.DirFS(tracetest.Root()), target); err != nil {
				t.Errorf("%s: the link %s: %v", p.path, m[1], err)
			} else if anchor != "" && !slices.Contains(readManualPage(t, target).anchors(), anchor) {
				t.Errorf("%s: the link %s names no heading", p.path, m[1])
			}
			linked[target] = linked[target] || p.path == "README.md" || path.Ext(target) != ".md"
		}
	}
	files, _ := fs.Glob(os.DirFS(tracetest.Root()), "docs/images/*")
	for _, p := range pages[:len(pages)-1] {
		files = append(files, p.path)
	}
	for _, file := range files {
		if !linked[file] {
			t.Errorf("%s is a page that the README does not list, or a picture that no page shows", file)
		}
	}
}

// othersFlags are the flags of other programs that the manual names on their own.
var othersFlags = strings.Fields(`
	--att-activity --att-perfcounters --att-target-cu --complete-isa-decode --hip-runtime-trace --hip-trace
	--kernel-trace --marker-trace --memory-copy-trace --output-format --cuda-graph-trace --enable-feature`)

// TestManualFlags checks the flags in running text and in synopses. Those of whole
// commands are checked by running them.
func TestManualFlags(t *testing.T) {
	app := newApp()
	has := func(commands []*cli.Command, flag string) bool {
		return flag == "--help" || flag == "--version" || slices.ContainsFunc(commands, func(c *cli.Command) bool {
			return slices.ContainsFunc(c.Flags, func(f cli.Flag) bool { return slices.Contains(f.Names(), flag[2:]) })
		})
	}
	for _, p := range readManual(t) {
		var phrases []string
		for _, m := range manualCode.FindAllStringSubmatch(p.prose, -1) {
			phrases = append(phrases, m[1])
		}
		for _, b := range p.blocks {
			if b.language == "" {
				phrases = slices.AppendSeq(phrases, strings.Lines(b.text))
			}
		}
		for _, phrase := range phrases {
			ours, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(phrase, "$ "), "kernspan "), " -- ")
			first, _, _ := strings.Cut(ours, " ")
			commands, others := app.Commands, othersFlags
			if c := app.Command(first); c != nil {
				commands, others = []*cli.Command{c}, nil
			} else if !strings.HasPrefix(first, "-") {
				continue
			}
			for _, flag := range regexp.MustCompile(`--[a-z][a-z-]*`).FindAllString(ours, -1) {
				if !has(commands, flag) && !slices.Contains(others, flag) {
					t.Errorf("%s: %q: there is no flag %s", p.path, phrase, flag)
				}
			}
		}
	}
}

func TestManualAndHelpCoverEveryCommandAndFlag(t *testing.T) {
	synopsis := readManualPage(t, "docs/command-line.md").blocks[0].text
	for _, c := range newApp().Commands {
		if !strings.Contains(synopsis, "kernspan "+c.Name+" ") {
			t.Errorf("the synopsis lacks %s", c.Name)
		}
		help, err := exec.CommandContext(t.Context(), "kernspan", c.Name, "--help").Output()
		if err != nil {
			t.Fatalf("%s --help: %v", c.Name, err)
		}
		for _, f := range c.Flags {
			if !regexp.MustCompile(`(?m)^ +--` + f.Names()[0] + `[ ,].*  [a-z]`).Match(help) {
				t.Errorf("%s --help does not explain --%s", c.Name, f.Names()[0])
			}
		}
	}
}

// TestManualProblemCounters compares the tables with every event.Problem in the code,
// and the line between the two of problems.md with what --strict does.
func TestManualProblemCounters(t *testing.T) {
	listed := func(text string) (names []string) {
		for _, row := range regexp.MustCompile("(?m)^\\| (`[^|]*)\\|").FindAllStringSubmatch(text, -1) {
			for _, m := range manualCode.FindAllStringSubmatch(row[1], -1) {
				names = append(names, m[1])
			}
		}
		return names
	}
	between := func(page, from, to string) string {
		_, text, _ := strings.Cut(readProjectFile(t, page), from)
		text, _, _ = strings.Cut(text, to)
		return text
	}
	const line = "It fails on the rest"
	passing := listed(between("docs/problems.md", "## Problem counters", line))
	failing := listed(between("docs/problems.md", line, "\n## "))
	ofCausal := listed(between("docs/causal.md", "| Problem |", "\n\n"))
	documented := slices.Concat(passing, failing, ofCausal)

	declared := declaredProblems(t)
	for name, problem := range declared {
		if !slices.Contains(documented, name) {
			t.Errorf("docs/problems.md lacks %s, of %s", name, problem.file)
		}
	}
	for _, name := range documented {
		if problem, ok := declared[name]; !ok {
			t.Errorf("no code raises %s", name)
		} else if problem.notice != slices.Contains(passing, name) {
			t.Errorf("%s is in the wrong table: that --strict lets it pass is %v", name, problem.notice)
		}
	}
}

type declaredProblem struct {
	file   string
	notice bool
}

// declaredProblems returns each event.Problem literal by its name.
func declaredProblems(t *testing.T) map[string]declaredProblem {
	t.Helper()
	names := map[string]declaredProblem{}
	err := fs.WalkDir(os.DirFS(tracetest.Root()), ".", func(file string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(file) != ".go" || strings.HasSuffix(file, "_test.go") {
			return err
		}
		tree, err := parser.ParseFile(token.NewFileSet(), file, readProjectFile(t, file), parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(tree) {
			literal, ok := node.(*ast.CompositeLit)
			if !ok || len(literal.Elts) == 0 {
				continue
			}
			kind, _ := literal.Type.(*ast.SelectorExpr)
			first, _ := literal.Elts[0].(*ast.KeyValueExpr)
			if kind == nil || kind.Sel.Name != "Problem" || first == nil {
				continue
			}
			if text, ok := first.Value.(*ast.BasicLit); ok { // or else it is read back from a file
				name, _ := strconv.Unquote(text.Value)
				names[name] = declaredProblem{file: file, notice: slices.ContainsFunc(literal.Elts, setsNotice)}
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return names
}

func setsNotice(field ast.Expr) bool {
	pair, ok := field.(*ast.KeyValueExpr)
	return ok && types.ExprString(pair.Value) == "event.Notice"
}

// TestManualGo checks that Go blocks are excerpts of the examples, which run.
func TestManualGo(t *testing.T) {
	oneLine := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	examples := oneLine(readProjectFile(t, "pipeline/example_test.go"))
	for _, p := range readManual(t) {
		for _, b := range p.blocks {
			if b.language == "go" && !strings.Contains(examples, oneLine(b.text)) {
				t.Errorf("%s: pipeline/example_test.go lacks\n%s", p.path, b.text)
			}
		}
	}
}

// TestManualSQL runs the queries for Perfetto. Those for DuckDB, on the page about
// Parquet, are run by the tests of exporters/parquet.
func TestManualSQL(t *testing.T) {
	var queries []string
	for _, p := range readManual(t) {
		for _, b := range p.blocks {
			if b.language == "sql" && p.path != "docs/parquet.md" {
				queries = append(queries, b.text)
			}
		}
	}
	if len(queries) != 1 {
		t.Fatalf("this test knows the answer to one query, and the manual has %d", len(queries))
	}
	trace := filepath.Join(t.TempDir(), "trace.pftrace")
	convertExample(t, trace)
	var rows []struct {
		Op string
		NS int64
	}
	tracetest.QueryPerfetto(t, trace, tracetest.Query{SQL: queries[0], Rows: &rows})
	times := map[string]int64{}
	for _, r := range rows {
		times[r.Op] = r.NS
	}
	if got := times["aten::_fused_adamw_"]; got != 2_512_986 {
		t.Errorf("the optimizer's kernels took %d ns, in %v", got, rows)
	}
}
