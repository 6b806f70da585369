package shell

import (
	"cmp"
	"slices"
	"strings"
)

const (
	gitDiffOptions = "* --output=:w --ext-diff:code --no-index +SGnL= -O=:r --author= --grep= --since= --until= --after= --before= --format=? --max-count= " +
		"-I|--ignore-matching-lines= --src-prefix= --dst-prefix= --line-prefix= --anchored= --word-diff=? --word-diff-regex="
	gitQuiet    = "-q|--quiet -v|--verbose --progress --no-progress "
	gitTransfer = gitQuiet + "--depth= --deepen= --shallow-since= --unshallow --filter= -j|--jobs= -t|--tags --no-tags --all -p|--prune --prune-tags -f|--force " +
		"--recurse-submodules=? --no-recurse-submodules +46 --upload-pack=:code "
	gitMerge = "* -m|--message= -F|--file=:r -s|--strategy= -X|--strategy-option= -x|--exec=:code --abort:destroy"
	// gitSettings are the keys that "git -c" may set without naming a program or a path.
	gitSettings = "user. color. advice. diff.renames diff.algorithm core.quotepath core.autocrlf core.filemode core.whitespace commit.gpgsign tag.gpgsign " +
		"init.defaultbranch safe.directory log. pull. push. merge.conflictstyle gc.auto status."
)

