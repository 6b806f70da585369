package main

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"example.com/docket/engine"
	"example.com/docket/engine/briefing"
	"example.com/docket/engine/event"
	"example.com/docket/missions"
)

func init() {
	suites["contracts"] = func(b *bench) {
		manyArtifacts(b, 10_000)
		deliveries(b)
		manyProtocols(b)
	}
	suites["contracts-large"] = func(b *bench) { manyArtifacts(b, 100_000) }
}

const noteSchema = `{"type": "object", "required": ["title", "findings"], "additionalProperties": false, "properties": {
  "title": {"type": "string", "pattern": "^[a-z][a-z0-9-]*$"},
  "findings": {"type": "array", "minItems": 1, "items": {"$ref": "#/$defs/finding"}}},
  "$defs": {"finding": {"type": "object", "required": ["kind", "line", "text"], "properties": {
    "kind": {"enum": ["bug", "risk"]}, "line": {"type": "integer", "minimum": 1}, "text": {"type": "string", "minLength": 1}}}}}`

// noteFields are those of an artifact of 2 KB.
func noteFields(n int) string {
	finding := fmt.Sprintf(`{"kind": "bug", "line": %d, "text": "%s"}`, n+1, strings.Repeat("some words ", 19))
	return fmt.Sprintf(`"title": "note-%d", "findings": [%s]`, n, strings.Join(slices.Repeat([]string{finding}, 8), ", "))
}

// project sets up a chain of protocols, of which the first needs t0 and makes t1.
func (b *bench) project(protocols int) string {
	dir := b.tempDir()
	write := func(name, content string) {
		check(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		check(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	var manifest strings.Builder
	manifest.WriteString("name = \"bench\"\n")
	for i := range protocols + 1 {
		fmt.Fprintf(&manifest, "[[artifact_types]]\nname = \"t%d\"\n", i)
		write(fmt.Sprintf("schemas/t%d.schema.json", i), noteSchema)
	}
	for i := range protocols {
		fmt.Fprintf(&manifest, "[[protocols]]\nname = \"p%d\"\nrequires = [\"t%[1]d\"]\nproduces = [\"t%d\"]\ntrigger = { type = \"on_artifact\", name = \"t%[1]d\" }\n", i, i+1)
		write(fmt.Sprintf("protocols/p%d/PROTOCOL.md", i), "Do it.\n")
	}
	write("manifest.toml", manifest.String())
	b.run(dir, "docket", "init", "--methodology", "manifest.toml")
	return dir
}

func writeNote(dir, artifactType string, n int) {
	folder := filepath.Join(dir, missions.ArtifactsDir, artifactType)
	check(os.MkdirAll(folder, 0o755))
	check(os.WriteFile(filepath.Join(folder, fmt.Sprintf("n%d.json", n)), []byte("{"+noteFields(n)+"}\n"), 0o644))
}

func manyArtifacts(b *bench, n int) {
	dir := b.project(4)
	for i := range n {
		writeNote(dir, fmt.Sprint("t", i%4), i)
	}
	var first sample
	took := medians(3, func() time.Duration { b.newHome(); first = b.run(dir, "docket", "scan"); return first.wall })
	limit := time.Duration(n) * 200 * time.Microsecond
	figure(fmt.Sprintf("First scan of %d artifacts of 2 KB", n), fmt.Sprintf("%s, %.0f MB", millis(took[0]), first.peakMB), "under "+millis(limit), took[0] < limit)

	before := b.run(dir, "docket", "events", "last").stdout
	took = medians(21, b.timer(dir, "docket", "state"), b.timer(dir, "docket", "state", "--json"), b.timer(dir, "find", missions.ArtifactsDir, "-printf", "%C@"))
	compare("Unchanged `state`", took[0], "`find -printf %C@`", took[2], 2)
	compare("Unchanged `state --json`", took[1], "`find -printf %C@`", took[2], 2)
	if b.run(dir, "docket", "events", "last").stdout != before {
		panic("an unchanged state added an event")
	}
	edits := n
	took = medians(5, func() time.Duration { edits++; writeNote(dir, "t0", edits); return b.run(dir, "docket", "state").wall })
	figure("`state` after one new artifact", millis(took[0]), "none", true)
}

// deliveries times tool calls from the client's side, beside writing and syncing the same bytes.
func deliveries(b *bench) {
	b.newHome()
	dir := b.project(1)
	server := b.command(dir, "docket", "mcp", "--protocol", "p0")
	requests, answers := must(server.StdinPipe()), bufio.NewReader(must(server.StdoutPipe()))
	check(server.Start())
	id := 0
	call := func(method, params string) time.Duration {
		id++
		began := time.Now()
		must(fmt.Fprintf(requests, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", id, method, params))
		if answer := must(answers.ReadString('\n')); method == "tools/call" && !strings.Contains(answer, "Produced") {
			panic(answer)
		}
		return time.Since(began)
	}
	call("initialize", `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}`)
	floor := b.tempDir()
	took := medians(501, func() time.Duration {
		return call("tools/call", fmt.Sprintf(`{"name":"t1","arguments":{"instance_id":"n%d",%s}}`, id, noteFields(id)))
	}, func() time.Duration {
		began, f := time.Now(), must(os.CreateTemp(floor, ""))
		must(f.WriteString(noteFields(id)))
		check(f.Sync())
		check(f.Close())
		return time.Since(began)
	})
	check(requests.Close())
	check(server.Wait())
	figure("A durable MCP delivery of 2 KB", fmt.Sprintf("%s (one synced file: %s)", millis(took[0]), millis(took[1])), "under 5 ms", took[0] < 5*time.Millisecond)
}

func manyProtocols(b *bench) {
	const n = 1000
	b.newHome()
	dir := b.project(n)
	plan := must(missions.Load(os.DirFS(dir), "mission.toml"))
	scanned := &event.ArtifactsScanned{}
	for i := range n / 2 {
		writeNote(dir, fmt.Sprint("t", i), i)
		scanned.Found = append(scanned.Found, event.Version{Ref: event.Ref{Type: fmt.Sprint("t", i), ID: "a"}, Status: event.Valid})
	}
	opened := &event.RunOpened{Format: event.Format, Kind: event.Open, Sandbox: event.Sandbox{Name: event.NoSandbox}, Plan: event.Pin(plan)}
	took := medians(21, func() time.Duration {
		s := new(engine.State)
		for seq, p := range []event.Payload{opened, scanned} {
			e := event.Event{Run: strings.Repeat("0", engine.RunIDLength), Data: p}
			e.Seq = int64(seq + 1)
			check(engine.Apply(s, e))
		}
		began := time.Now()
		briefing.Protocols(s, "", true)
		return time.Since(began)
	}, b.timer(dir, "docket", "state"))
	figure("Order and readiness of 1,000 protocols, with reasons", millis(took[0]), "under 10 ms", took[0] < 10*time.Millisecond)
	figure("The whole `state` command on them, which reads 2,001 files of the methodology", millis(took[1]), "none", true)
}
