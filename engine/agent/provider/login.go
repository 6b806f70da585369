package provider

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A login is a subscription's credential, which the program must hold itself,
// since it renews it as it goes.
type login struct {
	// how is the command that makes one.
	how string
	// file lies below the home folder, unless folderVariable moves it.
	file, folderVariable string
	// entry is the one member to hand over, where the file holds other credentials too.
	entry string
	// tokenVariable may hold a token that needs no renewing, in place of the file.
	tokenVariable string
	// hosts are the vendor's. What passes to them is not seen.
	hosts []string
	// url, if set, is where its model calls go, which the gateway then carries.
	url string
}

const maxLoginBytes = 1 << 20

func (r *resolver) findLogin(key string, p *Resolved, ownURL bool) {
	g, home := p.Program, r.getenv("HOME")
	named, inHome := strings.CutPrefix(p.Login, "~/")
	if g.login = g.kind.login; g.login == nil {
		g.login = &login{how: p.Program.name(), file: named}
		if !inHome || !filepath.IsLocal(named) {
			r.fault(key+".login", `write it as "~/folder/file.json"`, "the file must lie below the home folder, where the program will look")
			return
		}
	}
	l := g.login
	p.APIKey = ""
	if !ownURL {
		p.BaseURL = l.url
	}
	if l.url == "" {
		g.api = ""
	}
	switch folder := r.variable(l.folderVariable); {
	case inHome:
		g.Login = filepath.Join(home, named)
	case p.Login != "":
		g.Login = p.Login
	case r.variable(l.tokenVariable) != "":
		// It needs no renewing, so the gateway can add it as it does a key.
		g.token = r.getenv(l.tokenVariable)
		r.secrets[l.tokenVariable] = g.token
		return
	case folder != "":
		g.Login = filepath.Join(folder, filepath.Base(l.file))
	default:
		g.Login = filepath.Join(home, l.file)
	}
	content, err := os.ReadFile(g.Login)
	if err == nil {
		content, err = l.share(content)
	}
	if err != nil {
		why := err.Error()
		if errors.Is(err, os.ErrNotExist) {
			why = "there is no " + g.Login
		}
		// A replay goes on without one.
		g.Login, g.login = "", nil
		hint := fmt.Sprintf("log in with `%s`", l.how)
		for _, api := range g.kind.apis {
			hint += ", or set " + hostedTypes[api].keyVariable
		}
		r.fault(key+".api_key", hint, "there is no key, and no login: %s", why)
		return
	}
	maps.Copy(r.secrets, tokensIn(p.Name, content))
}

func (r *resolver) variable(name string) string {
	if name == "" {
		return ""
	}
	return r.getenv(name)
}

func (g *Program) name() string { return strings.Join(g.Argv[:min(1, len(g.Argv))], "") }

type members = map[string]jsontext.Value

// share returns the part of a login file that the program gets.
func (l *login) share(content []byte) ([]byte, error) {
	var all members
	switch err := json.Unmarshal(bytes.TrimPrefix(content, []byte("\uFEFF")), &all); {
	case err != nil || len(all) == 0:
		return nil, errors.New("its file is not a JSON object") // the parser's own words could quote it
	case l.entry != "" && all[l.entry] == nil:
		return nil, fmt.Errorf("its file has no %q", l.entry)
	case l.entry != "":
		all = members{l.entry: all[l.entry]}
	}
	return json.Marshal(all, json.Deterministic(true))
}