func gitCommands() []program {
	return []program{
		{names: "git", style: dispatches, options: "-C=:cd -c=:setting -P|--no-pager -p|--paginate --no-optional-locks --no-replace-objects --literal-pathspecs --no-advice -v|--version " +
			"--git-dir=:varies --work-tree=:varies --bare:varies"},
		{names: "git status|ls-files|ls-tree|rev-list|describe|cat-file|show-ref|show-branch|for-each-ref|merge-base|name-rev|count-objects|check-ignore|check-attr|" +
			"check-ref-format|cherry|var|version|verify-commit|verify-tag|shortlog", options: "* --output=:w"},
		{names: "git help", options: "* -w|--web:code"},
		{names: "git fsck", options: "* --lost-found:repo"},
		{names: "git blame|annotate", options: "* -L= --contents=:r --output=:w", then: gitInspect},
		{names: "git log|show|diff|diff-tree|diff-index|diff-files|whatchanged|range-diff", options: gitDiffOptions, then: gitInspect},
		{names: "git grep", options: "* +eABCm= -f=:r -O|--open-files-in-pager=?:code"},
		{names: "git rev-parse", options: "* --show-toplevel", then: func(c *call) {
			if root := resolve(c.dir, c.repository()); c.has("--show-toplevel") && len(c.operands) == 0 && root.starts("/") {
				c.say(root + "\n")
			}
		}},
		{names: "git add|stage", options: "* -n|--dry-run:dry --chmod= --pathspec-from-file=:r", operands: "r", does: "repo"},
		{names: "git commit", does: "repo", options: "* -m|--message= -F|--file=:r -t|--template=:r +Cc= --author= --date= --fixup= --squash= --trailer= -S=? -u=? --dry-run:dry"},
		{names: "git update-index|write-tree|commit-tree|mktree|mktag|pack-refs|repack", options: "* --expire-to=:varies", does: "repo"},
		{names: "git replace", options: "* -d|--delete:destroy", does: "repo"},
		{names: "git maintenance|rerere", options: "*", does: "repo,varies"},
		{names: "git gc", options: "* --prune=?:destroy", does: "repo"},
		{names: "git prune", options: "* -n|--dry-run:dry", does: "repo,destroy"},
		{names: "git hash-object", options: "* -t= -w:repo", operands: "r"},
		{names: "git update-ref", options: "* -m= -d:destroy --stdin:destroy", does: "repo"},
		{names: "git symbolic-ref", options: "* -m= -d|--delete:repo,destroy", operands: "- repo"},
		{names: "git init", options: gitQuiet + "-b|--initial-branch= --bare --object-format= --shared=?", style: here, then: func(c *call) { c.newRepository(c.operands[0], c.has("--bare")) }},
		{names: "git clone", then: gitClone, options: gitTransfer + "-b|--branch= -o|--origin= --single-branch --no-single-branch --recursive --shallow-submodules --bare --mirror " +
			"-n|--no-checkout --sparse -l|--local --no-hardlinks -s|--shared -c|--config=:setting"},
		{names: "git fetch", options: gitTransfer + "-P --multiple --set-upstream --dry-run:dry", does: "repo", then: gitRemote},
		{names: "git pull", options: gitTransfer + "-r --rebase=? --no-rebase --ff --no-ff --ff-only --autostash --no-edit --squash", does: "repo,varies", then: gitRemote},
		{names: "git ls-remote", options: "* --upload-pack|--exec=:code --sort= -o|--server-option=", then: gitRemote},
		{names: "git push", does: "repo", options: gitQuiet + "-u|--set-upstream --all --tags --follow-tags --atomic --no-verify --porcelain -o|--push-option= -n|--dry-run:dry " +
			"-f|--force:destroy --force-with-lease=?:destroy --force-if-includes -d|--delete:destroy --mirror:destroy --prune:destroy --receive-pack|--exec=:code",
			then: func(c *call) {
				if slices.ContainsFunc(c.operands, func(ref Word) bool { return ref.starts("+") || ref.starts(":") }) {
					c.perform("destroy", "")
				}
				gitRemote(c)
			}},
		{names: "git branch", then: gitRefs, options: "* -d|--delete:destroy -D:destroy -M:destroy -C:destroy -f|--force:destroy -u|--set-upstream-to=:repo --unset-upstream:repo " +
			"--edit-description:repo -l|--list --contains --no-contains --merged --no-merged --points-at --sort= --format="},
		{names: "git tag", then: gitRefs, options: "* -d|--delete:destroy -f|--force:destroy -m|--message= -F|--file=:r -u= -l|--list|-n|-v|--verify " +
			"--contains --no-contains --merged --no-merged --points-at --sort= --format="},
		{names: "git checkout", does: "repo", then: gitCheckout, options: gitQuiet + "-b= -B=:destroy --orphan= -f|--force:destroy -t|--track --no-track -d|--detach -m|--merge -p|--patch --ours --theirs"},
		{names: "git switch", does: "repo", then: gitCheckout, options: gitQuiet + "-c|--create= -C|--force-create=:destroy -f|--force|--discard-changes:destroy -t|--track --no-track -d|--detach -m|--merge"},
		{names: "git restore", does: "repo", options: gitQuiet + "-s|--source= -S|--staged -W|--worktree -p|--patch --ours --theirs -m|--merge", then: func(c *call) {
			if !c.has("-S") || c.has("-W") {
				c.restore(c.operands, c.has("-s -S"))
			}
		}},
		{names: "git reset", options: gitQuiet + "--soft --mixed -N -p|--patch --hard:destroy,varies --merge:varies --keep:varies", does: "repo"},
		{names: "git clean", options: "+fdxXqi --force --quiet -e|--exclude= -n|--dry-run:dry", does: "destroy", then: func(c *call) {
			if len(c.operands) == 0 {
				c.perform("varies", "")
			}
			c.pathspecs(Delete, c.operands)
		}},
		{names: "git rm", options: "+rfq --force --quiet --ignore-unmatch --cached -n|--dry-run:dry", does: "repo", then: func(c *call) {
			if !c.has("--cached") {
				c.pathspecs(Delete, c.operands)
			}
		}},
		{names: "git mv", options: "+fkv --force --verbose -n|--dry-run:dry", does: "repo", then: place},
		{names: "git merge|rebase", options: gitMerge, does: "repo,varies"},
		{names: "git cherry-pick|revert|am|read-tree|checkout-index|sparse-checkout|merge-file", options: "*", does: "repo,varies"},
		{names: "git apply", options: "* +pC= --directory= --exclude= --include= --build-fake-ancestor=:w --check --no-check:varies --stat --numstat --summary --apply --cached:repo --index:repo -3|--3way:repo", operands: "r", then: func(c *call) {
			if !c.has("--check --stat --numstat --summary --cached") || c.has("--apply") {
				c.perform("varies", "")
			}
		}},
		{names: "git filter-branch|filter-repo", options: "*", does: "repo,destroy,varies,code"},
		{names: "git format-patch", options: "* -o|--output-directory= --output=:w --stdout -v|--reroll-count= --signature= --signature-file=:r --suffix=:varies --numbered-files:varies", then: func(c *call) {
			if folder, _ := c.given("-o"); !c.has("--stdout --output") {
				c.touch(Write, cmp.Or(folder, ".")+"/"+anyName+".patch")
			}
		}},
		{names: "git archive", options: "* -o|--output=:w --format= --prefix= --add-file=:r --remote=:url --exec=:code"},
		{names: "git bundle", options: "*", style: dispatches},
		{names: "git bundle create", operands: "w -"},
		{names: "git bundle verify|list-heads", operands: "r -"},
		{names: "git config", then: gitConfig, options: "--global --system --local --worktree -f|--file= -l|--list --get --get-all --get-regexp --show-origin --show-scope --name-only " +
			"--bool --int --type= --default= -z|--null --add --replace-all --all --unset --unset-all --remove-section --rename-section"},
		{names: "git stash", options: "* -m|--message=", style: dispatches, does: "repo,varies", then: func(*call) {}},
		{names: "git stash list|show", options: gitDiffOptions},
		{names: "git stash drop|clear", options: "*", does: "repo,destroy"},
		{names: "git reflog", options: gitDiffOptions, style: dispatches, then: func(*call) {}},
		{names: "git reflog expire|delete|drop", options: "*", does: "repo,destroy"},
		{names: "git remote", options: "-v|--verbose", style: dispatches},
		{names: "git remote get-url", options: "*"},
		{names: "git remote show", does: "net", options: "-n"},
		{names: "git remote add|rename|set-url|set-branches", options: "* -f|--fetch:net -t|--track= -m|--master=", does: "repo"},
		{names: "git remote remove|rm", does: "repo,destroy"},
		{names: "git remote update|prune|set-head", options: "*", does: "repo,net"},
		{names: "git worktree", style: dispatches},
		{names: "git worktree list", options: "*"},
		{names: "git worktree add", options: "* +bB= --reason=", operands: "w -", does: "repo"},
		{names: "git worktree remove", options: "*", operands: "d", does: "repo"},
		{names: "git worktree move", options: "*", operands: "d w", does: "repo"},
		{names: "git worktree prune|lock|unlock", options: "* --reason=", does: "repo"},
		{names: "git worktree repair", options: "*", does: "repo,varies"},
		{names: "git submodule", options: "-q|--quiet", style: dispatches},
		{names: "git submodule status|summary", options: "*"},
		{names: "git submodule init|sync", options: "*", does: "repo"},
		{names: "git submodule add|update", options: "*", does: "repo,net,varies"},
		{names: "git submodule deinit", options: "*", does: "repo,destroy,varies"},
		{names: "git notes", options: "* -m= -F=:r", style: dispatches},
		{names: "git notes list|show"},
		{names: "git notes add|append|copy|remove", does: "repo"},
		{names: "git bisect", style: dispatches, does: "repo"},
		{names: "git bisect log", options: "*"},
		{names: "git bisect start|good|bad|skip|reset", options: "*", does: "repo,varies"},
		{names: "git lfs", style: dispatches},
		{names: "git lfs ls-files|status|env|version", options: "*"},
		{names: "git lfs pull|fetch|push", options: "*", does: "net,repo,varies"},
		{names: "git lfs track|untrack", does: "w=.gitattributes,repo"},
	}
}

