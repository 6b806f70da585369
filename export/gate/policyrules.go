package gate

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"example.com/docket/engine/event"
	"example.com/docket/export"
	"example.com/docket/export/report/plain"
	"example.com/docket/policy"
)

// maxClockSkew is how far ahead of the gate's clock a signer's may be.
const maxClockSkew = 5 * time.Minute

// fromPolicy applies each rule that the policy asks for. Each is named as its key.
func (j *judge) fromPolicy() {
	p := &j.Policy.rules
	for _, rule := range []struct {
		asked bool
		apply func()
	}{
		{p.Repositories != nil, j.repository},
		{p.Signers != nil, j.signers},
		{len(p.Checks) > 0, j.checks},
		{p.Approvals != nil, j.approvals},
		{len(p.Protected) > 0, j.protected},
		{p.NoNetwork, j.noNetwork},
		{p.NothingWithheld, j.nothingWithheld},
		{p.MediatedOnly, j.mediatedOnly},
		{p.Providers != nil, func() { j.onlyListed("providers", p.Providers, func(m event.Model) string { return m.Provider }) }},
		{p.Models != nil, func() { j.onlyListed("models", p.Models, func(m event.Model) string { return m.Name }) }},
		{p.MaxAge > 0, j.maxAge},
	} {
		if rule.asked {
			rule.apply()
		}
	}
}

func (j *judge) repository() {
	name := repositoryName(j.s.Opened.Repository.Remote)
	if slices.ContainsFunc(j.Policy.rules.Repositories, func(listed string) bool { return repositoryName(listed) == name }) {
		j.pass("repositories", "the run was on %s", name)
	} else {
		j.deny("repositories", "run the mission in a clone whose origin is a listed repository",
			"the run was on %s, which is not listed", cmp.Or(name, "a repository with no origin"))
	}
}

// signers counts no HMAC, which any verifier could have made.
func (j *judge) signers() {
	want := j.Policy.rules.Signers
	var keys []string
	for _, s := range j.verdict.Signers {
		if s.Role != export.HMAC && (want.Keys == nil || slices.Contains(want.Keys, s.Key)) && !slices.Contains(keys, s.Key) {
			keys = append(keys, s.Key)
		}
	}
	if len(keys) >= want.Threshold {
		j.pass("signers", "%d of %d needed: %s", len(keys), want.Threshold, some(keys))
	} else {
		j.deny("signers", "have a listed key sign or countersign the bundle; one that the policy lists by fingerprint must also be given with --key",
			"%d of the %s needed signed it", len(keys), plain.Count(want.Threshold, "distinct key"))
	}
}

func (j *judge) checks() {
	passed := j.passedChecks()
	for _, want := range j.Policy.rules.Checks {
		if slices.ContainsFunc(passed, func(argv []string) bool { return slices.Equal(argv, want) }) {
			j.pass("checks", "%s passed on the result", policy.Quote(want))
		} else {
			j.deny("checks", "give the mission a check with run = "+policy.Entry(want), "no check that passed is exactly %s", policy.Quote(want))
		}
	}
}

// protected reads its patterns as a mission's exclusions, and ignores case as
// some disks do.
func (j *judge) protected() {
	guard := policy.Policy{Write: []string{"**"}}
	for _, pattern := range j.Policy.rules.Protected {
		guard.Write = append(guard.Write, "!"+pattern, "!"+strings.ToLower(pattern))
	}
	var touched []string
	for _, path := range j.Commit.Changed {
		if guard.AllowWrite(path) != nil || guard.AllowWrite(strings.ToLower(path)) != nil {
			touched = append(touched, path)
		}
	}
	if len(touched) == 0 {
		j.pass("protected", "none among the commit's %s", plain.Count(len(j.Commit.Changed), "changed path"))
	} else {
		j.deny("protected", "leave those paths out of the change", "the commit changes %s", some(touched))
	}
}

func (j *judge) noNetwork() {
	switch {
	case j.s.Exposure.Network:
		j.deny("no_network", "run the mission afresh in a sandbox, with no network key in it",
			"a command of this run, or of one that it builds on, could use the network")
	case j.porous != "":
		j.deny("no_network", "run the mission where `docket doctor` finds a stronger sandbox", "the sandbox %s cannot rule out the network", j.porous)
	default:
		j.pass("no_network", "no command could use the network")
	}
}

func (j *judge) nothingWithheld() {
	if j.withheld == 0 {
		j.pass("nothing_withheld", "the bundle holds every transcript")
	} else {
		j.deny("nothing_withheld", "use `docket apply "+j.s.Run+" --evidence full`, or export without --withhold",
			"the bundle withholds %s", plain.Count(j.withheld, "transcript"))
	}
}

func (j *judge) mediatedOnly() {
	const rule, hint = "mediated_only", "let the mission's own steps make the whole change"
	switch {
	case len(j.observed) > 0:
		j.deny(rule, hint, "Docket only observed what was done in %s", some(j.observed))
	case j.s.Exposure.Edited:
		j.deny(rule, hint, "part of the change is the own work of %s", cmp.Or(some(j.editors), "a person, in a run that this one builds on"))
	case j.Commit.ID == j.s.Opened.Base && j.Commit.Tree != j.Commit.ParentTree:
		j.deny(rule, hint, "the run only checked this commit, and did not make it")
	default:
		j.pass(rule, "Docket carried out every action")
	}
}

func (j *judge) onlyListed(rule string, allowed []string, name func(event.Model) string) {
	var used, unlisted []string
	for _, m := range j.s.Models {
		if n := name(m); !slices.Contains(used, n) {
			if used = append(used, n); !slices.Contains(allowed, n) {
				unlisted = append(unlisted, n)
			}
		}
	}
	if len(unlisted) == 0 {
		j.pass(rule, "the evidence records %s", cmp.Or(some(used), "none"))
	} else {
		j.deny(rule, "run the mission with those that the policy lists", "not listed: %s", some(unlisted))
	}
}

func (j *judge) maxAge() {
	limit, age := j.Policy.rules.MaxAge, j.Now.Sub(j.s.UpdatedAt)
	ended := j.s.UpdatedAt.UTC().Format(time.RFC3339)
	switch {
	case age < -maxClockSkew:
		j.deny("max_age", "set the clocks of both machines right, and run the mission again", "the run ended at %s, which is in the future", ended)
	case age > limit:
		j.deny("max_age", "`docket fork "+j.s.Run+"` runs the checks again", "the run ended at %s, more than %s ago", ended, span(limit))
	default:
		j.pass("max_age", "the run ended at %s, within %s", ended, span(limit))
	}
}

func span(d time.Duration) string {
	const day = 24 * time.Hour
	if d%day == 0 {
		return plain.Count(int64(d/day), "day")
	}
	return d.String()
}
