# Each row of _tactus_table has a place, a kind, a word and its help, between tabs.
declare -ga _tactus_table

# Adds the words of a place and a kind to the caller's `found`, and fails if there are none.
_tactus_find() {
  local row start=$1$'\t'$2$'\t' status=1
  for row in "${_tactus_table[@]}"; do
    [[ $row == "$start${3+$3$'\t'}"* ]] || continue
    row=${row#"$start"}
    found+=("${row%%$'\t'*}")
    status=0
  done
  return $status
}

# Sets the caller's `words` to those up to the cursor. Bash has also split them at = and :.
_tactus_words() {
  local line=${COMP_LINE:0:COMP_POINT} i piece
  for ((i = 0; i <= COMP_CWORD; i++)); do
    if ((i == 0)) || [[ $line == [[:space:]]* ]]; then words+=(""); fi
    line=${line#"${line%%[![:space:]]*}"}
    piece=${COMP_WORDS[i]-}
    words[-1]+=${line:0:${#piece}}
    line=${line:${#piece}}
  done
}

_tactus() {
  local -a words=() found=() places=()
  local command=tactus option='' position=0 typed=$2 word
  COMPREPLY=()
  _tactus_words
  for word in "${words[@]:1:${#words[@]}-2}"; do
    if [[ $option ]]; then
      option=
    elif _tactus_find "$command" option "$word"; then
      option=$word
    elif ((position == 0)) && _tactus_find "$command" command "$word"; then
      command+=" $word"
    elif [[ $word != -* ]]; then
      position=$((position + 1))
    fi
  done

  found=()
  if [[ $option ]]; then
    places=("$command $option")
  elif [[ ${words[-1]} == --*=* ]]; then
    places=("$command ${words[-1]%%=*}")
  elif [[ $typed == -* ]]; then
    _tactus_find "$command" flag
    _tactus_find "$command" option
  else
    places=("$command $position" "$command any")
    ((position > 0)) || _tactus_find "$command" command
  fi

  local place takes_files=''
  for place in "${places[@]}"; do _tactus_find "$place" value; done
  local -a values=("${found[@]}")
  for place in "${places[@]}"; do _tactus_find "$place" files && takes_files=yes; done

  for word in "${values[@]}"; do
    [[ $word == "$typed"* ]] || continue
    # Among files, a recipe's name is completed a folder at a time too.
    if [[ ! $takes_files ]]; then
      printf -v word %q "$word"
    elif [[ ${word#"$typed"} == */* ]]; then
      word=${word#"$typed"}
      word=$typed${word%%/*}/
      [[ -d $word ]] && continue
    fi
    COMPREPLY+=("$word")
  done
  [[ $takes_files ]] || return 0
  if ((${#COMPREPLY[@]} == 0)); then
    compopt -o default
    return 0
  fi
  mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$typed")
  compopt -o filenames
  if [[ ${COMPREPLY[-1]} == */ ]]; then compopt -o nospace; fi
}

complete -F _tactus tactus
