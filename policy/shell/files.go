package shell

import (
	"cmp"
	"path"
	"strconv"
	"strings"
)

const placeOptions = "-t|--target-directory= -T|--no-target-directory -b --backup=? -S|--suffix= -f|--force -i|--interactive -v|--verbose -Z --context=? --strip-trailing-slashes "

// fileTools make, move and remove files.
func fileTools() []program {
	return []program{
		{names: "rm", options: "+fiIrRdv --force --recursive --dir --verbose --interactive=? --one-file-system --preserve-root=? --no-preserve-root", operands: "d"},
		{names: "unlink,trash,trash-put", operands: "d"},
		{names: "rmdir", options: "-p|--parents -v|--verbose --ignore-fail-on-non-empty", then: func(c *call) {
			for _, folder := range c.operands {
				c.record(Delete, folder, Effect{Folder: true})
				for up := folder.trimSuffix("/").dir(); c.has("-p") && !up.is(". / .."); up = up.dir() {
					c.record(Delete, up, Effect{Folder: true, Certainty: Possible})
				}
			}
		}},
		{names: "shred", options: "+fvxz -n|--iterations= -s|--size= -u --remove=?", operands: "w", does: "destroy", then: func(c *call) {
			if c.has("-u --remove") {
				c.touch(Delete, c.operands...)
			}
		}},
		{names: "mkdir", options: "-p|--parents -v|--verbose -m|--mode= -Z", operands: "mkdir"},
		{names: "mkfifo", options: "-m|--mode=", operands: "w"},
		{names: "touch", options: "+acfhm --no-create --no-dereference -d|--date= -t= --time= -r|--reference=:r", operands: "w"},
		{names: "truncate", options: "-c|--no-create -o|--io-blocks -s|--size= -r|--reference=:r", operands: "w"},
		{names: "fallocate", options: "-l|--length= -o|--offset= +cdinpvxz", operands: "w"},
		{names: "tee,sponge", options: "-a|--append -i|--ignore-interrupts -p --output-error=?", then: func(c *call) {
			c.remote, c.out.remote = c.in.remote, c.out.remote || c.in.remote
			c.touch(Write, c.operands...)
			c.say(c.in.text)
		}},
		{names: "dos2unix,unix2dos", options: "+qkfv", operands: "r,w"},
		{names: "chmod", options: "+cfvRHLP --changes --silent --quiet --verbose --recursive --preserve-root --reference=:r +rwxXst=?", then: func(c *call) {
			mode, _ := c.given("-r -w -x -X -s -t")
			if !c.has("--reference -r -w -x -X -s -t") {
				mode = c.shift()
			}
			if c.touch(Write, c.operands...); setsID(mode) {
				c.perform("priv", "")
			}
		}},
		{names: "chown,chgrp", options: "+cfvRHLPh --changes --silent --quiet --verbose --recursive --no-dereference --from= --reference=:r", does: "priv", then: func(c *call) {
			if !c.has("--reference") {
				c.shift()
			}
			c.touch(Write, c.operands...)
		}},
		{names: "cp", then: place, options: placeOptions + "-r|-R|--recursive -a|--archive +dHLPpnuxls --no-clobber --update=? --preserve=? --no-preserve= --parents " +
			"--dereference --no-dereference --link --symbolic-link --reflink=? --sparse= --remove-destination --one-file-system --attributes-only"},
		{names: "mv", options: placeOptions + "-n|--no-clobber -u --update=?", then: place},
		{names: "ln,link", options: placeOptions + "-s|--symbolic -n|--no-dereference -r|--relative +LPh", then: func(c *call) {
			if len(c.operands) == 1 && !c.has("-t") {
				c.operands = append(c.operands, ".")
			}
			place(c)
		}},
		{names: "install", options: placeOptions + "+cCDps --compare --preserve-timestamps --strip -d|--directory -m|--mode= -o|--owner=:priv -g|--group=", then: func(c *call) {
			if !c.has("-d") {
				place(c)
				return
			}
			for _, folder := range c.operands {
				c.perform("mkdir", folder)
			}
		}},
		{names: "dd", then: func(c *call) {
			for _, operand := range c.operands {
				if key, file, _ := operand.cut("="); key == "if" {
					c.touch(Read, file)
				} else if key == "of" {
					c.touch(Write, file)
				}
			}
		}},
		{names: "split", then: pieces("x"), options: "-a|--suffix-length= -b|--bytes= -C|--line-bytes= -l|--lines= -n|--number= -t|--separator= +dxeu -NUM --numeric-suffixes=? " +
			"--additional-suffix= --verbose --filter=:code"},
		{names: "csplit", options: "-f|--prefix= -b|--suffix-format= -n|--digits= +ksqz --quiet --silent --keep-files --elide-empty-files --suppress-matched", then: pieces("xx")},
		{names: "mktemp", options: "-d|--directory -q|--quiet -u|--dry-run:dry -t -p= --tmpdir=? --suffix=", then: mktemp},
		{names: "patch", then: patch, options: "-p|--strip= -i|--input=:r -o|--output=:w -d|--directory=:cd -r|--reject-file=:w -F|--fuzz= --dry-run:dry -b|--backup " +
			"+RNfstulEcn --reverse --forward --force --silent --batch --verbose --binary --no-backup-if-mismatch"},
		{names: "apply_patch", then: applyPatch},
		{names: "rename", options: "+vf -n|--no-act:dry", does: "varies"},
		{names: "mkfs,mkfs.ext4,mkfs.xfs,mkswap,fdisk,parted,wipefs", options: "*", does: "priv,destroy,varies"},
		{names: "find", style: raw, then: find},
		{names: "fd,fdfind", operands: "- r", options: "* -e|--extension= -t|--type= -d|--max-depth= -E|--exclude= -S|--size= -c|--color= -j|--threads= " +
			"--changed-within= --changed-before= --base-directory=:cd --search-path=:r -x|--exec:code -X|--exec-batch:code"},
	}
}

