package worktree

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
)

// A bundle travels as the file bundle.zip in a commit with no parent, since
// forges accept refs to commits. Its ref is
//
//	refs/docket/evidence/TREE/RUN-BLOB
//
// where BLOB starts the bundle's object id, so that no ref ever has to move. The
// name and the commit's message only help to find a bundle, and prove nothing.
const (
	evidenceRefs = "refs/docket/evidence/"
	evidenceFile = "bundle.zip"
	// EvidenceRefspec pushes or fetches all evidence.
	EvidenceRefspec = "refs/docket/*:refs/docket/*"
	// MaxEvidenceBytes bounds a stored bundle, which a History holds in memory.
	MaxEvidenceBytes = 256 << 20
)

// StoreEvidence puts a run's bundle into s, and returns its ref. Storing the same
// bundle again changes nothing.
func (st *Store) StoreEvidence(ctx context.Context, s *Source, run, baseTree, tree string, bundle io.Reader) (ref string, err error) {
	if err := st.format.checkIDs(baseTree, tree); err != nil {
		return "", err
	}
	g := s.git()
	var out strings.Builder
	if err := g.run(ctx, bundle, &out, "hash-object", "-w", "--stdin", "--no-filters"); err != nil {
		return "", err
	}
	blob := strings.TrimSpace(out.String())
	folder, err := g.output(ctx, "100644 blob "+blob+"\t"+evidenceFile+"\n", "mktree")
	if err != nil {
		return "", err
	}
	patch, err := st.git.patchID(ctx, baseTree, tree)
	if err != nil {
		return "", err
	}
	// A fixed author and date give one bundle the same commit in every clone.
	const who = " Docket <docket@localhost> 0 +0000\n"
	commit, err := g.output(ctx, fmt.Sprintf("tree %sauthor%scommitter%s\nEvidence of run %s\n\nDocket-Change: %s %s\n",
		folder, who, who, run, baseTree, patch), "hash-object", "-w", "--stdin", "-t", "commit")
	if err != nil {
		return "", err
	}
	ref = fmt.Sprintf("%s%s/%s-%.12s", evidenceRefs, tree, run, blob)
	return ref, g.do(ctx, "", "update-ref", "--no-deref", ref, strings.TrimSpace(commit))
}

// patchID names a change by its added and removed lines, whatever it is applied to.
func (g git) patchID(ctx context.Context, from, to string) (string, error) {
	patch, stop := g.stream(ctx, "", "diff-tree", "-r", "--no-renames", "--patch", "--unified=0", "--full-index", from, to, "--", wholeTree)
	defer stop()
	var out strings.Builder
	err := g.run(ctx, patch, &out, "patch-id", "--stable")
	id, _, _ := strings.Cut(out.String(), " ")
	return id, err
}

// Evidence returns, by tree, the refs that claim to hold evidence for the commits.
func (h *History) Evidence(ctx context.Context, landings []Landing) (map[string][]string, error) {
	prefix := evidenceRefs
	if len(landings) == 1 {
		prefix += landings[0].Tree + "/"
	}
	out, err := h.git.output(ctx, "", "for-each-ref", "--format=%(refname)", prefix)
	refs := map[string][]string{}
	for _, ref := range split(out, "\n") {
		tree, _, _ := strings.Cut(strings.TrimPrefix(ref, evidenceRefs), "/")
		refs[tree] = append(refs[tree], ref)
	}
	return refs, explainRead(err)
}

// ErrNoBundle reports an evidence ref with nothing usable behind it.
var ErrNoBundle = fmt.Errorf("the ref holds no %s of at most %d MiB", evidenceFile, MaxEvidenceBytes>>20)

// Bundle returns the bytes stored under an evidence ref.
func (h *History) Bundle(ref string) ([]byte, error) {
	id, content, err := h.object(ref+":"+evidenceFile, MaxEvidenceBytes)
	if errors.Is(err, errTooLarge) || err == nil && id == "" {
		return nil, ErrNoBundle
	}
	return content, err
}

// MovedRuns returns, by commit id, a run whose stored evidence claims the same
// change as the commit makes, but on another base. It is only good for advice.
func (h *History) MovedRuns(ctx context.Context, landings []Landing) (map[string]string, error) {
	out, err := h.git.output(ctx, "", "for-each-ref", "--format=%(refname:lstrip=-1) %(trailers:key=Docket-Change,valueonly,separator=%x20)", evidenceRefs)
	if out == "" || err != nil {
		return nil, err
	}
	type origin struct{ run, baseTree string }
	byPatch := map[string][]origin{}
	for _, line := range split(out, "\n") {
		if f := strings.Fields(line); len(f) == 3 {
			run, _, _ := strings.Cut(f[0], "-")
			byPatch[f[2]] = append(byPatch[f[2]], origin{run, f[1]})
		}
	}
	runs := map[string]string{}
	for _, l := range landings {
		if l.Parent.Tree == "" {
			continue
		}
		patch, err := h.git.patchID(ctx, l.Parent.Tree, l.Tree)
		if err != nil {
			return runs, err
		}
		for _, o := range byPatch[patch] {
			if o.baseTree != l.Parent.Tree {
				runs[l.ID] = o.run
			}
		}
	}
	return runs, nil
}
