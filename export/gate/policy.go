package gate

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/docket/ledger/chain"
	"example.com/docket/missions/document"
	"example.com/docket/policy"
	"golang.org/x/crypto/ssh"
)

// A Policy adds rules to the gate's own. The zero Policy adds none.
type Policy struct {
	// File and SHA256 name the policy in a verdict.
	File   string     `json:"file"`
	SHA256 chain.Hash `json:"sha256"`

	rules policyFile
	// people gives the person to whom a fingerprint belongs, and names likewise
	// for a name or alias in lower case.
	people, names map[string]string
	trusted       []ed25519.PublicKey
}

// Once it is checked, each key in a policyFile is a fingerprint.
type policyFile struct {
	Version              int               `key:"version,required" hint:"start the file with version = 1"`
	Repositories         []string          `key:"repositories" alias:"repository repo"`
	Checks               []document.Argv   `key:"checks" alias:"required_checks"`
	Protected            []string          `key:"protected" alias:"protected_paths paths deny"`
	NoNetwork            bool              `key:"no_network" alias:"network"`
	NothingWithheld      bool              `key:"nothing_withheld" alias:"withheld"`
	MediatedOnly         bool              `key:"mediated_only" alias:"mediated"`
	Providers            []string          `key:"providers"`
	Models               []string          `key:"models"`
	AcceptFixture        bool              `key:"accept_fixture" alias:"fixture allow_fixture"`
	MaxAge               time.Duration     `key:"max_age"`
	AcceptUnconfinedFrom []string          `key:"accept_unconfined_from" alias:"accept_unconfined allow_unconfined unconfined"`
	Signers              *signersTable     `key:"signers"`
	Approvals            *approvalsTable   `key:"approvals" alias:"approvers"`
	People               map[string]person `key:"people"`
}

type signersTable struct {
	Keys      []string `key:"keys"`
	Threshold int      `key:"threshold" alias:"count"`
}

type approvalsTable struct {
	From            []string `key:"from" alias:"approvers people"`
	Threshold       int      `key:"threshold" alias:"count"`
	AcceptUnsigned  bool     `key:"accept_unsigned" alias:"signed"`
	AcceptInitiator bool     `key:"accept_initiator"`
	AcceptPlan      bool     `key:"accept_plan"`
}

type person struct {
	Keys    []string `key:"keys"`
	Aliases []string `key:"aliases"`
}

// ParsePolicy reads a policy file. Its faults come back together in a [*document.Error].
func ParsePolicy(name string, data []byte) (*Policy, error) {
	doc, err := document.Parse(name, data)
	if err != nil {
		return nil, err
	}
	p := &Policy{File: name, SHA256: chain.Sum(data), people: map[string]string{}, names: map[string]string{}}
	doc.Decode(&p.rules)
	if doc.Has(document.Key{"version"}) && p.rules.Version != 1 {
		doc.Fault(document.Key{"version"}, "version must be 1", "write version = 1, or use a newer Docket")
	}
	p.checkLists(doc)
	p.checkPeople(doc)
	p.checkSigners(doc)
	p.checkApprovals(doc)
	if err := doc.Err(); err != nil {
		return nil, err
	}
	return p, nil
}

// TrustedKeys returns the signers that the policy gives in full, and so trusts.
func (p *Policy) TrustedKeys() []ed25519.PublicKey { return p.trusted }

// NeedsChanges reports whether a rule reads [Commit.Changed].
func (p *Policy) NeedsChanges() bool { return len(p.rules.Protected) > 0 }

func (p *Policy) checkLists(doc *document.Document) {
	for i, argv := range p.rules.Checks {
		if len(argv) == 0 {
			doc.Fault(document.Key{"checks", i}, "a check is empty", `write its command, such as ["go", "test", "./..."]`)
		}
	}
	for i, pattern := range p.rules.Protected {
		if strings.HasPrefix(pattern, "!") {
			doc.Fault(document.Key{"protected", i}, "protected takes no exclusion: "+document.Show(pattern), "list only the paths that may not change")
		} else if err := policy.CheckWritePattern("!" + pattern); err != nil {
			doc.Fault(document.Key{"protected", i}, fmt.Sprintf("%s %v", document.Show(pattern), err), `write a path or a pattern, such as ".github/**"`)
		}
	}
	for i, remote := range p.rules.Repositories {
		if repositoryName(remote) == "" {
			doc.Fault(document.Key{"repositories", i}, "a repository is empty", `write its address, such as "github.com/acme/parser"`)
		}
	}
	fingerprints(doc, document.Key{"accept_unconfined_from"}, p.rules.AcceptUnconfinedFrom)
}

