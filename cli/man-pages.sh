#!/bin/bash
# Writes a man page for the command and for each subcommand, from their help.
# usage: man-pages.sh FOLDER COMMAND...
set -euo pipefail
folder=$1
shift
takt=("$@")
mkdir -p "$folder"

write_page() {
  local name help subcommand
  name=$(IFS=- && set -- takt "$@" && echo "$*")
  help=$("${takt[@]}" "$@" --help)
  {
    echo ".TH ${name^^} 1 \"\" \"$("${takt[@]}" --version)\""
    sed -E -e 's/\\/\\e/g; s/-/\\-/g; /^$/d' -e "1s/^/.SH NAME\n$name \\\\- /" -e 's/^Usage: /.SH SYNOPSIS\n/; s/^Positionals:/.SH ARGUMENTS/' \
      -e 's/^Options:/.SH OPTIONS/; s/^Subcommands:/.SH COMMANDS/; s/^ {3,}//' \
      -e 's/^  ([^ ]+)(( [^ ]*[A-Z.][^ a-z]*(\{[^ ]*)?| \[[^ ]*\])*)( +|$)/.TP\n\\fB\1\\fR\2\n/; s/\n$//' <<<"$help"
    printf '.SH EXIT STATUS\n0 if all is well, 1 if a set is not shown schedulable or a job missed, 2 for bad input, and 3 if the machine refuses.\n'
    printf '.SH SEE ALSO\n.BR takt (1),\nand the manual in /usr/share/doc/takt.\n'
  } | gzip -9n >"$folder/$name.1.gz"
  sed -n '/^Subcommands:/I,$s/^  \([a-z]\+\) .*/\1/p' <<<"$help" | while read -r subcommand; do write_page "$@" "$subcommand"; done
}

write_page
