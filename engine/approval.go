package engine

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/docket/engine/event"
	"example.com/docket/ledger/chain"
	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"
)

// SignatureNamespace keeps a signature made for another purpose from counting as an approval.
const SignatureNamespace = "docket-approval"

// A Question is an open request for approval.
type Question struct {
	event.Subject
	Text string `json:"question"`
	// FromAgent marks a question whose answer goes to an agent, and approves nothing.
	FromAgent bool `json:"from_agent,omitzero"`
	// Grants are what a question about the plan is about.
	Grants    []string  `json:"grants,omitempty"`
	Approvers []string  `json:"approvers,omitempty"`
	Expires   time.Time `json:"expires,omitzero"`

	run     string
	request chain.Hash
}

// An Approval is a question that was answered yes.
type Approval struct {
	event.Subject
	By  string    `json:"by"`
	At  time.Time `json:"at"`
	Via event.Via `json:"via"`
	// Key is the fingerprint of the key that signed it, or "" for a local user's word.
	Key string `json:"key,omitempty"`
}

// Expired reports whether it is too late to answer.
func (q *Question) Expired(now time.Time) bool { return !q.Expires.IsZero() && now.After(q.Expires) }

// Statement returns the text that an approver signs. It holds the hash of the
// request, so a signature is good for that one request only.
func (q *Question) Statement(granted bool) []byte {
	answer := "rejected"
	if granted {
		answer = "granted"
	}
	return fmt.Appendf(nil, "docket approval 1\nrun %s\nplan %s\nstep %s\ntree %s\nrequest %s\nanswer %s\n",
		q.run, q.Plan, strconv.QuoteToASCII(q.Step), q.Tree, q.request, answer)
}

// Admit checks that actor may give this answer, and returns the fingerprint of
// the key that signed it, if one did.
func (q *Question) Admit(actor, signature string, granted bool) (fingerprint string, err error) {
	var key ssh.PublicKey
	if signature != "" {
		sig, err := sshsig.Unarmor([]byte(signature))
		if err != nil {
			return "", fmt.Errorf("the signature is not an SSH signature: %w", err)
		}
		if sshsig.Verify(bytes.NewReader(q.Statement(granted)), sig, sig.PublicKey, sig.HashAlgorithm, SignatureNamespace) != nil {
			return "", errors.New("the signature is not over this request and this answer")
		}
		key, fingerprint = sig.PublicKey, ssh.FingerprintSHA256(sig.PublicKey)
	}
	if len(q.Approvers) == 0 || slices.ContainsFunc(q.Approvers, func(entry string) bool { return isApprover(entry, actor, key) }) {
		return fingerprint, nil
	}
	if key != nil {
		actor += " with key " + fingerprint
	}
	return "", fmt.Errorf("%s is not among the approvers: %s", actor, strings.Join(q.Approvers, ", "))
}

// isApprover matches a user name, a key's fingerprint or a public key. Only a
// signature satisfies an entry for a key, whatever the actor is called.
func isApprover(entry, actor string, signer ssh.PublicKey) bool {
	if key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(entry)); err == nil {
		entry = ssh.FingerprintSHA256(key)
	}
	if strings.HasPrefix(entry, "SHA256:") {
		return signer != nil && ssh.FingerprintSHA256(signer) == entry
	}
	return entry == actor
}

func (s *State) subject(step string) event.Subject {
	return event.Subject{Plan: s.Opened.Plan.Digest, Step: step, Tree: s.Tree}
}

func (s *State) ask(e event.Event, p *event.ApprovalRequested) error {
	if err := firstOf(s.needStatus(Running), s.needQuiet()); err != nil {
		return err
	}
	if p.Subject != s.subject(p.Step) {
		return errors.New("it is about another plan or tree")
	}
	q := &Question{Subject: p.Subject, run: s.Run, request: e.Hash}
	if p.Step == "" {
		if s.approved {
			return errors.New("the plan needs no approval")
		}
		q.Text, q.Grants = "Allow what this mission asks for?", s.Plan.Grants()
	} else if s.inquiry != nil && s.inquiry.step == p.Step {
		q.Text, q.FromAgent = s.inquiry.text, true
	} else {
		if err := s.needWorking(); err != nil {
			return err
		}
		i, ok := s.steps.index[p.Step]
		if !ok || !s.steps.isReady(i) || s.Plan.Steps[i].Approval == nil {
			return fmt.Errorf("%q is not an approval step that is ready", p.Step)
		}
		asked := s.Plan.Steps[i].Approval
		q.Text, q.Approvers = asked.Question, asked.Approvers
		if asked.ExpiresMS > 0 {
			q.Expires = e.Time.Add(time.Duration(asked.ExpiresMS) * time.Millisecond)
		}
	}
	s.Status, s.Question = Waiting, q
	return nil
}

func (s *State) answer(e event.Event, p *event.Answer, granted bool) error {
	q := s.Question
	switch {
	case q == nil:
		return errors.New("no question is open")
	case p.Subject != q.Subject:
		return errors.New("it is about another plan, step or tree than was asked")
	case q.Expired(e.Time):
		return errors.New("the question had expired")
	case !slices.Contains([]event.Via{event.ViaPrompt, event.ViaFlag, event.ViaDigest, event.ViaCommand}, p.Via):
		return fmt.Errorf("unknown way of answering %q", p.Via)
	}
	key, err := q.Admit(e.Actor, p.Signature, granted)
	if err != nil {
		return err
	}
	s.Status, s.Question = Paused, nil
	if !granted {
		s.noteFailure(rejection(e.Actor, p), nil)
		return nil
	}
	if q.FromAgent {
		s.inquiry = nil
		return nil
	}
	s.Approvals = append(s.Approvals, Approval{Subject: p.Subject, By: e.Actor, At: e.Time, Via: p.Via, Key: key})
	if p.Step == "" {
		s.approved = true
	} else {
		s.succeed(Task{event.Step, s.steps.index[p.Step]})
	}
	return nil
}

func rejection(actor string, p *event.Answer) *event.Failure {
	message := actor + " rejected the plan"
	if p.Step != "" {
		message = fmt.Sprintf("%s rejected step %q", actor, p.Step)
	}
	if p.Reason != "" {
		message += ": " + p.Reason
	}
	return &event.Failure{Class: event.PermissionDenial, Step: p.Step, Message: message}
}

// withdrawApprovals is for when the tree is about to change by other means than
// a step. Whoever approved a step never saw that change, so they are asked again.
func (s *State) withdrawApprovals() {
	if s.Question != nil {
		s.Status, s.Question = Paused, nil
	}
	s.Approvals = slices.DeleteFunc(s.Approvals, func(a Approval) bool {
		if a.Step != "" {
			s.steps.nodes[s.steps.index[a.Step]].done = false
		}
		return a.Step != ""
	})
	s.steps.recount()
}
