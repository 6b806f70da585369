package shell

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

const tarOptions = "-c|--create -r|--append -u|--update -x|--extract|--get -t|--list -d|--diff|--compare --delete -f|--file= -C|--directory= -O|--to-stdout " +
	"+zjJZavpkmhoSwWU --gzip --gunzip --bzip2 --xz --zstd --lzma --auto-compress --verbose --preserve-permissions --same-permissions --no-same-permissions " +
	"--same-owner --no-same-owner --numeric-owner --keep-old-files --skip-old-files --overwrite --dereference --wildcards --no-wildcards --anchored --null --totals " +
	"--no-recursion --one-file-system --exclude-vcs --exclude-vcs-ignores --exclude-caches --ignore-failed-read --xattrs --no-xattrs --acls --remove-files " +
	"--exclude= --strip-components= --owner= --group= --mode= --mtime= --sort= --warning= -H|--format= -b|--blocking-factor= -N|--newer= --transform|--xform= " +
	"-X|--exclude-from=:r -T|--files-from=:r,varies -g|--listed-incremental=:w -P|--absolute-names -I|--use-compress-program=:code --to-command=:code"

const compressOptions = "-c|--stdout|--to-stdout -d|--decompress|--uncompress -k|--keep -t|--test -l|--list -S|--suffix= -r|--recursive +fqvnNze -NUM --force --quiet " +
	"--verbose --fast --best --no-name --rsyncable --rm -o="

func archivers() []program {
	return []program{
		{names: "tar,gtar,bsdtar", style: raw, then: tar},
		{names: "gzip,gunzip,pigz", options: compressOptions, then: compressor(".gz")},
		{names: "bzip2,bunzip2", options: compressOptions, then: compressor(".bz2")},
		{names: "xz,unxz", options: compressOptions + " -T|--threads=", then: compressor(".xz")},
		{names: "zstd,unzstd", options: compressOptions + " -T|--threads=?", then: compressor(".zst")},
		{names: "zip", style: raw, then: zip},
		{names: "unzip", options: "+oqnjauCLfXK +ltvpcZz1:dry -d= -P= -x", then: func(c *call) {
			archive := c.shift()
			c.touch(Read, archive)
			into, _ := c.given("-d")
			members := c.operands
			// After the archive, what looks like -l is the name of a member.
			before := c.stage.Argv[:max(0, slices.Index(c.stage.Argv, archive))]
			if len(members) > 0 && !slices.ContainsFunc(before, func(w Word) bool { return w.starts("-") && strings.ContainsAny(string(w), "ltvpcZz") }) {
				c.dry = false
			}
			if c.has("-x -j -C -L") {
				members = nil
			}
			c.extract(into, members)
		}},
		{names: "7z,7za", options: "-y -r -o=? -p=? -t=? -m=?", then: func(c *call) {
			switch verb, archive := c.shift(), c.shift(); {
			case verb.is("a u"):
				c.touch(Write, withExtension(archive, ".7z"))
				c.touch(Read, c.operands...)
			case verb.is("x e"):
				c.touch(Read, archive)
				into, _ := c.given("-o")
				c.extract(into, nil)
			case verb.is("l t"):
				c.touch(Read, archive)
			default:
				c.perform("varies", "")
			}
		}},
		{names: "ar", style: raw, then: func(c *call) {
			if verb, archive := c.shift(), c.shift(); verb.Known() && strings.Trim(string(verb), "-rcsuvqD") == "" {
				c.touch(Write, archive)
				c.touch(Read, c.operands...)
			} else if c.touch(Read, archive); !verb.is("t tv p") {
				c.perform("varies", "")
			}
		}},
	}
}

// extract records unpacking into a folder. The archive decides what lands there,
// so in the workspace's root that is no better than unknown.
func (c *call) extract(into Word, members []Word) {
	into = cmp.Or(into, ".")
	for _, member := range members {
		c.touch(Write, into+"/"+Word(strings.ReplaceAll(string(globbed(member)), anyName, anyDepth+"/"+anyName)))
	}
	if len(members) == 0 && resolve(c.dir, into) == Word(c.facts.Root) {
		c.perform("varies", "")
	} else if len(members) == 0 {
		c.touch(Write, into)
	}
}

