package redact

import (
	"bytes"
	"slices"
	"strings"
)

// The most that one token, and one private key, can span.
const (
	maxTokenBytes = 16 << 10
	maxKeyBytes   = 64 << 10
)

// A class is a set of bytes.
type class uint16

const (
	lower class = 1 << iota
	upper
	digit
	underscore
	dash
	dot
	space
	base64Signs
	urlSigns

	alnum     = lower | upper | digit
	base64URL = alnum | underscore | dash
	base64Std = alnum | base64Signs
)

var classes = func() (table [256]class) {
	for i, members := range []string{
		"abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ", "0123456789", "_", "-", ".", " ", "+/=", "~%!$&*+,;=()^",
	} {
		for _, c := range []byte(members) {
			table[c] |= 1 << i
		}
	}
	return table
}()

// A shape recognises a secret from what follows its prefix. To keep redaction
// idempotent, text that a shape rejects must stay rejected when it is cut short.
type shape struct {
	kind shapeKind
	// A token is at least min bytes of class body, one of them of class needs.
	body, needs class
	min         int
	// midWord is for prefixes that no word or encoded data holds by chance.
	midWord bool
}

type shapeKind uint8

const (
	declared shapeKind = iota
	token
	webToken
	privateKey
	authorization
	urlPassword
)

type knownShape struct {
	name     string
	prefixes []string
	shape    shape
}

func knownShapes() []knownShape {
	list := strings.Fields
	return []knownShape{
		{"github-token", list("ghp_ gho_ ghu_ ghs_ ghr_"), shape{kind: token, body: alnum, min: 30, midWord: true}},
		{"github-token", list("github_pat_"), shape{kind: token, body: alnum | underscore, needs: upper | digit, min: 30, midWord: true}},
		{"gitlab-token", list("glpat- gldt- glrt- glptt- glcbt-"), shape{kind: token, body: base64URL | dot, needs: upper | digit, min: 20, midWord: true}},
		{"anthropic-key", list("sk-ant-"), shape{kind: token, body: base64URL, needs: upper | digit, min: 20}},
		{"openai-key", list("sk-proj- sk-svcacct- sk-admin- sk-or-v1-"), shape{kind: token, body: base64URL, needs: upper | digit, min: 20}},
		{"openai-key", list("sk-"), shape{kind: token, body: alnum, needs: upper | digit, min: 20}},
		{"aws-key-id", list("AKIA"), shape{kind: token, body: upper | digit, min: 16}},
		{"aws-key-id", list("ASIA"), shape{kind: token, body: upper | digit, needs: digit, min: 16}},
		{"google-key", list("AIza"), shape{kind: token, body: base64URL, min: 35}},
		{"google-key", list("ya29. GOCSPX-"), shape{kind: token, body: base64URL | dot, needs: upper | digit, min: 24}},
		{"slack-token", list("xoxb- xoxp- xoxa- xoxr- xoxs- xoxe- xapp-1-"), shape{kind: token, body: alnum | dash, needs: digit, min: 16}},
		{"stripe-key", list("sk_live_ rk_live_ sk_test_ rk_test_ whsec_"), shape{kind: token, body: alnum, needs: upper | digit, min: 16}},
		{"npm-token", list("npm_"), shape{kind: token, body: alnum, min: 36}},
		{"jwt", list("eyJ"), shape{kind: webToken}},
		{"private-key", []string{"-----BEGIN "}, shape{kind: privateKey}},
		{"authorization", []string{"Bearer ", "bearer ", "BEARER ", "Basic ", "basic "}, shape{kind: authorization}},
		{"url-password", list("://"), shape{kind: urlPassword}},
	}
}

// match returns the part of in to replace. The prefix ends at i.
func (s shape) match(in *input, before []byte, i int) (start, end int) {
	switch s.kind {
	case webToken:
		return 0, matchWebToken(in, before, i)
	case privateKey:
		return 0, matchPrivateKey(in, i)
	case authorization:
		return i, matchAuthorization(in, before, i)
	case urlPassword:
		return matchURLPassword(in, before, i)
	}
	if !s.midWord && !startsWord(before) {
		return 0, 0
	}
	// Judging by the start alone keeps a long run of near misses cheap.
	const judgedBytes = 64
	end = in.run(i, s.body, judgedBytes)
	if end-i < s.min || s.needs != 0 && !random(in.text[i:end], s.needs) {
		return 0, 0
	}
	return 0, in.run(end, s.body, maxTokenBytes-judgedBytes)
}

// startsWord also sees a boundary after \n, %3D and a terminal colour code.
func startsWord(before []byte) bool {
	n := len(before)
	return n == 0 || classes[before[n-1]]&alnum == 0 ||
		n >= 2 && before[n-2] == '\\' && bytes.IndexByte([]byte("nrt"), before[n-1]) >= 0 ||
		n >= 3 && before[n-3] == '%' ||
		before[n-1] == 'm' && bytes.HasSuffix(bytes.TrimRight(before[:n-1], "0123456789;"), []byte("\x1b["))
}