func (p *Policy) checkPeople(doc *document.Document) {
	for _, name := range slices.Sorted(maps.Keys(p.rules.People)) {
		at, who := document.Key{"people", name}, p.rules.People[name]
		claim := func(owners map[string]string, what string) {
			if other, taken := owners[what]; taken && other != name {
				doc.Fault(at, fmt.Sprintf("%s belongs to both %s and %s", document.Show(what), document.Show(other), document.Show(name)), "give it to one person")
			}
			owners[what] = name
		}
		if name == "" {
			doc.Fault(at, "a person has no name", "write [people.NAME]")
		}
		fingerprints(doc, at.With("keys"), who.Keys)
		for _, key := range who.Keys {
			claim(p.people, key)
		}
		for _, alias := range append([]string{name}, who.Aliases...) {
			claim(p.names, strings.ToLower(alias))
		}
	}
}

func (p *Policy) checkSigners(doc *document.Document) {
	s, at := p.rules.Signers, document.Key{"signers"}
	if s == nil {
		return
	}
	p.trusted = fingerprints(doc, at.With("keys"), s.Keys)
	s.Keys = slices.Compact(slices.Sorted(slices.Values(s.Keys)))
	available := len(s.Keys)
	if !doc.Has(at.With("keys")) {
		available = max(s.Threshold, 1)
	}
	checkThreshold(doc, at, &s.Threshold, available, "distinct keys")
}

func (p *Policy) checkApprovals(doc *document.Document) {
	a, at := p.rules.Approvals, document.Key{"approvals"}
	if a == nil {
		return
	}
	if a.From == nil {
		a.From = slices.Collect(maps.Keys(p.rules.People))
	}
	able := map[string]bool{}
	for i, name := range a.From {
		if who, known := p.rules.People[name]; !known {
			doc.Fault(at.With("from", i), document.Show(name)+" is not among the people", "add a table [people.NAME] with that person's keys")
		} else if len(who.Keys) > 0 || a.AcceptUnsigned {
			able[name] = true
		}
	}
	if doc.Err() == nil {
		checkThreshold(doc, at, &a.Threshold, len(able), "people who can approve (each needs [people.NAME], with keys unless accept_unsigned)")
	}
}

func checkThreshold(doc *document.Document, table document.Key, threshold *int, available int, what string) {
	at := table.With("threshold")
	if !doc.Has(at) {
		*threshold = 1
	}
	if *threshold < 1 {
		doc.Fault(at, at.String()+" must be at least 1", "to require none, leave out ["+table.String()+"]")
	} else if *threshold > available {
		doc.Fault(at, fmt.Sprintf("%s is %d, but the policy lists %d %s", at, *threshold, available, what), "list more, or lower the threshold")
	}
}

// fingerprints replaces each key by its fingerprint, and returns the Ed25519 keys
// that were given in full.
func fingerprints(doc *document.Document, at document.Key, keys []string) (full []ed25519.PublicKey) {
	for i, text := range keys {
		keys[i] = strings.TrimSpace(text)
		if digest, ok := strings.CutPrefix(keys[i], "SHA256:"); ok {
			if sum, err := base64.RawStdEncoding.Strict().DecodeString(digest); err == nil && len(sum) == len(chain.Hash{}) {
				continue
			}
		}
		key := parsePublicKey(keys[i])
		if key == nil {
			// The text is not shown, since it may be a private key.
			doc.Fault(at.With(i), fmt.Sprintf("entry %d of %s is not one public key or fingerprint", i+1, at),
				`paste the key itself, not its file's name: "SHA256:…", "ssh-ed25519 AAAA…" or what `+"`docket keys public` prints")
			continue
		}
		keys[i] = ssh.FingerprintSHA256(key)
		if wrapped, ok := key.(ssh.CryptoPublicKey); ok {
			if ed, ok := wrapped.CryptoPublicKey().(ed25519.PublicKey); ok {
				full = append(full, ed)
			}
		}
	}
	return full
}

func parsePublicKey(text string) ssh.PublicKey {
	var unindented strings.Builder
	for line := range strings.Lines(text) {
		unindented.WriteString(strings.TrimLeft(line, " \t"))
	}
	var key ssh.PublicKey
	block, rest := pem.Decode([]byte(unindented.String()))
	if block == nil {
		key, _, _, rest, _ = ssh.ParseAuthorizedKey(rest)
	} else if public, err := x509.ParsePKIXPublicKey(block.Bytes); err == nil {
		key, _ = ssh.NewPublicKey(public)
	}
	if len(rest) > 0 {
		return nil
	}
	return key
}

// repositoryName gives one name to the HTTPS and SSH addresses of a repository.
func repositoryName(remote string) string {
	_, name, hasScheme := strings.Cut(remote, "://")
	if !hasScheme {
		name = strings.Replace(remote, ":", "/", 1)
	}
	if user, rest, found := strings.Cut(name, "@"); found && !strings.Contains(user, "/") {
		name = rest
	}
	return strings.ToLower(strings.TrimSuffix(strings.TrimRight(name, "/"), ".git"))
}
