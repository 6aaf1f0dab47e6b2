# Completion for takt. It asks the command for its help, so it knows every subcommand and option.
# shellcheck shell=bash
_takt() {
  local word help path=() typed=${COMP_WORDS[COMP_CWORD]} last=${COMP_WORDS[COMP_CWORD - 1]} choices
  help=$("$1" --help 2>/dev/null)
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    [ "$word" != -- ] || return 0
    if sed '1,/^Subcommands:/Id' <<<"$help" | awk '{print $1}' | grep -qxF -- "$word"; then
      path+=("$word")
      help=$("$1" "${path[@]}" --help 2>/dev/null)
    fi
  done
  if [[ $typed == -* ]]; then
    choices=$(grep -oE '^  (-.,)?--[a-z-]+' <<<"$help" | grep -oE -- '--.*')
  elif [[ $last == --* ]]; then
    choices=$(grep -F -- "  $last " <<<"$help" | grep -oE '\{.*\}' | tr '{},' '   ')
  else
    choices=$(sed '1,/^Subcommands:/Id' <<<"$help" | awk '{print $1}')
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$typed")
}
complete -o default -F _takt takt
