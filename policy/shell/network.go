package shell

import (
	"cmp"
	"strings"
)

const sshOptions = "+46AaCfgKkNnqTtvXxYy +bcDeLlmpRJWO= -i=:r -F=:r,code -E=:w -o=:ssh"

const opensslOptions = "* -out=:w -writerand=:w -engine|-keygen_engine|-ssl_client_engine|-provider|-provider-path=:code "

func networkTools() []program {
	return []program{
		{names: "curl", then: curl, options: "+sSfLkvigGINnqZ46#0BlaR --silent --show-error --fail --fail-with-body --fail-early --location --insecure --verbose --include --head --get " +
			"--globoff --compressed --no-buffer --no-progress-meter --progress-bar --http1.1 --http2 --http3 --tlsv1.2 --tlsv1.3 --ipv4 --ipv6 --create-dirs --parallel --basic " +
			"--digest --retry-all-errors --retry-connrefused --path-as-is --remote-time -X|--request= -H|--header= -A|--user-agent= -e|--referer= -u|--user= --oauth2-bearer= " +
			"-m|--max-time= --connect-timeout= --retry= --retry-delay= --retry-max-time= --max-redirs= --max-filesize= --limit-rate= --proto= --noproxy= -r|--range= " +
			"-C|--continue-at= -z|--time-cond= -w|--write-out= -d|--data|--data-binary|--data-ascii|--json= --data-urlencode= --data-raw= -F|--form= --form-string= -b|--cookie= " +
			"-x|--proxy=:url --resolve=:net --connect-to=:net --unix-socket=:varies --url= -T|--upload-file=:r --cacert=:r -E|--cert=:r --key=:r --netrc-file=:r --netrc:r=~/.netrc " +
			"-K|--config=:r,net,varies -o|--output= --output-dir= -O|--remote-name|--remote-name-all -J|--remote-header-name:varies " +
			"-D|--dump-header=:w -c|--cookie-jar=:w --trace=:w --trace-ascii=:w --stderr=:w --etag-save=:w --etag-compare=:r"},
		{names: "wget", then: wget, options: "+qvcNS46d -n= --quiet --verbose --no-verbose --continue --timestamping --server-response --show-progress --progress= --no-check-certificate " +
			"--no-clobber --no-parent --https-only --spider:dry -t|--tries= -T|--timeout= -w|--wait= -U|--user-agent= --header= --user= --password= --method= --post-data= --body-data= " +
			"--limit-rate= --max-redirect= --post-file=:r --body-file=:r -O|--output-document= -P|--directory-prefix= -o|--output-file=:log -a|--append-output=:log --save-cookies=:log " +
			"--load-cookies=:r -i|--input-file=:r,net,varies -r|--recursive|-m|--mirror|-p|-x|--content-disposition:varies"},
		{names: "http,https,xh", options: "* -o|--output=:w -d|--download:varies --session=:varies", does: "net"},
		{names: "ping,ping6,traceroute,tracepath,mtr,host,nslookup,whois,telnet", options: "*", does: "net"},
		{names: "dig", options: "* -f=:r", does: "net"},
		{names: "nc,ncat,netcat", options: "+46nuvzNdk -l:net +wpqis= -e|-c|--exec|--sh-exec=:code,fetched -o=:w", operands: "url -"},
		{names: "ssh", options: sshOptions + " -V", style: ordered, then: func(c *call) {
			if host := c.shift(); host != "" {
				c.effect(Network, host)
				c.remote, c.out.remote = true, true
				if c.effect(Process, joinWords(c.operands, " ")); host.is("localhost 127.0.0.1") || len(c.operands) > 0 && c.operands[0].starts("-") {
					c.perform("code", "")
				}
			}
		}},
		{names: "scp", options: "+346BCOpqrTv +cJlP= -i=:r -F=:r,code -o=:ssh -S=:code", then: transfer},
		{names: "sftp,ftp,lftp,socat", options: "*", does: "net,varies"},
		{names: "rsync", then: transfer, options: "+avzrlptgoDhPuciqHAXSxWLKkmOJEICyd0 -R|--relative --archive --verbose --compress --recursive --links --perms --times --human-readable --progress --partial " +
			"--update --checksum --itemize-changes --quiet --stats --copy-links --inplace --size-only --existing --ignore-existing --prune-empty-dirs --no-perms --no-owner --no-group --mkpath " +
			"--info= --exclude= --include= -f|--filter= --chmod= --chown= --bwlimit= --timeout= --port= --max-size= --min-size= --link-dest=:r --exclude-from=:r --include-from=:r --files-from=:r " +
			"--log-file=:log -n|--dry-run|--list-only:dry --delete|--del|--delete-after|--delete-before|--delete-during|--delete-excluded --remove-source-files -e|--rsh="},
		{names: "ssh-keygen", options: "+qylvo +tbCNPmEa= -f=", then: func(c *call) {
			key, named := c.given("-f")
			if !named {
				key = c.home() + "/.ssh/id_" + anyName
			}
			if c.has("-y -l") {
				c.touch(Read, key)
			} else {
				c.touch(Write, key, key+".pub")
			}
		}},
		{names: "ssh-keyscan", options: "* -f=:r", does: "net"},
		{names: "ssh-copy-id", options: "* -i=:r -o=:ssh -F=:r,code", does: "net,priv"},
		{names: "openssl", style: dispatches | oneDash},
		{names: "openssl version|rand|base64|enc|x509|req|genrsa|genpkey|rsa|pkey|ecparam", options: opensslOptions +
			"-in|-key|-signkey|-CAkey|-kfile|-extfile|-config=:r -keyout=:w -CA=:r,varies -CAserial=:w -CAcreateserial:varies", style: oneDash},
		{names: "openssl dgst|sha1|sha256|sha512|md5", options: opensslOptions + "-hmac= -sign|-verify|-prverify|-signature=:r", operands: "r", style: oneDash},
		{names: "openssl s_client", options: opensslOptions + "-keylogfile|-sess_out|-msgfile=:w -key|-cert=:r", does: "net", style: oneDash},
	}
}

