package report

import (
	"slices"
	"strings"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/export"
	"example.com/docket/export/report/plain"
)

// limits says what the evidence cannot show: first what is particular to this run.
func limits(src Source) (notes []string) {
	s := src.State
	note := func(applies bool, text string) {
		if applies && !slices.Contains(notes, text) {
			notes = append(notes, text)
		}
	}
	note(src.Bundle == nil, "That the ledger was not rewritten. Nothing here is signed, and whoever can write to the ledger could make a new chain.")
	note(src.Bundle != nil && s.Status == engine.Failed, "What came later. A failed run may have been repaired since this bundle was made.")
	note(!s.Status.Finished(), "How the run ends.")
	observed := s.Opened.Kind == event.Observed
	note(observed, "What really ran. Calls and results are what the agent's client reported, and it may have left some out.")
	note(observed, "What else its commands did. Docket confined none of them: they could use the network, and could have read the signing key.")
	note(observed && s.Opened.Base != "", "Who made the change. It is how the files differed from the base when a turn ended, earlier edits included. Uncommitted files that hold secrets, and Docket's own, are left out.")
	note(s.Exposure.Unconfined && !observed, "What commands did outside the worktree. Some ran with no sandbox, and could have read the signing key.")
	note(s.Exposure.Network && !observed, "What was sent or fetched. Some commands could use the network, and its traffic is not recorded.")
	note(s.Exposure.Edited && !observed, "How part of the change was made. It is a person's own work, which the plan's write rules did not bound.")
	for _, p := range s.Programs {
		name := clip(p.Agent)
		note(true, "Everything that the program "+name+" did. Its tool calls are its own word; only the sandbox and the change are Docket's.")
		note(!p.Recorded, "What "+name+" and its model said to each other, or what that cost. Those calls did not pass through the gateway.")
		note(len(p.Holds) > 0, "What "+name+" did with what it held: "+clip(strings.Join(p.Holds, ", "))+".")
		note(len(p.Hosts) > 0, "What passed between "+name+" and "+clip(strings.Join(p.Hosts, ", "))+".")
	}
	for _, gap := range src.Log.gaps {
		note(true, "What the sandbox could not confine: "+gap+".")
	}
	if p := s.Opened.Parent; p != nil {
		note(true, "How the inherited change was made. That is in the evidence of run "+clip(p.Run)+".")
	}
	note(slices.ContainsFunc(s.Approvals, func(a engine.Approval) bool { return a.Key == "" }),
		"Who gave an unsigned approval. It is the word of whoever could write to the ledger.")
	note(slices.ContainsFunc(s.Approvals, func(a engine.Approval) bool { return a.Key != "" }),
		"Whose key signed an approval. Compare its fingerprint with your own records; the name beside it is the user who handed it in.")
	note(s.Plan.Claims.Approved, "That the mission was approved beforehand, as its file claims.")
	note(slices.ContainsFunc(src.Log.moments, func(e event.Event) bool {
		settled, ok := e.Data.(*event.AttemptSettled)
		return ok && settled.As == event.Done
	}), "That every step succeeded. A person settled one as done.")
	note(len(s.Plan.Carry) > 0, "What the carried files held. They came from outside git, and are known only by digest.")
	if b := src.Bundle; b != nil {
		note(b.Withheld > 0, "What commands printed. The bundle withholds "+plain.Count(b.Withheld, "transcript")+", known only by SHA-256 and size.")
	}
	note(slices.ContainsFunc(src.Verdict.Signers, func(s export.Signer) bool { return s.Role == export.HMAC }),
		"Who made the HMAC. It proves only possession of a shared secret.")
	return append(notes,
		"That the change is right. A check shows only that its command succeeded, and the change may have altered the tests that it ran.",
		"That the machine was honest. Names and times are its own word, and whoever holds its key can sign any legal history.",
		"That this is what was merged, or that no other run was left out. Use docket gate for the first, and a kept checkpoint for the second.",
		"That this report is unaltered. It is not signed: make your own from the bundle.")
}
