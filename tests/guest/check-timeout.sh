#!/bin/bash
# Checks that rt-guest's timeout ends a guest that hangs, and does not count the time that QEMU waits for a host CPU.
set -euo pipefail
cd "$(dirname "$0")/../.."
directory=$(mktemp -d)
trap 'rm -r "$directory"' EXIT
core=$(taskset -cp $$ | grep -o '[0-9]*$')

# The real QEMU, which for its first two seconds shares a core with a busy loop and gets under 2% of it.
cat >"$directory/qemu-system-x86_64" <<SCRIPT
#!/bin/sh
taskset -c $core sh -c "timeout 2 sh -c 'while :; do :; done'; kill -0 \$\$ && touch '$directory/survived'" &
exec taskset -c $core nice -n 19 '$(type -P qemu-system-x86_64 || true)' "\$@"
SCRIPT
chmod +x "$directory/qemu-system-x86_64"
type -P qemu-system-x86_64 >/dev/null || exec scripts/rt-guest -- true # Says why it is skipped.

status=0
PATH=$directory:$PATH scripts/rt-guest --timeout 1 -- sleep 1000 || status=$?
[ "$status" != 77 ] || exit 77
[ "$status" = 124 ] || { echo "expected exit status 124, and got $status" >&2 && exit 1; }
[ -e "$directory/survived" ] || { echo "QEMU was killed while it waited for a CPU" >&2 && exit 1; }
