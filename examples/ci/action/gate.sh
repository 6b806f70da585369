#!/bin/sh
# Judges the commit that merging HEAD into the branch TARGET would make.
#
#   gate.sh TARGET HEAD
#
# DOCKET_PUBLIC_KEYS  the trusted keys, as `docket keys public` prints them
# GATE_POLICY         optional: the policy's path on TARGET
# GATE_REPORTS        a folder for gate.md and gate.xml (default: this one)
#
# It checks out and runs nothing from HEAD. It needs git 2.38 and a full clone.
set -eu
target=refs/remotes/origin/$1
head=$2
reports=${GATE_REPORTS:-.}
trusted=$(mktemp -d)
trap 'rm -rf "$trusted"' EXIT

git fetch --quiet --no-filter origin "+refs/heads/$1:$target" "$head" '+refs/docket/*:refs/docket/*'
if ! tree=$(git merge-tree --write-tree "$target" "$head"); then
	echo "error: the change does not merge cleanly into $1" >&2
	exit 1
fi
merge=$(git -c user.name=gate -c user.email=gate@localhost commit-tree -p "$target" -p "$head" -m 'Trial merge' "$tree")

printf '%s\n' "$DOCKET_PUBLIC_KEYS" >"$trusted/keys.pem"
set -- --commit "$merge" --key "$trusted/keys.pem"
if [ -n "${GATE_POLICY:-}" ]; then
	git cat-file blob "$target:$GATE_POLICY" >"$trusted/gate.toml"
	set -- "$@" --policy "$trusted/gate.toml"
fi

# The last of these gives the answer.
docket gate "$@" --format md >"$reports/gate.md" 2>/dev/null || true
docket gate "$@" --format junit >"$reports/gate.xml" 2>/dev/null || true
docket gate "$@"
