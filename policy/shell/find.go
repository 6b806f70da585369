package shell

import (
	"slices"
	"strings"
	"unicode"
)

const (
	findFlags = "-true -false -prune -quit -empty -readable -writable -executable -depth -d -xdev -mount -follow -daystart -noleaf -nouser -nogroup " +
		"-ignore_readdir_race -warn -nowarn -a -and"
	findTests = "-type -xtype -path -ipath -wholename -iwholename -regex -iregex -regextype -lname -ilname -size -perm -user -group -uid -gid -links -inum " +
		"-samefile -fstype -used -mtime -mmin -atime -amin -ctime -cmin -anewer -cnewer -maxdepth -mindepth"
)

// A finder follows find's expression. Each method takes the patterns that a
// file's name may match on the way in, and returns those under which it is true.
type finder struct {
	*call
	roots            []Word
	shallow, noRoots bool
	acted            bool
}

func find(c *call) {
	f := finder{call: c}
	for len(c.operands) > 0 && c.operands[0].is("-H -L -P -E -O1 -O2 -O3") {
		c.shift()
	}
	for len(c.operands) > 0 && !c.operands[0].starts("-") && !c.operands[0].is("( !") {
		f.roots = append(f.roots, c.shift())
	}
	if f.roots == nil {
		f.roots = []Word{"."}
	}
	c.touch(Read, f.roots...)
	for i, word := range c.operands[:max(0, len(c.operands)-1)] {
		f.shallow = f.shallow || word == "-maxdepth" && c.operands[i+1] == "1"
		f.noRoots = f.noRoots || word == "-mindepth" && c.operands[i+1] != "0" || word == "-type" && c.operands[i+1] == "f" && !c.anyOperand("! -not -o -or")
	}
	names := f.either([]Word{anyName})
	if len(c.operands) > 0 {
		c.hidden(UnsupportedCommand, "the expression of find is not understood")
	} else if !f.acted {
		f.list(names)
	}
}

func (f *finder) either(names []Word) (matched []Word) {
	f.descend()
	defer f.ascend()
	for {
		current := names
		for len(f.operands) > 0 && !f.operands[0].is("-o -or , )") {
			current = f.primary(current)
		}
		if matched = append(matched, current...); len(f.operands) == 0 || f.operands[0] == ")" {
			return slices.Compact(matched)
		}
		f.spend(16 * len(matched))
		f.shift()
	}
}

func (f *finder) primary(names []Word) []Word {
	f.descend()
	defer f.ascend()
	switch word := f.shift(); {
	case word == "(":
		names = f.either(names)
		f.shift()
	case word.is("! -not"):
		f.primary(names)
	case word.is("-name -iname"):
		if name := f.shift(); name.Known() && !name.has(`\`) && !name.has("/") && (word == "-name" || !name.has("[")) {
			return []Word{namePattern(name, word == "-iname")}
		}
	case word.is(findTests) || word.starts("-newer"):
		f.shift()
	case word.is(findFlags):
	case word.is("-print -print0"):
		f.list(names)
	case word.is("-ls -printf -fls -fprint -fprint0 -fprintf"):
		if word.starts("-f") {
			f.touch(Write, f.shift())
		}
		if f.say(holeOutput); word.ends("printf") {
			f.shift()
		}
		f.acted = true
	case word == "-delete":
		f.touch(Delete, f.paths(names)...)
		f.acted = true
	case word.is("-exec -execdir -ok -okdir"):
		f.exec(names, word.ends("dir"))
	default:
		f.hidden(UnsupportedCommand, "find's "+word.String()+" is not described")
	}
	return names
}

func namePattern(name Word, anyCase bool) Word {
	if anyCase {
		var b strings.Builder
		for _, r := range string(name) {
			if lower, upper := unicode.ToLower(r), unicode.ToUpper(r); lower != upper {
				b.WriteString("[" + string(lower) + string(upper) + "]")
			} else {
				b.WriteRune(r)
			}
		}
		name = Word(b.String())
	}
	return Word(strings.ReplaceAll(string(globbed(name)), anyDepth, anyName))
}

func (f *finder) paths(names []Word) (paths []Word) {
	between := Word("/" + anyDepth + "/")
	if f.shallow {
		between = "/"
	}
	for _, root := range f.roots {
		for _, name := range names {
			f.spend(len(root) + 64)
			paths = append(paths, root.trimSuffix("/")+between+name)
			// A root may be a file, or be found itself.
			isFile := root.base().has(".") && !root.base().starts(".") || root.isPattern()
			if (!f.noRoots || isFile) && root != "." && (!root.Known() || Covers(name.show("", true), name.isPattern(), string(root.base()))) {
				paths = append(paths, root)
			}
		}
	}
	return paths
}

func (f *finder) list(names []Word) {
	f.say(joinWords(f.paths(names), "\n") + "\n")
	f.acted = true
}

func (f *finder) exec(names []Word, inFolder bool) {
	var argv []Word
	for len(f.operands) > 0 && f.operands[0] != ";" && (f.operands[0] != "+" || len(argv) == 0 || argv[len(argv)-1] != "{}") {
		argv = append(argv, f.shift())
	}
	if f.shift() == "" || slices.ContainsFunc(argv, Word.hasHole) {
		f.hidden(UnsupportedCommand, "where find's command ends is not clear")
	}
	for _, found := range f.paths(names) {
		dir := f.dir
		if inFolder {
			dir, found = resolve(dir, found.dir()), "./"+found.base()
		}
		f.when(onSuccess, func() { f.spawn(dir, f.substituted(argv, "{}", found)) })
	}
	f.acted = true
}
