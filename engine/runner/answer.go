package runner

import (
	"fmt"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
)

// A Reply is a person's answer to a run's open question.
type Reply struct {
	Granted bool
	Via     event.Via
	Reason  string
	// Seen, if set, is what the person was shown. The reply counts for nothing else.
	Seen *event.Subject
	// Signature is an armored SSH signature over the question's statement.
	Signature string
}

// Answer records a reply. It does not resume the run.
func (h *Home) Answer(run string, reply Reply) (*engine.State, error) {
	j, err := h.openJournal(run)
	if err != nil {
		return nil, err
	}
	defer j.close()
	s := j.state
	if err := h.needClock(s); err != nil {
		return s, err
	}
	var late error
	err = j.commit(func(b *batch) error {
		if err := NeedQuestion(s); err != nil {
			return err
		}
		if s.Question.Expired(b.now) {
			late = problem(Denied, "approval_expired", fmt.Sprintf("ask again with `docket repair %s`", run),
				"the question of step %q expired at %s", s.Question.Step, s.Question.Expires.Local().Format("2006-01-02 15:04:05"))
		} else if err := b.answer(reply); err != nil {
			return err
		}
		_, err := b.recordDecisions()
		return err
	})
	if err != nil {
		return s, err
	}
	return s, late
}

// NeedQuestion checks that the run is waiting for an answer.
func NeedQuestion(s *engine.State) error {
	if s.Question != nil {
		return nil
	}
	return problem(Denied, "no_question", fmt.Sprintf("`docket show %s` says what it needs", s.Run),
		"run %s is not waiting for an approval", s.Run)
}

func (b *batch) answer(reply Reply) error {
	q, actor := b.state.Question, b.home.Actor
	if reply.Seen != nil && *reply.Seen != q.Subject {
		return problem(Denied, "question_changed", "look at it again", "the run now asks about something else than you were shown")
	}
	if _, err := q.Admit(actor, reply.Signature, reply.Granted); err != nil {
		return problem(Denied, "approver_not_allowed", "have a named approver answer; one who is named by key signs with --key or --signature", "%v", err)
	}
	answer := event.Answer{Subject: q.Subject, Via: reply.Via, Reason: reply.Reason, Signature: reply.Signature}
	if reply.Granted {
		return b.record(actor, &event.ApprovalGranted{Answer: answer})
	}
	return b.record(actor, &event.ApprovalRejected{Answer: answer})
}
