package shell

import "strings"

const (
	ghOptions = "* -R|--repo= -t|--title= -b|--body= -F|--body-file|--notes-file=:r -q|--jq= --json= -l|--label= -B|--base= -H|--head= -L|--limit= -S|--search= -n|--notes= " +
		"--web:code --attach=:r"
	// Every subcommand of kubectl takes these.
	kubectlOptions = "-n|--namespace= --context= --kubeconfig|--client-key|--client-certificate|--certificate-authority=:r --cache-dir|--profile-output=:w --profile=:w=profile.pprof"
	kubectlFiles   = "* -f|--filename=:r -k|--kustomize=:r "
	// What a container does is out of sight, and it may be given any folder.
	container = "proc,code"
)

// services are the clients of forges, container engines, clouds and the system itself.
func services() []program {
	return []program{
		{names: "gh", style: dispatches, does: "net"},
		{names: "gh version|help|completion", options: "*"},
		{names: "gh pr,gh issue,gh run,gh workflow,gh release,gh repo,gh label,gh gist,gh auth,gh secret,gh variable,gh cache", options: "-R|--repo=", style: dispatches, does: "net"},
		{names: "gh status|search,gh pr list|view|status|diff|checks|edit|review|ready|reopen|update-branch," +
			"gh issue list|view|status|edit|close|reopen|pin|unpin|lock,gh run view|watch|rerun|cancel,gh workflow list|view|enable|disable," +
			"gh release list|view|edit,gh repo list|view|edit,gh label list|create|edit,gh gist list|view,gh auth status,gh secret list,gh variable list|get,gh cache list",
			options: ghOptions + " -w:code", does: "net"},
		{names: "gh run list", options: ghOptions + " -w|--workflow=", does: "net"},
		{names: "gh pr create", options: ghOptions + " -w|-e|--editor:code --recover=:r -T|--template=:r", does: "net"},
		{names: "gh issue create|comment,gh pr comment", options: ghOptions + " -w|-e|--editor:code --recover=:r -T|--template= --delete-last:destroy", does: "net"},
		{names: "gh secret set,gh variable set", options: "* -b|--body= -f|--env-file=:r -e|--env= -o|--org= -r|--repos=", does: "net"},
		{names: "gh workflow run", options: "* -F|--field= -f|--raw-field= -r|--ref=", does: "net", then: ghFields},
		{names: "gh browse", options: "* -n|--no-browser -b|--branch=", does: "net", then: func(c *call) {
			if !c.has("-n") {
				c.perform("code", "")
			}
		}},
		{names: "gh pr merge|close", options: ghOptions + " -d|--delete-branch:destroy,repo,varies", does: "net"},
		{names: "gh pr checkout,gh repo sync|fork|create", options: "*", does: "net,repo,varies"},
		{names: "gh issue delete,gh run delete,gh release delete|delete-asset,gh repo delete|archive,gh label delete,gh gist delete,gh secret delete,gh variable delete,gh cache delete",
			options: "* --cleanup-tag:repo", does: "net,destroy"},
		{names: "gh release create|upload", options: ghOptions + " --target=", operands: "- r", does: "net"},
		{names: "gh gist create", options: "* -d|--desc= -f|--filename= -w|--web:code", operands: "r", does: "net"},
		{names: "gh run download,gh release download", options: "* -D|--dir= -O|--output=:w -p|--pattern= -n|--name= -R|--repo=", does: "net", then: func(c *call) {
			if into, _ := c.given("-D"); !c.has("-O") {
				c.extract(into, nil)
			}
		}},
		{names: "gh repo clone", then: func(c *call) {
			if c.dashes >= 0 {
				c.operands = c.operands[:c.dashes]
			}
			gitClone(c)
		}},
		{names: "gh auth token", options: "*", does: "r=~/.config/gh/hosts.yml"},
		{names: "gh api", options: "* -X|--method= -f|--raw-field= -F|--field= -H|--header= -q|--jq= -t|--template= --input=:r", does: "net", then: func(c *call) {
			if method, _ := c.given("-X"); strings.EqualFold(string(method), "delete") {
				c.perform("destroy", "")
			}
			ghFields(c)
		}},

		{names: "docker,podman", options: "-H|--host=:net -c|--context=:net -l|--log-level= -D|--debug -v", style: dispatches},
		{names: "docker container,docker image,docker volume,docker network,docker system,docker buildx,docker builder,docker context", style: dispatches},
		{names: "docker ps|images|logs|inspect|version|info|stats|top|port|history|diff|events,docker container ls|list|inspect|logs,docker image ls|list|inspect|history," +
			"docker volume ls|inspect,docker network ls|inspect,docker system df|info,docker context ls|show,docker compose ps|logs|ls|images|top|version", options: "* -f -t"},
		{names: "docker pull|push|search,docker image pull|push,docker compose pull|push", options: "*", does: "net"},
		{names: "docker login|logout", options: "*", does: "net,w=~/.docker/config.json"},
		{names: "docker stop|kill|pause|unpause|tag|rename|wait,docker container stop|kill,docker image tag,docker volume create,docker network create|connect|disconnect," +
			"docker compose stop|kill|pause", options: "*", does: "proc"},
		{names: "docker rm|rmi,docker container rm|prune,docker image rm|prune,docker volume rm|prune,docker network rm|prune,docker system prune,docker builder prune," +
			"docker buildx prune,docker compose down|rm", options: "* -f", does: "proc,destroy"},
		{names: "docker build,docker image build,docker buildx build,docker compose build|up|run|create", options: "* -f|--file=:r --iidfile=:w", does: "net," + container},
		{names: "docker exec|start|restart|attach,docker container exec|start|restart,docker compose exec|start|restart", options: "* -e|--env= -u|--user= -w|--workdir= --env-file=:r --privileged:priv", style: ordered, does: container},
		{names: "docker run|create,docker container run|create", style: ordered, does: "net," + container, then: mounts,
			options: "* -v|--volume= --mount= -e|--env= --env-file=:r -p|--publish= -w|--workdir= -u|--user= --name= --network= --entrypoint= --platform= -l|--label= -m= --cidfile=:w --label-file=:r --privileged:priv"},
		{names: "docker save|export", options: "* -o|--output=:w"},
		{names: "docker load", options: "* -i|--input=:r", does: "proc"},
		{names: "docker cp", options: "+aLq", does: "proc", then: func(c *call) {
			if source, target := c.shift(), c.shift(); isRemote(source) {
				c.touch(Write, target)
			} else {
				c.touch(Read, source)
			}
		}},
		{names: "docker compose,docker-compose", options: "-f|--file=:r -p|--project-name= --profile= --env-file=:r --project-directory=", style: dispatches},
		{names: "docker compose config", options: "* -o|--output=:w"},

		{names: "kubectl", options: kubectlOptions, style: dispatches, does: "net"},
		{names: "kubectl logs|top|explain|version|api-resources|cluster-info|events", options: "* --output-directory=:w", does: "net"},
		{names: "kubectl get|describe|rollout|scale|wait|label|annotate", options: kubectlFiles, does: "net"},
		{names: "kubectl apply|create|replace|patch", options: kubectlFiles + "--patch-file=:r --edit:code --prune|--force:destroy", does: "net"},
		{names: "kubectl diff", options: kubectlFiles, does: "net"},
		{names: "kubectl delete|drain", options: kubectlFiles, does: "net,destroy"},
		{names: "terraform,tofu", options: "-chdir=:cd", style: dispatches | oneDash, does: "net"},
		{names: "terraform destroy|apply", options: "*", does: "net,destroy,varies", style: oneDash},
		{names: "aws,gcloud,gsutil,az,helm,glab,rclone,vercel,netlify,fly,flyctl,heroku,wrangler,psql,mysql,mongosh,redis-cli", options: "*", does: "net,varies"},
		{names: "sqlite3", options: "*", operands: "r,w -", does: "code", style: oneDash},

		{names: "kill,pkill,killall", style: raw, does: "proc", then: func(*call) {}},
		{names: "systemctl", options: "--user --no-pager", style: dispatches, does: "priv,proc"},
		{names: "systemctl status|show|cat|is-active|is-enabled|list-units|list-unit-files", options: "*"},
		{names: "journalctl", options: "+fekrxb --no-pager --user -u|--unit= -n|--lines= -p= -o= -S|--since= -U|--until="},
		{names: "service,mount,umount,useradd,userdel,usermod,passwd,iptables,ufw,reboot,shutdown,sysctl,chroot,setcap,launchctl", options: "*", does: "priv,varies"},
		{names: "crontab", options: "-l -r:destroy,varies -e:varies", operands: "r,code"},
		{names: "apt,apt-get,dnf,yum,apk,brew,snap", options: "* -o=:code", style: dispatches},
		{names: "apt install|add|reinstall|upgrade|dist-upgrade|full-upgrade", does: "net,install,varies"},
		{names: "apt update", does: "net,varies"},
		{names: "apt remove|purge|autoremove|del|uninstall|clean|cleanup", does: "destroy,varies"},
		{names: "apt list|show|policy"},
		{names: "apt search|info", does: "net"},
	}
}

// ghFields records the files that fields take their values from.
func ghFields(c *call) {
	for _, field := range c.all("-F") {
		_, file, _ := field.cut("=@")
		c.touch(Read, file)
	}
}

// mounts records the folders that a container is given.
func mounts(c *call) {
	for _, volume := range c.all("--volume") {
		if host, rest, _ := volume.cut(":"); host.starts("/") || host.starts(".") || host.hasHole() {
			if c.mayTouch(Read, host); !rest.ends(":ro") {
				c.mayTouch(Write, host)
			}
		}
	}
}
