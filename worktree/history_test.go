package worktree

import (
	"path/filepath"
	"strings"
	"testing"
)

func history(t *testing.T, dir string) *History {
	t.Helper()
	h := must(OpenHistory(t.Context(), dir))
	t.Cleanup(h.Close)
	return h
}

const threeCommits = `mkdir sub; echo a >sub/a; echo b >'b é'; save; git tag first
	git mv 'b é' c; chmod +x sub/a; save; echo d >:d; save`

func TestHistoryReadsEachKindOfRepository(t *testing.T) {
	for kind, script := range map[string]string{
		"plain":     "git init -q r; cd r;" + threeCommits,
		"subfolder": "git init -q r; cd r;" + threeCommits + "; cd sub",
		"sha256":    "git init -q --object-format=sha256 r; cd r;" + threeCommits,
		"reftable":  "git init -q --ref-format=reftable r 2>/dev/null || exit 0; cd r;" + threeCommits,
		"shared":    "git init -q r; cd r;" + threeCommits + "; git clone -q --shared . ../s; cd ../s",
		"sparse":    "git init -q r; cd r;" + threeCommits + "; git sparse-checkout set --sparse-index none",
		"linked":    "git init -q r; cd r;" + threeCommits + "; git worktree add -q --detach ../s; cd ../s",
		"bare":      "git init -q r; cd r;" + threeCommits + "; git clone -q --bare . ../s; cd ../s",
		"partial":   "git init -q r; cd r;" + threeCommits + "; git clone -q --filter=blob:none --no-checkout file://$PWD ../s; cd ../s",
		"replaced":  "git init -q r; cd r;" + threeCommits + "; git replace HEAD first",
	} {
		t.Run(kind, func(t *testing.T) {
			dir := sh(t, t.TempDir(), script+"; pwd")
			if dir == "" {
				t.Skip("this git has no reftable")
			}
			h := history(t, dir)
			landings := must(h.Range(t.Context(), "first.."))
			last := landings[1]
			equal(t, "last", []string{last.ID, last.Tree, last.Parent.ID, last.Parent.Tree},
				strings.Fields(sh(t, dir, "git rev-parse HEAD HEAD^{tree} HEAD^ HEAD^^{tree}")))
			landings = append(landings, must(h.Landing("first")))
			changed := must(h.Changed(t.Context(), landings))
			for i, want := range [][]string{{"b é", "c", "sub/a"}, {":d"}, {"b é", "sub/a"}} {
				equal(t, "changed", changed[landings[i].ID], want)
			}
		})
	}
}

func TestHistoryRefusesWhatItCannotKnow(t *testing.T) {
	dir := t.TempDir()
	sh(t, dir, "git init -q r; cd r;"+threeCommits+`
		git clone -q --depth 1 file://$PWD ../shallow; git -C ../shallow fetch -q --depth 1 origin tag first
		git clone -q --filter=tree:0 --no-checkout file://$PWD ../treeless
		git clone -q . ../grafted; git rev-parse HEAD first | xargs >../grafted/.git/info/grafts`)
	h := history(t, dir+"/shallow")
	for span, mention := range map[string]string{
		"first..HEAD": "cut", "HEAD": "not a range", "first...HEAD": "not a range", "HEAD..HEAD": "no commit", "--all..HEAD": "names no commit",
	} {
		_, err := h.Range(t.Context(), span)
		refused(t, err, mention)
	}
	for _, rev := range []string{"HEAD^{tree}", "HEAD\nHEAD", "a b c", strings.Repeat("x", 1<<20)} {
		_, err := h.Landing(rev)
		refused(t, err, "names no commit")
	}
	tip := must(h.Landing("HEAD"))
	equal(t, "parent", tip.Parent, Commit{ID: sh(t, dir+"/r", "git rev-parse HEAD^")})
	_, err := h.Changed(t.Context(), []Landing{tip})
	refused(t, err, "lacks the parent")

	_, err = history(t, dir+"/grafted").Range(t.Context(), "first..HEAD")
	refused(t, err, "grafted")

	before := contents(t, dir+"/treeless/.git")
	h = history(t, dir+"/treeless")
	_, err = h.Changed(t.Context(), []Landing{must(h.Landing("HEAD"))})
	refused(t, err, "partial clone")
	sameContents(t, "the partial clone", contents(t, dir+"/treeless/.git"), before)
	sh(t, dir+"/treeless", strings.Split(err.(*InputError).Next, "`")[1]) //nolint:errorlint // refused checked it
	h = history(t, dir+"/treeless")
	equal(t, "after the hint", must(h.Changed(t.Context(), []Landing{must(h.Landing("HEAD"))}))[tip.ID], []string{":d"})
}

