package redact

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// minLineBytes is the shortest line of a longer secret that is a secret alone.
const minLineBytes = 8

// encodings returns the forms in which programs commonly print value.
func encodings(value string) []string {
	forms := []string{value}
	// Programs often drop the newline that a value read from a file ends in.
	if trimmed := strings.TrimSpace(value); len(trimmed) >= MinSecretBytes {
		value = trimmed
	}
	hexed := hex.EncodeToString([]byte(value))
	forms = append(forms, value, hexed, strings.ToUpper(hexed))
	forms = append(forms, base64Forms(value)...)
	forms = append(forms, urlForms(value)...)
	forms = append(forms, jsonForms(value)...)
	for line := range strings.Lines(value) {
		// PEM armour is the same in every key.
		if line = strings.TrimSpace(line); len(line) >= minLineBytes && !strings.HasPrefix(line, "-----") {
			forms = append(append(forms, line), jsonForms(line)...)
		}
	}
	slices.Sort(forms)
	return slices.Compact(forms)
}

func base64Forms(value string) []string {
	var forms []string
	for _, enc := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		for _, whole := range []string{value, value + "\n"} {
			padded := enc.EncodeToString([]byte(whole))
			forms = append(forms, padded, strings.TrimRight(padded, "="))
			// The line lengths of openssl and of base64(1).
			for _, width := range []int{64, 76} {
				for line := range slices.Chunk([]byte(padded), width) {
					if len(line) >= minLineBytes {
						forms = append(forms, string(line))
					}
				}
			}
		}
		// Inside longer data, keep the digits that depend on value alone.
		for offset := range 3 {
			digits := enc.EncodeToString(append(make([]byte, offset), value...))
			forms = append(forms, digits[(offset*8+5)/6:(offset+len(value))*8/6])
		}
	}
	return forms
}

// urlForms covers the escapers of Go, JavaScript, Python, Java and curl, which
// differ in what they leave bare.
func urlForms(value string) []string {
	var forms []string
	for _, bare := range []string{"~", "~/", "~!*'()", "*", "~$&+=:@", "~$&+=,;"} {
		for _, digits := range []string{"0123456789ABCDEF", "0123456789abcdef"} {
			var b []byte
			for _, c := range []byte(value) {
				if classes[c]&base64URL != 0 || c == '.' || strings.IndexByte(bare, c) >= 0 {
					b = append(b, c)
				} else {
					b = append(b, '%', digits[c>>4], digits[c&15])
				}
			}
			forms = append(forms, string(b), strings.ReplaceAll(string(b), "%20", "+"))
		}
	}
	return forms
}

// jsonForms covers plain JSON and the extra escapes of Go (HTML characters),
// Python (all but ASCII) and PHP (slashes too).
func jsonForms(value string) []string {
	ascii := escapeJSON(value, func(r rune) bool { return r >= utf8.RuneSelf })
	return []string{
		escapeJSON(value, func(rune) bool { return false }),
		escapeJSON(value, func(r rune) bool { return strings.ContainsRune("<>&\u2028\u2029", r) }),
		ascii,
		strings.ReplaceAll(ascii, "/", `\/`),
	}
}

// The characters that JSON escapes with one letter, and those letters.
const (
	shortEscaped = "\"\\\b\f\n\r\t"
	shortLetters = `"\bfnrt`
)

func escapeJSON(value string, also func(rune) bool) string {
	var b []byte
	for _, r := range value {
		if i := strings.IndexRune(shortEscaped, r); i >= 0 {
			b = append(b, '\\', shortLetters[i])
		} else if r < ' ' || also(r) {
			for _, unit := range utf16.AppendRune(nil, r) {
				b = fmt.Appendf(b, `\u%04x`, unit)
			}
		} else {
			b = utf8.AppendRune(b, r)
		}
	}
	return string(b)
}

// unescapeJSON decodes each JSON escape in text, which need not be valid JSON.
func unescapeJSON(text []byte) []byte {
	out := make([]byte, 0, len(text))
	for {
		i := bytes.IndexByte(text, '\\')
		if i < 0 || i == len(text)-1 {
			return append(out, text...)
		}
		out, text = append(out, text[:i]...), text[i:]
		if r, ok := unicodeEscape(text); ok {
			text = text[6:]
			if low, ok := unicodeEscape(text); ok && utf16.IsSurrogate(r) {
				r, text = utf16.DecodeRune(r, low), text[6:]
			}
			out = utf8.AppendRune(out, r)
		} else if i := strings.IndexByte(shortLetters, text[1]); i >= 0 {
			out, text = append(out, shortEscaped[i]), text[2:]
		} else {
			out, text = append(out, text[1]), text[2:]
		}
	}
}

func unicodeEscape(text []byte) (rune, bool) {
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return 0, false
	}
	unit, err := strconv.ParseUint(string(text[2:6]), 16, 16)
	return rune(unit), err == nil
}
