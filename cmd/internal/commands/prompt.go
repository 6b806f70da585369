package commands

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"
	"sync"

	"example.com/docket/cmd/internal/text"
	"golang.org/x/term"
)

// canAsk reports whether a person is there to see a question and answer it.
func (a *app) canAsk() bool {
	return !a.json && term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stderr.Fd()))
}

var typedLines = sync.OnceValue(func() <-chan string {
	lines := make(chan string)
	go func() {
		defer close(lines)
		for typed := bufio.NewScanner(os.Stdin); typed.Scan(); {
			lines <- typed.Text()
		}
	}()
	return lines
})

// ask offers choices by their first letters, and returns the letter chosen. The
// last choice must be the harmless one: it is what no answer means.
func ask(ctx context.Context, question string, choices ...string) rune {
	p := text.NewPrinter(os.Stderr)
	p.Line("%s", text.Bold.Of(question))
	menu := make([]string, len(choices))
	for i, choice := range choices {
		menu[i] = fmt.Sprintf("[%c]%s", choice[0], choice[1:])
	}
	for {
		typed := strings.ToLower(askFreely(ctx, strings.Join(menu, ", ")+"? "))
		for i := range choices {
			// From the end, as every choice starts with the empty answer.
			if choice := choices[len(choices)-1-i]; strings.HasPrefix(choice, typed) {
				return rune(choice[0])
			}
		}
	}
}

// askFreely returns the next line that is typed, or "" if there will be none.
func askFreely(ctx context.Context, prompt string) string {
	_, _ = fmt.Fprint(os.Stderr, prompt)
	select {
	case typed := <-typedLines():
		return strings.TrimSpace(typed)
	case <-ctx.Done():
		return ""
	}
}