// tokensIn returns the secrets in a login, by a name for each.
func tokensIn(provider string, content []byte) map[string]string {
	const shortest = 12
	tokens := map[string]string{}
	for dec := jsontext.NewDecoder(bytes.NewReader(content)); ; {
		token, err := dec.ReadToken()
		if err != nil {
			return tokens
		}
		if _, read := dec.StackIndex(dec.StackDepth()); token.Kind() != '"' || read%2 == 1 || len(token.String()) < shortest {
			continue
		}
		name := strings.ToUpper(dec.StackPointer().LastToken())
		if slices.ContainsFunc([]string{"TOKEN", "KEY", "SECRET", "ACCESS", "REFRESH"}, func(end string) bool { return strings.HasSuffix(name, end) }) && name != "LAST_REFRESH" {
			tokens[strings.TrimPrefix(variableFor(provider), "DOCKET_")+strings.ReplaceAll(strings.ToUpper(string(dec.StackPointer())), "/", "_")] = token.String()
		}
	}
}

// A loan is a login that a running program holds a copy of.
type loan struct {
	*login
	provider, source string
	home             *os.Root
	learn            func(secrets map[string]string) error

	mu   sync.Mutex
	last []byte // the share as both files last had it
}

func lend(p *Resolved, home *os.Root, learn func(map[string]string) error) (*loan, error) {
	l := &loan{login: p.Program.login, provider: p.Name, source: p.Program.Login, home: home, learn: learn}
	content, err := os.ReadFile(l.source)
	if err == nil {
		l.last, err = l.share(content)
	}
	if err != nil {
		return nil, fmt.Errorf("read the login %s: %w", l.source, err)
	}
	return l, errors.Join(learn(tokensIn(p.Name, l.last)), place(home, l.file, l.last))
}

// keep learns a renewed token and saves it in the user's file. Vendors revoke
// the old one, so losing it would log the user out.
func (l *loan) keep() error {
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	renewed := l.held()
	if renewed == nil || bytes.Equal(renewed, l.last) {
		return nil
	}
	tokens, before := tokensIn(l.provider, renewed), l.last
	if err := l.learn(tokens); err != nil {
		return err
	}
	// Logging out, or any change of shape, is not a renewal.
	if !slices.Equal(slices.Sorted(maps.Keys(tokens)), slices.Sorted(maps.Keys(tokensIn(l.provider, before)))) {
		return nil
	}
	l.last = renewed
	if err := l.save(before, renewed); err != nil {
		return fmt.Errorf("save the renewed login in %s: %w", l.source, err)
	}
	return nil
}

// held returns the program's copy, or nil while that is not whole.
func (l *loan) held() []byte {
	file, err := l.home.OpenFile(l.file, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	content, _ := io.ReadAll(io.LimitReader(file, maxLoginBytes))
	share, _ := l.share(content)
	return share
}

// save replaces the members that the user's file already has, unless the user
// has since logged out, or in again.
func (l *loan) save(before, renewed []byte) error {
	content, _ := os.ReadFile(l.source)
	if current, _ := l.share(content); !bytes.Equal(current, before) {
		return nil
	}
	var all, changed members
	if err := errors.Join(json.Unmarshal(bytes.TrimPrefix(content, []byte("\uFEFF")), &all), json.Unmarshal(renewed, &changed)); err != nil {
		return errors.New("it is not a JSON object")
	}
	for name := range all {
		if changed[name] != nil {
			all[name] = changed[name]
		}
	}
	content, err := json.Marshal(all, json.Deterministic(true))
	path, linkErr := filepath.EvalSymlinks(l.source)
	if err = cmp.Or(err, linkErr); err != nil {
		return err
	}
	l.last, _ = l.share(content)
	temp, err := os.CreateTemp(filepath.Dir(path), ".renewed-*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.Write(content)
	if err = errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), path)
}

// place writes a file in a program's home folder.
func place(home *os.Root, name string, content []byte) error {
	return errors.Join(home.MkdirAll(filepath.Dir(name), 0o700), home.WriteFile(name, content, 0o600))
}

// keepLogin saves a renewed token soon enough that a crash is unlikely to lose it.
func (g *program) keepLogin(life context.Context) {
	for g.loan != nil {
		select {
		case <-life.Done():
			return
		case <-time.After(200 * time.Millisecond):
			if err := g.loan.keep(); err != nil {
				g.end(err)
			}
		}
	}
}