func tar(c *call) {
	args := c.operands
	// In the old style, the first word holds the letters and their values follow in order.
	if len(args) > 0 && !args[0].starts("-") && args[0].Known() {
		letters, rest := args[0], args[1:]
		args = nil
		for _, letter := range string(letters) {
			if args = append(args, "-"+Word(letter)); strings.ContainsRune("fCbHNXTgI", letter) && len(rest) > 0 {
				args, rest = append(args, rest[0]), rest[1:]
			}
		}
		args = append(args, rest...)
	}
	// -C applies to the operands after it.
	p := &program{options: tarOptions, style: ordered}
	var members, names []Word
	folder := Word(".")
	for seen := 0; ; {
		c.operands = nil
		c.parse(p, "", args)
		for _, o := range c.options[seen:] {
			if c.perform(o.deeds, o.value); strings.HasPrefix(o.names, "-C") {
				folder = resolve(folder, o.value)
			}
		}
		if seen = len(c.options); len(c.operands) == 0 {
			break
		}
		members, names, args = append(members, resolve(folder, c.operands[0])), append(names, c.operands[0]), c.operands[1:]
	}
	archive, _ := c.given("-f")
	if isRemote(archive) {
		c.contact(archive)
		archive = ""
	}
	switch {
	case c.has("-c -r -u --delete"):
		c.touch(Write, archive)
		if c.touch(Read, members...); c.has("--remove-files") {
			c.touch(Delete, members...)
		}
	case c.has("-x") && !c.has("-O"):
		c.touch(Read, archive)
		// -g deletes what the archive lacks, and a -C after a member does not move it.
		if c.has("-P --transform -g") || len(c.all("-C")) > 1 || len(names) > 0 && members[0] != resolve(folder, names[0]) {
			c.perform("varies", "")
		}
		if c.has("--strip-components --wildcards") {
			names = nil
		}
		c.extract(folder, names)
	default:
		c.touch(Read, archive)
	}
	if slices.ContainsFunc(names, Word.hasHole) {
		c.perform("varies", "")
	}
}

func withExtension(file Word, extension Word) Word {
	if file == "-" || file.base().has(".") {
		return file
	}
	return file + extension
}

func zip(c *call) {
	// The patterns after -x or -i only narrow what is read.
	args, skipping := []Word{}, false
	for _, arg := range c.operands {
		if skipping = arg.is("-x -i --exclude --include") || skipping && !arg.starts("-"); !skipping {
			args = append(args, arg)
		}
	}
	c.operands = nil
	c.parse(&program{options: "+rqvjufyXDogeFS -NUM --recurse-paths --quiet --junk-paths -P= -Z= -m|--move -d|--delete"}, "", args)
	if c.touch(Write, withExtension(c.shift(), ".zip")); !c.has("-d") {
		c.touch(Read, c.operands...)
	}
	if c.has("-m") {
		c.touch(Delete, c.operands...)
	}
}

func compressor(extension Word) func(*call) {
	return func(c *call) {
		output, _ := c.given("-o")
		c.touch(Write, output)
		if c.touch(Read, c.operands...); c.has("-c -t -l") {
			if extension != ".gz" && !c.has("-c") && c.has("-d -z") {
				c.perform("varies", "") // the last mode wins
			}
			return
		}
		suffix, _ := c.given("-S")
		suffix = cmp.Or(suffix, extension)
		for _, file := range c.operands {
			if file == "-" {
				continue
			}
			if c.has("-r") {
				c.perform("w,d", file)
				continue
			}
			result := file + suffix
			if c.has("-d") || strings.Contains(c.name, "un") {
				if result = file.trimSuffix(string(suffix)); Word(path.Ext(string(file))).is(".tgz .tbz2 .txz") {
					result = file.trimSuffix(path.Ext(string(file))) + ".tar"
				} else if result == file || c.has("-N") {
					c.perform("varies", "")
				}
			}
			if output == "" {
				c.touch(Write, result)
			}
			if c.has("--rm") || !c.has("-k") && extension != ".zst" {
				c.touch(Delete, file)
			}
		}
	}
}
