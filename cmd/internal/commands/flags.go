package commands

import (
	"errors"
	"slices"
	"strings"

	"example.com/docket/policy/sandbox"
	"github.com/urfave/cli/v3"
)

// In a flag's usage, a word in backquotes names its value.

func switchFlag(name, usage string) cli.Flag {
	return &cli.BoolFlag{Name: name, Usage: usage, OnlyOnce: true, HideDefault: true}
}

// textFlag refuses an empty value, which is usually an unset shell variable.
func textFlag(name, usage string, aliases ...string) cli.Flag {
	return &cli.StringFlag{Name: name, Aliases: aliases, Usage: usage, OnlyOnce: true, Validator: func(value string) error {
		if value == "" {
			return errors.New("it is empty")
		}
		return nil
	}}
}

func countFlag(name, usage string, value int64) cli.Flag {
	return &cli.Int64Flag{Name: name, Usage: usage, Value: value, OnlyOnce: true, HideDefault: value == 0,
		Config: cli.IntegerConfig{Base: 10}, Validator: func(n int64) error {
			if n < 0 {
				return errors.New("it is negative")
			}
			return nil
		}}
}

func choiceFlag[S ~string](name, usage string, choices ...S) cli.Flag {
	words := make([]string, len(choices))
	for i, choice := range choices {
		words[i] = string(choice)
	}
	list := strings.Join(words, ", ")
	return &cli.StringFlag{Name: name, Usage: usage + ": " + list, OnlyOnce: true, Validator: func(value string) error {
		if !slices.Contains(words, value) {
			return errors.New("choose one of " + list)
		}
		return nil
	}}
}

// sittingFlags are those of every command that carries a run on.
func sittingFlags(more ...cli.Flag) []cli.Flag {
	return append([]cli.Flag{
		switchFlag("approve", "allow what the mission asks for"),
		textFlag("approve-plan", "allow it only if the plan has this `DIGEST`, as check prints it"),
		textFlag("pause-after", "pause once `STEP` has succeeded"),
		sandboxFlag(),
	}, more...)
}

func sandboxFlag() cli.Flag {
	return choiceFlag("sandbox", "confine commands with `NAME`", append([]string{"auto"}, sandbox.Names()...)...)
}

// exclusive refuses two flags that contradict each other.
func (c *call) exclusive(a, b string) error {
	if c.IsSet(a) && c.IsSet(b) {
		return usageError("use one of them", "--%s and --%s exclude each other", a, b)
	}
	return nil
}
