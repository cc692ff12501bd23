#!/bin/sh
# Runs each program with each of its bugs, and keeps what it printed as traces/LANGUAGE/BUG.RUN.txt.
# The second run has another order and other line numbers. Needs go, java, python3 and node.
# The traces in traces/dotnet are written in .NET's format, not recorded.
set -eu
cd "$(dirname "$0")"
app=$(mktemp -d)
trap 'rm -r "$app"' EXIT
goroot=$(go env GOROOT)
pythonlib=$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')

record() {
	language=$1 own_bugs=$2
	shift 2
	mkdir -p "traces/$language"
	for bug in null-billing null-shipping http-400 http-503 payment-timeout $own_bugs; do
		"$@" "$bug" "$order" 2>&1 |
			sed "s|$app|/app|g; s|$goroot|/usr/local/go|g; s|$pythonlib|/usr/lib/python3|g" >"traces/$language/$bug.$run.txt"
	done
}

for run in 1 2; do
	order=$(echo order-5001 c9f0f895-fb98-4b91-99f5-1fd0297e236d | cut -d' ' -f$run)
	for program in programs/*; do
		{ yes '' | head -n $((run * 7 - 7)); cat "$program"; } >"$app/${program#programs/}"
	done
	(cd "$app" && go build -o orders orders.go && javac -d . Orders.java)
	record go "recovered-index bad-json" "$app/orders"
	record java "async-index bad-number" java -cp "$app" shop.Orders
	record python "task-group async-index bad-json" python3 "$app/orders.py"
	record node "refused bad-json" node "$app/orders.js"
done
