#!/bin/sh
# Undoes what a program changed on the machine, however that program ends. Before each change the program
# writes a line "step argument path" to standard input. At "done" or at the end of input the steps are undone,
# last first; at "keep" they stay. Every step is harmless if its change was never made.
# $1 is the program's process, and $2 the root of the cpuset hierarchy.
trap '' HUP INT TERM PIPE
process=$1 root=$2 alive='' origin=

# The list $1 without core $2.
without() {
  kept=
  for range in $(echo "$1" | tr , ' '); do
    core=${range%-*}
    while [ "$core" -le "${range#*-}" ]; do
      [ "$core" = "$2" ] || kept=$kept,$core
      core=$((core + 1))
    done
  done
  echo "${kept#,}"
}

exists() { [ -d "$1" ]; }

# Moves the threads that the file $1 lists to the file $2, or else to $3.
move_all() {
  members=$(cat "$1")
  for member in $members; do echo "$member" >"$2" || echo "$member" >"${3:-$2}"; done
}

# Tries to remove the cgroup $1, and in between runs the rest to empty it.
remove() {
  folder=$1 tries=0
  shift
  while [ -d "$folder" ] && ! rmdir "$folder" && [ $((tries += 1)) -le 500 ]; do
    "$@"
    sleep 0.01
  done
}

# Batch work has a cgroup of the same name beside the partition.
empty_partition() {
  for child in "$1"/takt.*; do
    move_all "$child/cgroup.threads" "${1%/*}/${child##*/}/cgroup.threads" "${1%/*}/cgroup.threads"
    rmdir "$child"
  done
  move_all "$1/cgroup.threads" "${1%/*}/cgroup.threads"
}

undo_partition() {
  # Turning it off returns the core at once; removing it would do so only later.
  echo member >"$2/cpuset.cpus.partition"
  echo 0 >"$2/cpuset.sched_load_balance"
  remove "$2" empty_partition "$2"
}

# Names the cgroup that batch work goes back to, for the step before it.
undo_origin() { origin=$2; }

# Leaving a frozen cgroup thaws a process. $1 is the version of the hierarchy.
undo_batch() {
  if [ "$1" = 1 ]; then list=tasks; else list=cgroup.threads; fi
  remove "$2" move_all "$2/$list" "$origin/cgroup.procs" "${2%/*}/cgroup.procs"
}

undo_resctrl() { rmdir "$2"; }

# A process group that is there only to be measured, and its folder.
undo_group() {
  kill -KILL "-$1"
  rm -rf "$2" || { sleep 1 && rm -rf "$2"; }
}

# takt.exclusiveN marks a cgroup to whose exclusive cores takt added core N.
undo_exclusive() {
  cores=$(cat "$2/cpuset.cpus.exclusive")
  without "$cores" "$1" >"$2/cpuset.cpus.exclusive"
  rmdir "$2/takt.exclusive$1"
}

# takt.enabled.NAME marks a cgroup in which takt turned that controller on. The write fails while a child needs it.
undo_controller() {
  case ${2##*.} in cpuset) users="core" ;; *) users="batch" ;; esac
  [ -d "$2" ] && ! exists "${2%/*}/takt.$users"* && echo "-${2##*.}" >"${2%/*}/cgroup.subtree_control" && rmdir "$2"
}

# Under cgroup v1, takt.rest balances the other cores while takt has the root's balancing off.
undo_balance() {
  [ -d "$2/takt.rest" ] || return
  if exists "$2"/takt.core*; then
    cores=$(cat "$2/takt.rest/cpuset.cpus")
    echo "$1,$cores" >"$2/takt.rest/cpuset.cpus"
  else
    echo 1 >"$2/cpuset.sched_load_balance"
    rmdir "$2/takt.rest"
  fi
}

undo_move() {
  [ -z "$alive" ] || echo "$1" >"$2/cgroup.procs"
}

# Each run that relies on the feature has a file in this folder, and the last to leave turns it off.
undo_hrtick() {
  rm -f "$2/$1"
  rmdir "$2" && echo NO_HRTICK_DL >/sys/kernel/debug/sched/features
}

# $1 is the session daemon if the program started it, or else 0. It stays if others have come to use it.
undo_session() {
  lttng --no-sessiond destroy "$2"
  grep -qx lttng-sessiond "/proc/$1/comm" || return 0
  lttng --no-sessiond --mi xml list | grep -q '<session>' || kill "$1"
}

# Where takt's CUDA layer stands in for the driver.
undo_layer() {
  rm -f "$2/libcuda.so.1" "$2/libcuda.so" "$2/libtakt-driver.so" "$2/libtakt-preload.so" "$2/move" "$2/saving" "$2/saved"
  rmdir "$2"
}

undo_later() {
  read_steps
  "$@"
}

read_steps() {
  read -r step argument path || step=killed
  case $step in
    keep) exit ;;
    done) alive=1 ;;
    # The last thread to exit frees the process's memory. Within a small budget that would take minutes.
    killed) chrt --all-tasks --other --pid 0 "$process" ;;
    *) undo_later "undo_$step" "$argument" "$path"; return ;;
  esac
  [ -z "$root" ] || { exec 9<"$root" && flock 9; }
}

read_steps
