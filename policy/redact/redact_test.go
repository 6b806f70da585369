package redact

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"errors"
	"flag"
	"io"
	"maps"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "3000")
	os.Exit(m.Run())
}

const awkward = `p@ss "wörd"/<&>\+?~~😀`

func mustNew(t interface{ Fatal(...any) }, secrets map[string]string) *Redactor {
	r, err := New(secrets)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// filler makes token bodies, so that this file holds nothing a scanner would flag.
func filler(n int) string { return strings.Repeat("aB3dE5gH7", n)[:n] }

func privateKeyPEM() string {
	der, _ := x509.MarshalPKCS8PrivateKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	return strings.TrimSpace(string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})))
}

func tokens() [][2]string {
	return [][2]string{
		{"github-token", "ghp_" + filler(36)},
		{"github-token", "github_pat_" + filler(22) + "_" + filler(59)},
		{"gitlab-token", "glpat-" + filler(20)},
		{"openai-key", "sk-" + filler(48)},
		{"openai-key", "sk-proj-" + filler(40) + "_-" + filler(40)},
		{"anthropic-key", "sk-ant-api03-" + filler(93)},
		{"aws-key-id", "AKIA" + strings.ToUpper(filler(16))},
		{"google-key", "AIza" + filler(35)},
		{"slack-token", "xoxb-" + "1234567890-" + filler(24)},
		{"stripe-key", "sk_live_" + filler(24)},
		{"npm-token", "npm_" + filler(36)},
		{"jwt", "eyJ" + filler(17) + ".eyJ" + filler(40) + "." + filler(43)},
		{"private-key", privateKeyPEM()},
		{"private-key", strings.ReplaceAll(privateKeyPEM(), "\n", `\n`)},
		{"private-key", strings.ReplaceAll(privateKeyPEM(), "\n", "\r\n12:00 [info] ")},
		{"private-key", privateKeyPEM()[:60]},
	}
}

