package main

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"
)

// flagsFirst moves a command's flags before its inputs, because urfave/cli stops
// looking for flags at the first input. What follows "--" is never a flag.
func flagsFirst(app *cli.App, args []string) []string {
	if len(args) < 2 || app.Command(args[1]) == nil {
		return args
	}
	flags, inputs := slices.Clone(args[:2]), []string{"--"}
	for i := 2; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--" && args[1] == "lucky": // which tells a command from inputs by it
			return slices.Concat(flags, inputs, args[i:])
		case arg == "--":
			return slices.Concat(flags, inputs, args[i+1:])
		case args[1] == "record" && !strings.HasPrefix(arg, "-"): // the rest is the command's
			return slices.Concat(flags, inputs, args[i:])
		case arg == "-" || !strings.HasPrefix(arg, "-"):
			inputs = append(inputs, arg)
		case arg == "-h" || arg == "--help": // with inputs, they would be taken for help topics
			return append(args[:2:2], arg)
		default:
			name, value, hasValue := strings.Cut(strings.TrimLeft(arg, "-"), "=")
			long, takesValue := findFlag(app.Command(args[1]), name)
			if takesValue && !hasValue {
				if i++; i == len(args) { // leave it last, to be reported
					return append(flags, arg)
				}
				value = args[i]
			}
			if takesValue {
				arg = "--" + long + "=" + value // urfave/cli refuses a mix of one flag's two names
			}
			flags = append(flags, arg)
		}
	}
	return append(flags, inputs...)
}

func findFlag(command *cli.Command, name string) (long string, takesValue bool) {
	for _, f := range command.Flags {
		if _, isSwitch := f.(*cli.BoolFlag); slices.Contains(f.Names(), name) {
			return f.Names()[0], !isSwitch
		}
	}
	return name, false
}

func jsonFlag() cli.Flag {
	return &cli.BoolFlag{Name: "json", Usage: "print JSON, with exact numbers and full names", DisableDefaultText: true}
}

func commFlag() cli.Flag {
	return &cli.StringSliceFlag{Name: "comm", KeepSpace: true, Usage: "also count kernels whose name contains `PATTERN` as communication"}
}

// smallCount returns a flag's count as an int, on any system.
func smallCount(c *cli.Context, flag string) int { return int(min(c.Uint(flag), 1<<30)) }

// A size is a flag's number of bytes, such as 512MiB or 2G.
type size int64

var sizeUnits = map[string]float64{
	"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
	"k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40,
	"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
}

func (s *size) Set(text string) error {
	number := strings.TrimRight(strings.ToLower(text), "kmgtib ")
	n, err := strconv.ParseFloat(number, 64)
	if n *= sizeUnits[strings.TrimSpace(strings.ToLower(text)[len(number):])]; err != nil || !(1 <= n && n < math.MaxInt64/8) {
		return errors.New("expected a size such as 512MiB or 2GB")
	}
	*s = size(n)
	return nil
}

func (s *size) String() string {
	if *s == 0 {
		return ""
	}
	return strconv.FormatFloat(float64(*s)/(1<<20), 'f', -1, 64) + "MiB"
}
