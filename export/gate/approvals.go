package gate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"example.com/docket/export/report"
)

// An Approver is someone who said yes in the run.
type Approver struct {
	// Name is the person that the policy gives for the key or the user's name, if
	// Known. Otherwise it is only the name of the user who recorded the answer.
	Name  string `json:"name"`
	Known bool   `json:"known"`
	// Key is the fingerprint that signed, or "" for a local user's word.
	Key string       `json:"key,omitempty"`
	Of  report.Scope `json:"of"`
}

func (a Approver) String() string {
	proof := "unsigned"
	switch {
	case a.Key != "" && a.Known:
		proof = "signed"
	case a.Key != "":
		proof = "signed by the unlisted key " + a.Key
	}
	return fmt.Sprintf("%s (%s, %s)", a.Name, a.Of, proof)
}

func (j *judge) approvers() (all []Approver) {
	for _, a := range j.s.Approvals {
		// A signature speaks for its key's owner, whoever handed it in.
		person := j.Policy.people[a.Key]
		if a.Key == "" {
			person = j.Policy.names[strings.ToLower(a.By)]
		}
		approver := Approver{Name: cmp.Or(person, a.By), Known: person != "", Key: a.Key, Of: report.ScopeOf(j.s, a)}
		if !slices.Contains(all, approver) {
			all = append(all, approver)
		}
	}
	return all
}

// isAuthor reports whether a person started the run or one that it builds on, edited
// its change, or owns the key that exported it. The last holds whatever name they ran under.
func (j *judge) isAuthor(person string) bool {
	is := func(name string) bool { return j.Policy.names[strings.ToLower(name)] == person }
	return slices.ContainsFunc(j.s.Authors, is) || j.Policy.people[j.exporter()] == person
}

// objection says why an approval does not count, or returns "".
func (j *judge) objection(a Approver) string {
	want := j.Policy.rules.Approvals
	switch {
	case a.Of == report.OfEarlierTree:
		return "the tree changed afterwards"
	case a.Of == report.OfPlan && !want.AcceptPlan:
		return "it is not of the result"
	case a.Key == "" && !want.AcceptUnsigned:
		return "it is only a local user's word"
	case !a.Known || !slices.Contains(want.From, a.Name):
		return "not a listed approver"
	case j.isAuthor(a.Name) && !want.AcceptInitiator:
		return "the run is their own"
	}
	return ""
}

func (j *judge) approvals() {
	var people, counted, refused []string
	for _, a := range j.approvers() {
		if why := j.objection(a); why != "" {
			refused = append(refused, fmt.Sprintf("%s: %s", a, why))
		} else if !slices.Contains(people, a.Name) {
			people, counted = append(people, a.Name), append(counted, a.String())
		}
	}
	need := j.Policy.rules.Approvals.Threshold
	if len(people) >= need {
		j.pass("approvals", "%d of %d needed: %s", len(people), need, some(counted))
		return
	}
	detail := fmt.Sprintf("%d of %d needed", len(people), need)
	if len(refused) > 0 {
		detail += "; not counted: " + some(refused)
	}
	j.deny("approvals", "end the mission with an approval step for each approver, who answers with `docket approve RUN --key FILE`", "%s", detail)
}