func TestShapes(t *testing.T) {
	r := mustNew(t, nil)
	for _, c := range tokens() {
		for _, around := range []string{"|", "KEY=| next", `"a\n|"`, "\x1b[1;32m|\x1b[0m", "key%3D|&"} {
			if got, want := r.String(strings.Replace(around, "|", c[1], 1)), strings.Replace(around, "|", "[REDACTED:"+c[0]+"]", 1); got != want {
				t.Errorf("%q: got %q, want %q", c[1], got, want)
			}
		}
	}
	for text, want := range map[string]string{
		"Authorization: Bearer " + filler(20) + "\n":     "Authorization: Bearer [REDACTED:authorization]\n",
		`{"authorization":"Basic ` + filler(22) + `=="}`: `{"authorization":"Basic [REDACTED:authorization]"}`,
		"https://ann:" + "hunter2@example.com/a@b":       "https://ann:[REDACTED:url-password]@example.com/a@b",
		"redis://:" + "p@ss:w0rd@cache:6379":             "redis://:[REDACTED:url-password]@cache:6379",
	} {
		if got := r.String(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func innocent() []string {
	return []string{
		"task-runner-" + filler(40), "disk-" + filler(30), "sk-learn-pipeline-with-cross-validation", "sk-admin-dashboard-component-styles",
		"https://user:${TOKEN}@host", "https://user:$TOKEN@host", "https://%s:%s@host", "postgres://user:password@db", "https://a:***@b",
		"postgres://postgres:postgres@db", "https://host:8080/a@b", "ssh://git@host:22/a", `["http://a:80","b@c"]`, "docker://alpine:3.18@sha256:00",
		"Authorization: Bearer $TOKEN", "Authorization: Bearer YOUR_API_TOKEN_HERE", "Authorization: Bearer authentication", "a Bearer " + filler(20),
		"npm_config_registry npm_package_devDependencies_typescript_eslint_parser", "ASIAPACIFICREGIONNAMES", "eyJ" + filler(60),
		`const header = "-----BEGIN PRIVATE KEY-----"`, strings.ReplaceAll(privateKeyPEM(), "PRIVATE", "PUBLIC"),
		"-----BEGIN PRIVATE KEY-----\n...\n-----END PRIVATE KEY-----", strings.Repeat("0123456789abcdef", 4), "[REDACTED:jwt]",
	}
}

func TestOrdinaryTextIsLeftAlone(t *testing.T) {
	r := mustNew(t, nil)
	for _, text := range innocent() {
		line, _ := json.Marshal(text)
		if got := r.String(text); got != text || r.Contains(line) {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestEncodings(t *testing.T) {
	r := mustNew(t, map[string]string{"S": awkward})
	quoted, _ := json.Marshal(awkward)
	for _, form := range []string{
		awkward, url.QueryEscape(awkward), url.PathEscape(awkward), url.UserPassword("", awkward).String()[1:],
		hex.EncodeToString([]byte(awkward)), string(quoted[1 : len(quoted)-1]), `p@ss \"w\u00f6rd\"\/<&>\\+?~~\ud83d\ude00`,
		base64.StdEncoding.EncodeToString([]byte(awkward + "\n")), base64.RawURLEncoding.EncodeToString([]byte(awkward)),
	} {
		if got := r.String("(" + form + ")"); got != "([REDACTED:S])" {
			t.Errorf("%s became %s", form, got)
		}
	}
	for _, before := range []string{"abc", "abcd", "abcde"} {
		got := r.String(base64.StdEncoding.EncodeToString([]byte(before + awkward + "xyz")))
		if !strings.Contains(got, "[REDACTED:S]") || len(got) > len("[REDACTED:S]")+14 {
			t.Errorf("after %q: %s", before, got)
		}
	}
	twice, _ := json.Marshal(string(quoted))
	for _, line := range []string{string(twice), `"\u0070@ss \u0022w\u00F6rd\"/<&>\\+?~~\uD83D\uDE00"`} {
		if !r.Contains([]byte(line)) {
			t.Errorf("no secret seen in %s", line)
		}
	}
}

func TestDeclaredSecrets(t *testing.T) {
	github := "ghp_" + filler(36)
	r := mustNew(t, map[string]string{"A": "abcdefgh", "B": "efghijkl", "C": "zzzzzz", "GH": github, "LINES": "{\n  first line\n  second line\n}\n", "PASSWORD": "PASSWORD", "UNSET": ""})
	for text, want := range map[string]string{
		"-abcdefghijkl-":                    "-[REDACTED:A][REDACTED:B]-",
		"abcdefghabcdefgh":                  "[REDACTED:A][REDACTED:A]",
		"zzzzzzzzzzzzzzzzzzz":               "[REDACTED:C]",
		github:                              "[REDACTED:GH]",
		"{\n  first line\n  second line\n}": "[REDACTED:LINES]",
		"{ 2: second line\r\n}":             "{ 2: [REDACTED:LINES]\r\n}",
		"PASSWORD [REDACTED:PASSWORD]":      "[REDACTED:PASSWORD] [REDACTED:PASSWORD]",
	} {
		if got := r.String(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestUnsafeValuesAreRefused(t *testing.T) {
	for _, value := range []string{"12345", "a[REDACTED:B]", strings.Repeat("a", MaxSecretBytes+1)} {
		_, err := New(map[string]string{"PIN": value})
		if e, ok := errors.AsType[*SecretError](err); !ok || !strings.Contains(e.Hint(), "PIN") || strings.Contains(e.Error(), value) {
			t.Errorf("%.20q: %v", value, err)
		}
	}
}

func TestFindAndCountSecrets(t *testing.T) {
	r := mustNew(t, map[string]string{"A": "abcdefgh", "B": "12345678"})
	shaped := "ghp_" + filler(36) + strings.Repeat(".", 100_000)
	text := shaped + "12345678 abcdefgh 12345678"
	if name, err := r.FindSecret(strings.NewReader(shaped)); name != "" || err != nil {
		t.Errorf("found %q, %v", name, err)
	}
	if name, err := r.FindSecret(iotest.OneByteReader(strings.NewReader(text))); name != "B" || err != nil {
		t.Errorf("found %q, %v", name, err)
	}
	if counts, err := r.CountSecrets(iotest.DataErrReader(strings.NewReader(text))); !maps.Equal(counts, map[string]int{"A": 1, "B": 2}) || err != nil {
		t.Errorf("counted %v, %v", counts, err)
	}
	if _, err := r.FindSecret(iotest.ErrReader(io.ErrUnexpectedEOF)); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("read error became %v", err)
	}
}

func TestWriterHoldsLittleBack(t *testing.T) {
	r := mustNew(t, map[string]string{"A": "abcdefgh"})
	var out bytes.Buffer
	w := r.Writer(&out)
	if _, _ = io.WriteString(w, "ok\nabcd"); out.String() != "ok\n" {
		t.Errorf("passed on %q", out.String())
	}
	var wg sync.WaitGroup
	for _, unit := range []string{"a", "ghp_", "eyJ-", "://a:", privateKeyPEM()[:60] + "\n"} {
		wg.Go(func() {
			w := r.Writer(io.Discard).(*writer)
			_, _ = io.WriteString(w, unit+strings.Repeat(unit, 1<<20/len(unit)))
			if cap(w.buf) > 4*maxKeyBytes {
				t.Errorf("%q: holds %d bytes", unit, cap(w.buf))
			}
		})
	}
	wg.Wait()
}

func TestWriterReportsErrors(t *testing.T) {
	reader, broken := io.Pipe()
	reader.Close()
	w := mustNew(t, nil).Writer(broken)
	if _, err := io.WriteString(w, "text\n"); !errors.Is(err, io.ErrClosedPipe) || !errors.Is(w.Close(), io.ErrClosedPipe) {
		t.Errorf("write: %v", err)
	}
}

// checkRedaction holds every promise that does not depend on the text.
func checkRedaction(t interface{ Fatalf(string, ...any) }, r *Redactor, text string, chunk func() int) string {
	want := r.String(text)
	if again := r.String(want); again != want {
		t.Fatalf("%q became %q and then %q", text, want, again)
	}
	if want != text && !r.Contains([]byte(text)) {
		t.Fatalf("Contains missed %q", text)
	}
	var got bytes.Buffer
	w := r.Writer(&got)
	for rest := text; rest != ""; {
		n := min(len(rest), chunk())
		_, _ = io.WriteString(w, rest[:n])
		rest = rest[n:]
	}
	if err := w.Close(); err != nil || got.String() != want {
		t.Fatalf("streamed %q, want %q (%v)", got.String(), want, err)
	}
	return want
}

func TestAnyChunkingGivesTheSameText(t *testing.T) {
	secrets := map[string]string{"A": "abcabcab", "B": "cab123", "C": awkward, "D": filler(12), "E": "-----END", "F": "ann:pw@"}
	r := mustNew(t, secrets)
	pieces := append(innocent(), "abc", "ab", "123", " ", "\n", "@", ":", "://", "ann", "pw", "[REDACTED:", "A]", "Authorization: Bearer ", "docker", "sk-", "eyJ", ".", `\n`)
	for _, c := range tokens() {
		pieces = append(pieces, c[1], c[1][:len(c[1])/2])
	}
	pieces = append(pieces, secrets["A"], secrets["B"], secrets["C"], secrets["D"])
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 12).Draw(t, "pieces"), "")
		got := checkRedaction(t, r, text, func() int { return rapid.IntRange(1, 40).Draw(t, "chunk") })
		for name, value := range secrets {
			if strings.Contains(got, value) {
				t.Fatalf("%s is still in %q", name, got)
			}
		}
	})
}

func FuzzRedact(f *testing.F) {
	for _, c := range tokens() {
		f.Add("x"+c[1]+" "+c[1], c[1][5:15], uint8(1))
	}
	for _, text := range innocent() {
		f.Add(text+"abcde["+text, "abcde[", uint8(7))
	}
	f.Fuzz(func(t *testing.T, text, secret string, chunk uint8) {
		if r, err := New(map[string]string{"S": secret}); err == nil {
			checkRedaction(t, r, text, func() int { return int(chunk) + 1 })
		}
	})
}

func BenchmarkWriter(b *testing.B) {
	r := mustNew(b, map[string]string{"A": awkward, "B": filler(40)})
	text, err := os.ReadFile("scan.go")
	if err != nil {
		b.Fatal(err)
	}
	text = bytes.Repeat(text, 8)
	w := r.Writer(io.Discard)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		_, _ = w.Write(text)
	}
}

func BenchmarkContains(b *testing.B) {
	r := mustNew(b, map[string]string{"A": awkward, "B": filler(40)})
	digest := strings.Repeat("9f86d081884c7d65", 4)
	line := []byte(`{"seq":12,"prev":"` + digest + `","run":"7f3a9c1d","time":"2027-01-02T13:00:00.123Z","type":"attempt.finished","actor":"runner","data":{"step":"format","exit":0,"stdout":"` + digest + `"}}`)
	b.SetBytes(int64(len(line)))
	for b.Loop() {
		r.Contains(line)
	}
}

func BenchmarkNew(b *testing.B) {
	for b.Loop() {
		mustNew(b, nil)
	}
}
