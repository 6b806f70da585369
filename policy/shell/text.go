package shell

import (
	"path"
	"slices"
	"strconv"
	"strings"
)

const grepOptions = "* -e|--regexp= -f|--file=:r -A|--after-context= -B|--before-context= -C|--context= -m|--max-count= -l|--files-with-matches -L|--files-without-match "

// textTools read and print.
func textTools() []program {
	return []program{
		{names: "cat", options: "* -n|--number -b -s -A -E -T -v -e -t", operands: "r", then: func(c *call) {
			if len(c.options) == 0 && (len(c.operands) == 0 || len(c.operands) == 1 && c.operands[0] == "-") {
				c.say(c.in.text)
				c.out.remote = c.out.remote || c.in.remote
			}
			c.out.remote = c.out.remote || slices.ContainsFunc(c.operands, func(w Word) bool { return c.changed[resolve(c.dir, w)] })
		}},
		{names: "head,tail", options: "* -n|--lines= -c|--bytes= -s|--sleep-interval= --pid=", operands: "r", then: keepsLines("-c")},
		{names: "sort", operands: "r", then: keepsLines("-o"), options: "* -o|--output=:w -k|--key= -t|--field-separator= -S|--buffer-size= -T|--temporary-directory=:mkdir " +
			"--parallel= --compress-program=:code --files0-from=:varies --random-source=:r"},
		{names: "uniq", options: "* -c|--count -f|--skip-fields= -s|--skip-chars= -w|--check-chars=", operands: "r w", then: keepsLines("-c")},
		{names: "wc,du", options: "* --files0-from=:varies -d|--max-depth= -B|--block-size= -t|--threshold= --exclude= -X|--exclude-from=:r", operands: "r"},
		{names: "md5sum,sha1sum,sha224sum,sha256sum,sha384sum,sha512sum,b2sum,cksum,sum,shasum,md5", options: "* -a|--algorithm= -l|--length= -c|--check:varies", operands: "r"},
		{names: "rev,tsort,zcat,bzcat,xzcat,more,readlink,readelf,size,lsattr,getfacl,df,colordiff,zipinfo,dircolors", options: "*", operands: "r"},
		{names: "nm", options: "* --plugin=:code", operands: "r"},
		{names: "zstdcat", options: "+cdfqv -o=:w", operands: "r"},
		{names: "less", options: "+NSRFXriMme", operands: "r"},
		{names: "bat,batcat", options: "+pnAP --plain --number -l|--language= -r|--line-range= --style= --color= --paging=", operands: "r"},
		{names: "tac", options: "* -s|--separator=", operands: "r"},
		{names: "nl", options: "* +bdfhilnsvw=", operands: "r"},
		{names: "cut", options: "* -b|--bytes= -c|--characters= -d|--delimiter= -f|--fields= --output-delimiter=", operands: "r"},
		{names: "paste", options: "* -d|--delimiters=", operands: "r"},
		{names: "join", options: "* +aejotv12=", operands: "r"},
		{names: "comm", options: "* --output-delimiter=", operands: "r"},
		{names: "fold,fmt,base32,basenc", options: "* -w|--width= -p|--prefix= -g=", operands: "r"},
		{names: "base64", options: "* -w|--wrap= -b= -o|--output=:w", operands: "r"},
		{names: "expand,unexpand", options: "* -t|--tabs=", operands: "r"},
		{names: "column", options: "* +scoNRTWHlEO=", operands: "r"},
		{names: "pr", options: "* +hlwWoN=", operands: "r"},
		{names: "od", options: "* +AjNSt=", operands: "r"},
		{names: "hexdump,hd", options: "* +ens= -f=:r", operands: "r"},
		{names: "strings", options: "* +nte=", operands: "r"},
		{names: "objdump", options: "* +jMmb=", operands: "r"},
		{names: "xxd", options: "* -c|-cols= -g= -l|-len= -s|-seek= -o= -n|-name=", operands: "r w", style: oneDash},
		{names: "file", options: "* -f|--files-from=:varies -m|--magic-file=:r +eFP= -C|--compile:varies", operands: "r"},
		{names: "stat", options: "* -c|--format= --printf=", operands: "r"},
		{names: "cmp", options: "* -i|--ignore-initial= -n|--bytes=", operands: "r r -"},
		{names: "diff", options: "* +CUWIFDLS= -x|--exclude= -X|--exclude-from=:r --label= --from-file=:r --to-file=:r", operands: "r"},
		{names: "diff3,sdiff", options: "* +wLI= -o|--output=:w --diff-program=:code", operands: "r"},
		{names: "shuf", options: "* -n|--head-count= -i|--input-range= -e|--echo -o|--output=:w --random-source=:r", then: func(c *call) {
			if !c.has("-e") {
				c.touch(Read, c.operands...)
			}
		}},
		{names: "iconv", options: "* -f|--from-code= -t|--to-code= -o|--output=:w", operands: "r"},
		{names: "ls,dir,vdir,eza,exa", options: "* -l -R -I|--ignore= -w|--width= -T|--tabsize= -L|--level=? --hide= --sort= --time-style=", operands: "r", style: here, then: func(c *call) {
			// A name with an extension is taken for a file, whose name is all that ls prints.
			if len(c.operands) == 1 && c.operands[0].isPattern() && Word(path.Ext(string(c.operands[0]))).Known() && path.Ext(string(c.operands[0])) != "" && !c.has("-l -R") {
				c.say(c.operands[0] + "\n")
			}
		}},
		{names: "tree", options: "* +LPIHT= -o=:w -R:varies --filelimit= --charset= --sort=", operands: "r", style: here},
		{names: "cloc,tokei,scc", options: "+f --by-file --exclude-dir= -e|--exclude=", operands: "r", style: here},
		{names: "grep,egrep,fgrep,zgrep", then: search, options: grepOptions + "-r|-R|--recursive|--dereference-recursive -d|--directories= -D|--devices= " +
			"--include= --exclude= --exclude-dir= --exclude-from=:r --label= -o|--only-matching -c|--count -n|--line-number -b -H"},
		{names: "rg,ag,ack", then: search, options: grepOptions + "-g|--glob= --iglob= -t|--type= -T|--type-not= --type-add= -j|--threads= -M|--max-columns= -d|--max-depth= " +
			"-r|--replace= -E|--encoding= --color= --colors= --sort= --sortr= --max-filesize= --ignore-file=:r --files --pre=:code --hostname-bin=:code --pager=:code -o -c -n " +
			"--pre-glob= --engine= --dfa-size-limit= --regex-size-limit= --type-clear= --context-separator= --field-context-separator= --field-match-separator= " +
			"--hyperlink-format= --path-separator= --generate="},
		{names: "jq", operands: "- r", options: "* --arg== --argjson== --slurpfile==:r --rawfile==:r --indent= -L= -f|--from-file --slurp --args --jsonargs", then: func(c *call) {
			if c.has("-f") {
				c.touch(Read, c.shift())
			}
		}},
		{names: "yq", options: "+rnePCMNjyYc -i|--inplace|--in-place -o|--output-format= -p|--input-format= -I|--indent=", then: func(c *call) {
			if c.shift().is("e eval ea eval-all") {
				c.shift()
			}
			if c.touch(Read, c.operands...); c.has("-i") {
				c.touch(Write, c.operands...)
			}
		}},
		{names: "tr,expr,yes,sleep,factor,uname,whoami,id,groups,nproc,arch,tty,printenv,which,whereis,whatis,locale,uptime,free,ps,pgrep,pidof,who,w,logname,users," +
			"cal,getconf,numfmt,bc,lscpu,lsblk,lsof,vmstat,netstat,top,clear,tput,uuidgen,envsubst,lsb_release,sw_vers,sync,pathchk,pstree", options: "*"},
		{names: "getent", options: "* -s|--service=", then: func(c *call) {
			if c.shift().has("hosts") {
				c.perform("net", "")
			}
		}},
		{names: "hostname", options: "+fsiId", operands: "priv"},
		{names: "ss", options: "* -K|--kill:proc -D|--diag=:w -F|--filter=:r -r|--resolve:net"},
		{names: "date", options: "* -d|--date= -r|--reference=:r -f|--file=:r -s|--set=:priv -I=? -v=", then: date},
		{names: "seq", options: "* -w|--equal-width -s|--separator= -f|--format=", then: seq},
		{names: "basename", options: "-a|--multiple -z|--zero -s|--suffix=", then: func(c *call) {
			if name := c.shift(); len(c.options) == 0 && !name.hasHole() && !name.base().has(anyDepth) {
				if suffix := c.shift(); suffix.Known() && suffix != name.base() && (name.Known() || name.ends(string(suffix))) {
					c.say(name.base().trimSuffix(string(suffix)) + "\n")
				}
			}
		}},
		{names: "dirname", options: "-z|--zero", then: func(c *call) {
			if len(c.operands) == 1 && !c.operands[0].hasHole() && !c.operands[0].has("..") {
				c.say(c.operands[0].trimSuffix("/").dir() + "\n")
			}
		}},
		{names: "realpath", options: "* --relative-to= --relative-base=", then: func(c *call) {
			if len(c.operands) == 1 && len(c.options) == 0 && c.dir.starts("/") {
				c.say(resolve(c.dir, c.operands[0]) + "\n")
			}
		}},
		{names: "sed,gsed", then: sed, options: "+nErsuz --quiet --silent --regexp-extended --separate --unbuffered --null-data --posix --debug --sandbox --follow-symlinks " +
			"-l|--line-length= -e|--expression= -f|--file=:r,code -i|--in-place=?"},
		{names: "awk,gawk,mawk,nawk", options: "-F|--field-separator= -v|--assign= -f|--file=:r,code -i|--include= --posix --csv", style: ordered, then: awk},
		{names: "perl", options: "+pnalwWsT -0=? -C=? -F=? -i=? -e|-E= -I= -M|-m=:code -c:code -v", style: ordered, then: perl},
	}
}

