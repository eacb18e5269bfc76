# Each row of _tactus_table has a place, a kind, a word and its help, between tabs.

# Sets the caller's `found` to the WORD:HELP of a place and a kind, and fails if there are none.
_tactus_find() {
  local tab=$'\t' row
  local start=$1$tab$2$tab
  found=()
  for row in ${(M)_tactus_table:#$start${3+$3$tab}*}; do
    row=${${row#$start}//\\/\\\\}
    found+=("${${row%%$tab*}//:/\\:}:${row#*$tab}")
  done
  (($#found))
}

_tactus() {
  local -a found places
  local command=tactus option position=0 word place kind matches=$compstate[nmatches]
  for word in "${(@)words[2,CURRENT-1]}"; do
    if [[ -n $option ]]; then
      option=
    elif _tactus_find $command option "$word"; then
      option=$word
    elif ((position == 0)) && _tactus_find $command command "$word"; then
      command+=" $word"
    elif [[ $word != -* ]]; then
      ((position += 1))
    fi
  done

  if [[ -n $option ]]; then
    places=("$command $option")
  elif [[ $PREFIX == --*=* ]]; then
    places=("$command ${PREFIX%%=*}")
    compset -P 1 '*='
  elif [[ $PREFIX == -* ]]; then
    for kind in flag option; do
      _tactus_find $command $kind && _describe -t options option found
    done
  else
    places=("$command $position" "$command any")
    ((position == 0)) && _tactus_find $command command && _describe -t commands command found
  fi
  for place in $places; do
    _tactus_find $place value && _describe -t values value found
    _tactus_find $place files && _files
  done
  ((compstate[nmatches] > matches))
}

compdef _tactus tactus
