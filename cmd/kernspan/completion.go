package main

import (
	"cmp"
	"io"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/urfave/cli/v2"
)

var shells = []string{"bash", "zsh", "fish", "powershell"}

func completionCommand() *cli.Command {
	return &cli.Command{
		Name:      "completion",
		Usage:     "print a script that completes kernspan's command lines in a shell",
		UsageText: "kernspan completion " + strings.Join(shells, "|"),
		Description: "Add your shell's line to its startup file:\n\n" +
			"  eval \"$(kernspan completion bash)\"\n" +
			"  source <(kernspan completion zsh)      # after compinit\n" +
			"  kernspan completion fish | source\n" +
			"  kernspan completion powershell | Out-String | Invoke-Expression",
		Action: func(c *cli.Context) error {
			if c.NArg() != 1 || !slices.Contains(shells, c.Args().First()) {
				return usagef("completion takes one of %s", strings.Join(shells, ", "))
			}
			return writeCompletion(c.App.Writer, c.Args().First(), grammarOf(c.App))
		},
	}
}

// A grammar is what may be typed after kernspan, or after one of its commands.
type grammar struct {
	Name, Usage string
	Commands    []grammar
	Flags       []flagGrammar
	Operands    []string // if none, it takes files
	Runs        bool     // a program follows "--"
}

type flagGrammar struct {
	Names   []string
	Usage   string
	Value   string // such as FILE; empty for a switch
	Choices []string
}

func grammarOf(app *cli.App) grammar {
	root := grammar{Flags: flagGrammars(app.VisibleFlags())}
	for _, c := range app.VisibleCommands() {
		root.Commands = append(root.Commands, grammar{
			Name: c.Name, Usage: c.Usage, Flags: flagGrammars(c.VisibleFlags()), Runs: strings.Contains(c.UsageText, " -- "),
		})
	}
	operands := map[string][]string{"completion": shells, "help": root.Names()}
	for i, c := range root.Commands {
		root.Commands[i].Operands = operands[c.Name]
	}
	return root
}

var valueName = regexp.MustCompile("`(.+?)`")

func flagGrammars(flags []cli.Flag) (all []flagGrammar) {
	if !slices.Contains(flags, cli.HelpFlag) { // urfave/cli adds it only to the command that runs
		flags = append(flags, cli.HelpFlag)
	}
	for _, flag := range flags {
		f := flagGrammar{Names: flag.Names()}
		if doc, ok := flag.(cli.DocGenerationFlag); ok {
			f.Usage = strings.ReplaceAll(doc.GetUsage(), "`", "")
			if doc.TakesValue() {
				f.Value = cmp.Or(strings.Trim(valueName.FindString(doc.GetUsage()), "`"), "VALUE")
				f.Choices = choices(f.Usage, doc.GetValue())
			}
			if f.Choices != nil {
				f.Usage, _, _ = strings.Cut(f.Usage, ": ")
			}
		}
		all = append(all, f)
	}
	return all
}

var (
	choiceSeparator = regexp.MustCompile(`,? or |, `)
	choiceWord      = regexp.MustCompile(`^([a-z][a-z0-9/_-]*)( to .*)?$`)
)

// choices reads a flag's fixed values from its help, which lists them after a
// colon: "a, b or c", or "a, or b to do this". The default is one of them.
func choices(usage, byDefault string) (words []string) {
	_, list, _ := strings.Cut(usage, ": ")
	for _, item := range choiceSeparator.Split(list, -1) {
		m := choiceWord.FindStringSubmatch(item)
		if m == nil {
			return nil
		}
		words = append(words, m[1])
	}
	if byDefault != "" && !slices.Contains(words, byDefault) {
		words = append(words, byDefault)
	}
	return words
}

// Names lists the commands.
func (g grammar) Names() (names []string) {
	for _, c := range g.Commands {
		names = append(names, c.Name)
	}
	return names
}

// Spellings lists all the flags as they are typed.
func (g grammar) Spellings() (words []string) {
	for _, f := range g.Flags {
		words = append(words, f.Spellings()...)
	}
	return words
}

// Spellings lists the flag's names with their dashes.
func (f flagGrammar) Spellings() (words []string) {
	for _, name := range f.Names {
		words = append(words, "--"[:min(len(name), 2)]+name)
	}
	return words
}

// File reports whether the flag's value is a path.
func (f flagGrammar) File() bool { return slices.Contains([]string{"FILE", "DIR", "FOLDER"}, f.Value) }

func writeCompletion(w io.Writer, shell string, g grammar) error {
	escape := strings.NewReplacer(`'`, `'\''`)
	switch shell {
	case "fish":
		escape = strings.NewReplacer(`'`, `\'`, `\`, `\\`)
	case "powershell":
		escape = strings.NewReplacer(`'`, `''`, "’", "’’") // it takes both for quotes
	}
	return template.Must(template.New(shell).Funcs(template.FuncMap{
		"q":       func(s string) string { return "'" + escape.Replace(s) + "'" },
		"join":    func(words []string, by ...string) string { return strings.Join(words, cmp.Or(cmp.Or(by...), " ")) },
		"zshFlag": zshFlag,
	}).Parse(completionScripts[shell])).Execute(w, g)
}

// zshFlag describes one spelling of a flag to zsh's _arguments.
func zshFlag(f flagGrammar, spelling string) string {
	usage := "[" + strings.NewReplacer(`\`, `\\`, `[`, `\[`, `]`, `\]`, `:`, `\:`).Replace(f.Usage) + "]"
	if f.Value == "" {
		return spelling + usage
	}
	if strings.HasPrefix(spelling, "--") {
		spelling += "="
	}
	action := " " // only shows the placeholder
	if f.File() {
		action = "_files"
	} else if f.Choices != nil {
		action = "(" + strings.Join(f.Choices, " ") + ")"
	}
	return "*" + spelling + usage + ":" + f.Value + ":" + action
}