func classesOf(text []byte) (all class) {
	for _, c := range text {
		all |= classes[c]
	}
	return all
}

// random tells a token from hyphenated words: it has a byte of class needs, or
// more letters in a row than a word has.
func random(text []byte, needs class) bool {
	const longestWord = 19
	letters := 0
	for _, c := range text {
		if letters++; classes[c]&lower == 0 {
			letters = 0
		}
		if classes[c]&needs != 0 || letters > longestWord {
			return true
		}
	}
	return false
}

func matchWebToken(in *input, before []byte, i int) int {
	const minPart, maxHeader = 8, 512
	if !startsWord(before) {
		return 0
	}
	for _, limit := range []int{maxHeader, maxTokenBytes} {
		end := in.run(i, base64URL, limit)
		if end-i < minPart || !in.has(end, []byte(".")) {
			return 0
		}
		i = end + 1
	}
	return in.run(i, base64URL, maxTokenBytes)
}

// matchPrivateKey takes a PEM header and the lines of base64 after it, whatever
// quotes or log prefixes stand between them. A header alone is not a key.
func matchPrivateKey(in *input, i int) (end int) {
	const maxLabel, maxGap, minFirstLine, minLine = 40, 200, 40, 12
	label := in.text[i:in.run(i, upper|digit|space, maxLabel)]
	i += len(label)
	if !bytes.Contains(label, []byte("PRIVATE KEY")) || !in.has(i, []byte("-----")) {
		return 0
	}
	i += len("-----")
	body := i
	for last := i; i-last < maxGap && i < maxKeyBytes && !in.has(i, []byte(markerPrefix)); {
		if in.has(i, []byte("-----END ")) {
			if end == 0 {
				return 0
			}
			return in.run(in.run(i+len("-----END "), upper|digit|space, maxLabel), dash, len("-----"))
		}
		if i == len(in.text) {
			break
		}
		stop := in.run(i, base64Std, maxKeyBytes)
		line := in.text[i:stop]
		if len(line) >= minLine && classesOf(line)&upper != 0 && (end > 0 || len(line) >= minFirstLine || isLineBreak(in.text[body:i])) {
			end, last = stop, stop
		}
		i = max(stop, i+1)
	}
	return end
}

func isLineBreak(text []byte) bool {
	return bytes.ContainsAny(text, "\n\\") && len(bytes.Trim(text, "\r\n\t \\r")) == 0
}

func matchAuthorization(in *input, before []byte, i int) int {
	const header, minBytes = "authorization", 12
	before = bytes.TrimRight(before, " \t:=,>[\"'`\\")
	if len(before) < len(header) || !bytes.EqualFold(before[len(before)-len(header):], []byte(header)) {
		return 0
	}
	end := in.run(i, base64URL|base64Std|dot, maxTokenBytes)
	value := in.text[i:end]
	// Names such as YOUR_TOKEN and my-api-token stand in for a credential.
	if len(value) < minBytes || !random(value, digit) && classesOf(value[1:])&(lower|upper) != lower|upper {
		return 0
	}
	return end
}

func matchURLPassword(in *input, before []byte, i int) (start, end int) {
	const userinfo, maxPart = base64URL | dot | urlSigns, 256
	// docker://name:tag@digest names an image.
	if bytes.HasSuffix(before, []byte("docker")) {
		return 0, 0
	}
	colon := in.run(i, userinfo, maxPart)
	if !in.has(colon, []byte(":")) {
		return 0, 0
	}
	start = colon + 1
	// A password may hold a bare ":" or "@"; the host follows the last "@".
	for at := start; at-start < maxPart; at++ {
		at = in.run(at, userinfo, maxPart)
		if in.has(at, []byte("@")) {
			if end == 0 && isPlaceholder(in.text[i:colon], in.text[start:at]) {
				return 0, 0
			}
			end = at
		} else if !in.has(at, []byte(":")) {
			break
		}
	}
	return start, end
}

// isPlaceholder knows what code and manuals put where a password would stand.
func isPlaceholder(user, password []byte) bool {
	if len(bytes.Trim(password, "*xX.")) == 0 || bytes.Equal(user, password) {
		return true
	}
	variable := password[0] == '$' && classesOf(password[1:])&dash == 0 && !bytes.ContainsAny(password[1:], "!&*+$")
	verb := password[0] == '%' && (len(password) == 2 || password[1] == '(' || password[len(password)-1] == '%')
	return variable || verb || classesOf(password)&^(upper|underscore) == 0 ||
		slices.Contains([]string{"password", "passwd", "pass", "pwd", "token", "x-oauth-basic"}, string(password))
}