// keepsLines is for a filter that prints some of its input's lines, unless one of
// the options is given. Lines that match a pattern still do.
func keepsLines(unless string) func(*call) {
	return func(c *call) {
		if len(c.operands) == 0 && c.in.text.isPattern() && !c.has(unless) {
			c.say(c.in.text)
		}
	}
}

func search(c *call) {
	if !c.has("-e -f --files") {
		c.shift()
	}
	keepsLines("-o -c -n -b -H -l -L -r")(c)
	if len(c.operands) == 0 && (c.has("-r -d") || !strings.HasSuffix(c.name, "grep")) {
		c.operands = []Word{"."}
	}
	c.touch(Read, c.operands...)
}

// date prints digits, which cannot lead a path elsewhere, for the usual formats.
func date(c *call) {
	if len(c.operands) != 1 || !c.operands[0].Known() {
		return
	}
	if !c.operands[0].starts("+") {
		c.perform("priv", "")
		return
	}
	pieces := strings.Split(string(c.operands[0][1:]), "%")
	text := pieces[0]
	for _, piece := range pieces[1:] {
		if piece == "" || !strings.Contains("YymdHMSsFTNj", piece[:1]) {
			return
		}
		text = strings.TrimSuffix(text, anyName) + anyName + piece[1:]
	}
	c.say(Word(text) + "\n")
}

func seq(c *call) {
	bounds := []int{1, 1, 0} // first, step, last
	places := [][]int{nil, {2}, {0, 2}, {0, 1, 2}}
	if len(c.operands) == 0 || len(c.operands) > 3 || c.has("-w -s -f") {
		return
	}
	for i, operand := range c.operands {
		n, err := strconv.ParseInt(string(operand), 10, 32)
		if bounds[places[len(c.operands)][i]] = int(n); err != nil {
			return
		}
	}
	if bounds[1] > 0 && (bounds[2]-bounds[0])/bounds[1] < 256 {
		for n := bounds[0]; n <= bounds[2]; n += bounds[1] {
			c.say(number(n) + "\n")
		}
	}
}