// sshSetting judges the value of ssh -o.
func (c *call) sshSetting(setting Word) {
	key, value, _ := Word(strings.ToLower(setting.String())).cut("=")
	if !key.is("stricthostkeychecking batchmode connecttimeout serveraliveinterval serveralivecountmax identitiesonly loglevel port user passwordauthentication") &&
		(key != "userknownhostsfile" || value != "/dev/null") {
		c.perform("code", "")
	}
}

// isRemote reports whether a path is host:path.
func isRemote(p Word) bool {
	host, _, found := p.cut(":")
	return found && host != "" && !host.has("/")
}

// fileIn returns the last name in a URL's path.
func fileIn(url Word, withQuery bool) Word {
	url, _, _ = url.cut("#")
	url, query, asks := url.cut("?")
	if _, rest, ok := url.cut("://"); ok {
		url = rest
	}
	name := Word("")
	if url.hasHole() {
		return vague(url)
	} else if at := strings.LastIndexByte(string(url), '/'); at >= 0 {
		name = url[at+1:]
	}
	if asks && withQuery {
		name += "?" + query
	}
	return name
}

// unglobbed gives back the "?" of an unquoted URL, which matches no file.
func unglobbed(url Word) Word { return Word(strings.ReplaceAll(string(url), anyChar, "?")) }

func curl(c *call) {
	urls := append(c.all("--url"), c.operands...)
	for _, url := range urls {
		if c.contact(unglobbed(url)); url.starts("file:") && c.has("-T") {
			c.perform("varies", "")
		}
	}
	for _, data := range c.all("-d -H -w --data-urlencode -F") {
		if before, file, ok := data.cut("@"); ok && (before == "" || before.ends("=") && c.has("-F") || !before.has("=") && c.has("--data-urlencode")) {
			file, _, _ = file.cut(";")
			c.touch(Read, file)
		} else if _, file, ok := data.cut("=<"); ok && c.has("-F") {
			c.touch(Read, file)
		} else if data.has("%output{") {
			c.perform("varies", "")
		}
	}
	for _, jar := range c.all("-b") {
		if !jar.has("=") {
			c.touch(Read, jar)
		}
	}
	// What is no date names a file.
	if since, _ := c.given("-z"); !since.has(" ") {
		c.mayTouch(Read, Word(strings.TrimLeft(string(since), "+-=")))
	}
	if c.has("-n") {
		c.perform("r=~/.netrc", "")
	}
	outputs := c.all("-o")
	if c.has("-O") {
		for _, url := range urls {
			outputs = append(outputs, fileIn(unglobbed(url), false))
		}
	}
	for _, file := range outputs {
		if folder, ok := c.given("--output-dir"); ok && file != "-" {
			file = folder + "/" + file
		}
		if strings.ContainsAny(string(file), "#{[") && !c.has("-g --globoff") {
			file = holeValue
		}
		c.touch(Write, file)
	}
}

func wget(c *call) {
	folder, _ := c.given("-P")
	for _, url := range c.operands {
		if c.contact(unglobbed(url)); !c.has("-O") {
			name := cmp.Or(fileIn(unglobbed(url), true), "index.html")
			if name.has("%") {
				name = anyName
			}
			c.touch(Write, cmp.Or(folder, ".")+"/"+name)
		}
	}
	c.touch(Write, c.all("-O")...)
}

// transfer follows scp and rsync.
func transfer(c *call) {
	if shell, ok := c.given("--rsh"); ok && (!shell.Known() || shell != "ssh" && !shell.starts("ssh ")) {
		c.perform("code", "")
	} else if ok {
		ssh := &call{analyzer: c.analyzer, stage: c.stage, name: "ssh", dir: c.dir}
		ssh.interpret(&program{options: sshOptions}, splitWord(shell, " ")[1:])
	}
	// Only the plainest rules are sure to merge no file of further rules.
	for _, rule := range c.all("--filter") {
		if kind, _, _ := rule.cut(" "); !kind.is("- + exclude include P protect H hide") {
			c.perform("varies", "")
		}
	}
	if len(c.operands) == 0 {
		return
	}
	sources, target := c.operands[:len(c.operands)-1], c.operands[len(c.operands)-1]
	if len(sources) == 0 {
		sources, target = c.operands, ""
	}
	if isRemote(target) {
		if c.effect(Network, target); c.has("--delete") {
			c.perform("destroy", "")
		}
		target = ""
	}
	for _, source := range sources {
		if isRemote(source) {
			c.effect(Network, source)
			c.remote, c.out.remote = true, true
			_, source, _ = globbed(source).cut(":")
		} else if c.touch(Read, source); c.has("--remove-source-files") {
			c.touch(Delete, source)
		}
		to := target
		if target == "" {
			continue
		}
		if (target.ends("/") || target.base().is(". ..")) && !source.ends("/") && !c.has("--relative --files-from") && !source.hasHole() {
			to += "/" + source.base()
		}
		if c.touch(Write, to); c.has("--delete") {
			c.mayTouch(Delete, to)
		}
	}
}