// gitSetting judges the key=value of git -c.
func (c *call) gitSetting(setting Word) {
	key, value, _ := setting.cut("=")
	key = Word(strings.ToLower(key.String()))
	if key.is("core.pager core.editor") && (value == "" || value.is("cat true")) || key == "core.hookspath" && value == "/dev/null" {
		return
	}
	if !slices.ContainsFunc(strings.Fields(gitSettings), key.starts) {
		c.perform("code", "")
	}
}

// gitInspect cannot tell revisions from paths, but those that matter show by their look.
func gitInspect(c *call) {
	for i, operand := range c.operands {
		_, inCommit, isObject := operand.cut(":")
		switch {
		case operand.hasHole():
		case isObject:
			c.touch(Read, c.repository()+"/"+inCommit)
		case c.has("--no-index") || c.dashes >= 0 && i >= c.dashes || operand.starts("/") || operand.starts("../") ||
			c.facts.IsSensitive(Effect{Target: resolve(c.dir, operand).String()}):
			c.touch(Read, operand)
		}
	}
}

// gitRefs lists refs, or changes the ones that it names.
func gitRefs(c *call) {
	if len(c.operands) > 0 && (c.stage.Destructive || !c.has("--list --contains --no-contains --merged --no-merged --points-at")) {
		c.perform("repo", "")
	}
}

