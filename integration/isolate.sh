#!/bin/sh
# Runs a command in a network that holds only the loopback interface, so that
# nothing it starts can reach, or be reached from, anywhere else. The process
# namespace ends every server when the command ends, however it ends.
set -eu

if [ "$(id -u)" = 0 ]; then
	user=
	export JOINWATCH_ISOLATED=root
else
	user=--map-root-user
	export JOINWATCH_ISOLATED=user
fi
PATH=$PATH:/usr/sbin:/sbin

if ! command -v ip >/dev/null || ! unshare $user --net --pid --fork --mount-proc true; then
	echo "integration/isolate.sh: needs unshare (util-linux), ip (iproute2), and root or unprivileged user namespaces" >&2
	exit 1
fi
exec unshare $user --net --pid --fork --mount-proc --kill-child sh -c 'ip link set lo up && "$@"' sh "$@"
