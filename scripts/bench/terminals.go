package main

import (
	"strings"
	"time"
)

func init() { suites["terminals"] = terminals }

func terminals(b *bench) {
	b.newHome()
	repo := b.smallRepository()
	term := func(args ...string) func() time.Duration {
		return b.timer(repo, append([]string{"docket", "term"}, args...)...)
	}
	script := func(command string) func() time.Duration {
		return b.timer(repo, "sh", "-c", "exec script -qec '"+command+"' /dev/null >/dev/null")
	}
	version := b.timer(repo, "docket", "--version")
	took := medians(41, term("run", "--", "true"), script("true"))
	compare("`term run -- true`, recorded", took[0], "`script`", took[1], 1)

	big := b.file("big", strings.Repeat(strings.Repeat("output ", 14)+".\n", 500_000))
	took = medians(3, term("run", "--tail", "10", "--", "cat", big), script("cat "+big))
	compare("50 MB through `term run --tail`", took[0], "`script`", took[1], 1)

	term("start", "--name", "sh", "--", "bash", "--norc")()
	defer term("stop", "--name", "sh")()
	took = medians(41, term("send", "--name", "sh", "echo hello"), version)
	compare("`term send` to bash, until the answer", took[0], "`docket --version`", took[1], 3)
	term("send", "--name", "sh", "--tail", "1", "cat "+big)()
	took = medians(41, term("read", "--name", "sh", "--screen"), version)
	compare("`term read --screen` after 50 MB", took[0], "`docket --version`", took[1], 2)
}