func gitRemote(c *call) {
	switch remote := c.shift(); {
	case c.has("--multiple"):
		c.contact("")
	case remote.starts("/") || remote.starts("./") || remote.starts("../") || remote == ".":
		if c.touch(Read, remote); c.name == "git push" {
			c.touch(Write, remote)
		}
	default:
		c.contact(remote)
	}
}

func (c *call) newRepository(folder Word, bare bool) {
	if c.repositories = append(c.repositories, resolve(c.dir, folder)); !bare && c.name == "git init" {
		folder += "/.git"
	}
	c.touch(Write, folder)
}

func gitClone(c *call) {
	source, bare := c.shift(), c.has("--bare --mirror")
	if source.has("://") || isRemote(source) || source.hasHole() || c.name != "git clone" {
		c.contact(source)
	} else if c.touch(Read, source); c.has("--recursive --recurse-submodules") {
		c.contact("")
	}
	name := source.trimSuffix("/").trimSuffix("/.git").trimSuffix(".git")
	if name = name[strings.LastIndexAny(string(name), "/:")+1:]; bare {
		name += ".git"
	}
	c.newRepository(cmp.Or(c.shift(), name), bare)
}

func gitCheckout(c *call) {
	switch isPath := func(w Word) bool { return w == "." || w.starts("./") }; {
	case c.name == "git checkout" && c.dashes >= 0 && c.dashes < len(c.operands):
		c.restore(c.operands[c.dashes:], false)
	case c.name == "git checkout" && len(c.operands) > 0 && (isPath(c.operands[0]) || c.has("--ours --theirs")):
		c.restore(c.operands, false)
	case c.name == "git checkout" && len(c.operands) > 1 && !c.has("-b -B"):
		// The first is a revision or one more path.
		if c.restore(c.operands[1:], false); !c.operands[0].starts("HEAD") && !c.operands[0].is("main master origin/main origin/master") {
			c.perform("varies", "")
		}
	case len(c.operands) == 0 && !c.has("-f -p"), len(c.operands) == 1 && c.operands[0] == "HEAD" && !c.has("-f -p"):
	default:
		c.perform("varies", "")
	}
}

// restore overwrites edits. From another tree, it also removes files that are not there.
func (c *call) restore(paths []Word, mayRemove bool) {
	c.perform("destroy", "")
	c.pathspecs(Write, paths)
	if len(paths) == 0 || mayRemove && slices.ContainsFunc(paths, func(w Word) bool { return !w.base().has(".") || w == "." }) {
		c.perform("varies", "")
	}
}

// pathspecs records git's patterns, in which "*" also takes "/".
func (c *call) pathspecs(kind Kind, specs []Word) {
	for _, spec := range specs {
		if spec.starts(":") {
			c.perform("varies", "")
		} else if at := strings.IndexAny(string(spec), "*?["); at >= 0 {
			folder, name := (spec[:at] + "x").dir(), globbed(spec.base())
			if !name.starts(anyName) {
				name = anyName
			}
			c.touch(kind, folder+"/"+anyDepth+"/"+name)
		} else {
			c.touch(kind, spec)
		}
	}
}

func gitConfig(c *call) {
	writes := c.has("--add --replace-all --unset --unset-all --remove-section --rename-section") || c.anyOperand("set unset edit") ||
		len(c.operands) > 1 && !c.has("--get --get-all --get-regexp") && !c.operands[0].is("get list")
	file, _ := c.given("-f")
	if c.has("--global") {
		file = c.home() + "/.gitconfig"
	} else if c.has("--system") {
		file = "/etc/gitconfig"
	}
	switch {
	case !writes:
		c.touch(Read, file)
	case file == "":
		c.perform("repo", "")
	default:
		c.touch(Write, file)
	}
}
