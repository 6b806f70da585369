#!/bin/sh
# A stand-in for a real agent: it reads the prompt, and delivers one artifact over MCP.
set -eu
prompt=$(cat)
server=$(printf '%s' "$RUNA_MCP_CONFIG" | sed 's/^{"command":"\([^"]*\)".*/\1/')

# field NAME prints the prompt's values of that name, as the inside of a JSON string.
field() { printf '%s\n' "$prompt" | sed -n "s/^- $1: //p" | sed 's/[\\"]/\\&/g' | paste -sd ' ' -; }

# deliver TYPE FIELD TEXT
deliver() {
	"$server" mcp <<EOF | tail -n 1
{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"agent.sh","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"$1","arguments":{"instance_id":"next","$2":"$3"}}}
EOF
}

case $DOCKET_STEP:$(field reason):$(field notes) in
draft::*) deliver draft notes "$(field summary)" ;;
draft:*) deliver draft notes "$(field summary) Thank you for reading." ;;
review:*Thank*) deliver accepted reviewer agent.sh ;;
review:*) deliver objection reason "It thanks nobody." ;;
publish:*) deliver release notes "$(field notes)" ;;
esac