func TestACommitCannotHideItsChangeToASubmodule(t *testing.T) {
	dir := t.TempDir()
	sh(t, dir, `git init -q; printf '[submodule "s"]\npath = s\nurl = ./s\nignore = all\n' >.gitmodules; save
		git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),s; git commit -q --allow-empty -m link`)
	h := history(t, dir)
	tip := must(h.Landing("HEAD"))
	equal(t, "changed", must(h.Changed(t.Context(), []Landing{tip}))[tip.ID], []string{"s"})
}

func TestEvidenceIsFoundByTreeAndByChange(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		dir := must(filepath.EvalSymlinks(t.TempDir()))
		sh(t, dir, "git init -q --object-format="+format+`; seq 20 >a; save; git tag base; echo 21 >>a; save; git tag result
			git switch -q --detach base; seq 0 20 >a; save; echo 21 >>a; save`)
		source := must(Find(t.Context(), dir))
		store := must(OpenStore(t.Context(), filepath.Join(t.TempDir(), "store"), source))
		h := history(t, dir)
		result, moved := must(h.Landing("result")), must(h.Landing("HEAD"))
		check(t, store.Import(t.Context(), source, "run", result.Commit))
		put := func(bundle string) string {
			return must(store.StoreEvidence(t.Context(), source, "run", result.Parent.Tree, result.Tree, strings.NewReader(bundle)))
		}
		ref := put("zip\r\n\x00")
		equal(t, "stored again", put("zip\r\n\x00"), ref)
		put("another")
		equal(t, "refs", len(must(h.Evidence(t.Context(), []Landing{result}))[result.Tree]), 2)
		equal(t, "refs of another tree", len(must(h.Evidence(t.Context(), []Landing{moved}))), 0)
		equal(t, "bundle", string(must(h.Bundle(ref))), "zip\r\n\x00")
		equal(t, "moved", must(h.MovedRuns(t.Context(), []Landing{result, moved, must(h.Landing("HEAD^"))})), map[string]string{moved.ID: "run"})
		sh(t, dir, "git fsck --strict")
	}
}

func TestARouteDependsOnEveryLinkOnTheWay(t *testing.T) {
	dir := must(filepath.EvalSymlinks(t.TempDir()))
	sh(t, dir, `git init -q r; mkdir -p r/ci/deep out; touch r/ci/key r/ci/other out/key
		ln -s ../out r/away; ln -s r/ci/deep deep; ln -s "$PWD/r/ci/key" in; ln -s loop loop`)
	h := history(t, dir+"/r/ci")
	for path, want := range map[string]string{
		"r/ci/key": "ci/key", "in": "ci/key", "deep/../key": "ci/key", "r/away/key": "away",
		"r/ci": "ci/key ci/other", "out/key": "", "loop": "", "absent": "",
	} {
		var got []string
		r := Trace(dir + "/" + path)
		root := must(h.Entered(r))
		for _, changed := range []string{"away", "ci/key", "ci/other", "gone"} {
			if root != "" && r.DependsOn(root, changed) {
				got = append(got, changed)
			}
		}
		equal(t, path, strings.Join(got, " "), want)
	}
}
