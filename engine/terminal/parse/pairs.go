package parse

import (
	"strconv"
	"strings"
)

// A Pair is a key and its value, which is a bool, an int64, a float64 or a string.
type Pair struct {
	Key   string
	Value any
}

// ReadPairs splits each line at its first ":" or "=". Comments and other lines are passed over.
func ReadPairs(text string) (pairs []Pair) {
	for line := range strings.Lines(strings.TrimPrefix(Clean(text), "\uFEFF")) {
		line = strings.TrimSpace(line)
		if i := strings.IndexAny(line, ":="); i > 0 && !strings.HasPrefix(line, "#") && !strings.HasPrefix(line, "//") {
			pairs = append(pairs, Pair{strings.TrimSpace(line[:i]), typed(strings.TrimSpace(line[i+1:]))})
		}
	}
	return pairs
}

// typed leaves as text what a number could not give back, such as 007 or a 20-digit id.
func typed(value string) any {
	if lower := strings.ToLower(value); lower == "true" || lower == "false" {
		return lower == "true"
	}
	whole, fraction, isDecimal := strings.Cut(value, ".")
	n, err := strconv.ParseInt(whole, 10, 64)
	switch {
	case err != nil || strconv.FormatInt(n, 10) != whole && whole != "-0":
	case !isDecimal:
		return n
	case fraction != "" && strings.Trim(fraction, "0123456789") == "":
		decimal, _ := strconv.ParseFloat(value, 64) // it was just checked
		return decimal
	}
	return value
}
