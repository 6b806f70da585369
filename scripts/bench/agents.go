package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"example.com/docket/engine/agent/agenttest"
)

func init() {
	suites["agents"] = agents
	suites["start"] = startUp
}

func startUp(b *bench) {
	dir := filepath.Dir(b.file("main.go", "package main\n\nfunc main() {}\n"))
	b.run(dir, "go", "build", "-o", "empty", "main.go")
	took := medians(101, b.timer(dir, "docket", "--version"), b.timer(dir, dir+"/empty"))
	compare("`docket --version`", took[0], "an empty Go program", took[1], 5)
}

// conversation runs an agent that makes calls reads in each of its turns.
func (b *bench) conversation(repo string, turns, calls int) (took time.Duration, requests []agenttest.Request) {
	turn := 0
	model := agenttest.NewModelFunc(func(agenttest.Request) (r agenttest.Reply) {
		turn++
		r.Text = strings.Repeat(fmt.Sprintf("Turn %d. ", turn), 100)
		for i := 0; i < calls && turn < turns; i++ {
			r.Calls = append(r.Calls, agenttest.Call{Tool: "read_file", Arguments: `{"path":"README"}`})
		}
		return r
	})
	defer model.Close()
	config := b.file("docket.toml", fmt.Sprintf("[providers.a]\ntype = \"openai\"\nmodel = \"m\"\nbase_url = %q\n", model.URL))
	mission := b.file("mission.toml", "version = 1\nname = \"bench\"\nsteps = [{ agent = \"a\", prompt = \"Read.\", read_only = true }]\n")
	b.newHome()
	return b.run(repo, "docket", "run", mission, "--approve", "--config", config).wall, model.Requests()
}

func agents(b *bench) {
	const calls = 500
	repo := b.smallRepository()
	talk := func(turns, calls int) func() time.Duration {
		return func() time.Duration { took, _ := b.conversation(repo, turns, calls); return took }
	}
	took := medians(5, talk(2, calls+1), talk(2, 1), talk(41, 1))
	perCall := (took[0] - took[1]) / calls
	figure("A mediated `read_file`", millis(perCall), "under 2 ms", perCall < 2*time.Millisecond)
	perTurn := (took[2]-took[1])/39 - perCall
	figure("A whole recorded model call, the scripted model's own time included", millis(perTurn), "under 2 ms to the first byte", perTurn < 2*time.Millisecond)

	stored := func(turns int) (stored, sent float64) {
		_, requests := b.conversation(repo, turns, 1)
		var stats struct {
			Data struct{ Bytes struct{ Blobs float64 } }
		}
		check(json.Unmarshal([]byte(b.run(repo, "docket", "stats", "--json").stdout), &stats))
		for _, r := range requests {
			sent += float64(len(r.Body))
		}
		check(os.RemoveAll(b.home))
		return stats.Data.Bytes.Blobs, sent
	}
	half, _ := stored(100)
	whole, sent := stored(200)
	figure("Stored for 200 turns", fmt.Sprintf("%.2f MB of %.0f MB sent; %.2f times that of 100 turns", whole/1e6, sent/1e6, whole/half), "about 2 times", whole/half < 2.2)
}