// setsID reports whether a mode of chmod sets the user or group ID bit.
func setsID(mode Word) bool {
	if bits, err := strconv.ParseUint(strings.TrimLeft(string(mode), "+="), 8, 32); err == nil {
		return bits&0o6000 != 0
	}
	return mode.has("s") && (mode.has("+") || mode.has("="))
}

// place follows cp, mv, ln and install, which put sources at or in a target.
func place(c *call) {
	sources := c.operands
	target, isFolder := c.given("-t")
	if !isFolder {
		if len(sources) == 0 {
			return
		}
		sources, target = sources[:len(sources)-1], sources[len(sources)-1]
		if len(sources) == 0 && target.Many() {
			sources = []Word{target}
		}
		isFolder = !c.has("-T") && (len(sources) > 1 || target.base().is(". ..") || target == c.home() || target == "/tmp" ||
			c.folders[resolve(c.dir, target)] || resolve(c.dir, target) == Word(c.facts.Root))
	}
	for _, source := range sources {
		to, name := target, source.base()
		// "new/" may also be the new name of a folder. Naming it covers both cases.
		movesFile := path.Ext(string(name)) != "" || name.isPattern() || !c.has("-r -a") && !strings.HasSuffix(c.name, "mv")
		switch {
		case c.has("--parents"):
			to += "/" + source
		case source.hasHole() && (isFolder || target.ends("/")):
			to += "/" + anyName
		case isFolder || target.ends("/") && movesFile && !c.has("-T"):
			to += "/" + name
		}
		switch c.name {
		case "mv", "git mv":
			c.touch(Delete, source)
		case "cp", "install":
			c.touch(Read, source)
		default:
			if !c.has("-s") {
				c.touch(Read, source)
			}
		}
		if c.touch(Write, to); c.name == "ln" || c.name == "link" || c.name == "cp" && c.has("-s -l --symbolic-link --link") {
			c.links = append(c.links, resolve(c.dir, to))
		}
		if suffix, named := c.given("-S"); named || c.has("-b --backup") {
			if method, _ := c.given("--backup"); method != "" && !method.is("simple never") {
				c.mayTouch(Write, to+".~"+anyName+"~")
			}
			c.mayTouch(Write, to+cmp.Or(suffix, "~"))
		}
	}
}

func pieces(prefix Word) func(*call) {
	return func(c *call) {
		c.touch(Read, c.shift())
		named, _ := c.given("--prefix")
		if c.name == "split" {
			named = c.shift()
		}
		c.touch(Write, cmp.Or(named, prefix)+anyName)
	}
}

func mktemp(c *call) {
	template := c.shift()
	folder, inFolder := c.given("-p --tmpdir")
	if template == "" || inFolder || c.has("-t") {
		if folder == "" {
			if folder = c.value("TMPDIR"); folder == holeEnv || folder == "" {
				folder = "/tmp"
			}
		}
		template = folder + "/" + cmp.Or(template, "tmp.XXX")
	}
	if before, _, ok := template.cut("XXX"); ok {
		template = before
	}
	c.touch(Write, template+anyName)
	c.say(template + anyName + "\n")
}

func patch(c *call) {
	file := c.shift()
	switch c.touch(Read, c.operands...); {
	case file == "":
		c.perform("varies", "")
	case c.has("-o"):
		c.touch(Read, file)
		file, _ = c.given("-o")
	default:
		c.perform("r,w", file)
		if c.has("-b") {
			c.touch(Write, file+".orig")
		} else if !c.has("--no-backup-if-mismatch") {
			c.mayTouch(Write, file+".orig")
		}
	}
	if file != "" && !c.has("-r") {
		c.mayTouch(Write, file+".rej")
	}
}
