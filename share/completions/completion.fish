# Each row of _tactus_table has a place, a kind, a word and its help, between tabs.

# Prints the words of a place and a kind with their help, and fails if there are none.
function _tactus_find -a place kind word
    set -l start (string escape --style=regex -- $place\t$kind\t)
    set -l only ''
    set -q argv[3]; and set only (string escape --style=regex -- "$word"\t)
    string replace --regex --filter -- "^$start(?=$only)" '' $_tactus_table
end

function _tactus_complete
    set -l command tactus
    set -l option
    set -l position 0
    for word in (commandline --current-process --tokenize --cut-at-cursor)[2..]
        if test -n "$option"
            set option
        else if _tactus_find $command option $word >/dev/null
            set option $word
        else if test $position = 0; and _tactus_find $command command $word >/dev/null
            set command "$command $word"
        else if not string match --quiet -- '-*' $word
            set position (math $position + 1)
        end
    end

    set -l typed (commandline --current-token --cut-at-cursor)
    set -l before ''
    set -l places
    if test -n "$option"
        set places "$command $option"
    else if string match --quiet -- '--*=*' "$typed"
        set -l sides (string split --max 1 -- = $typed)
        set places "$command $sides[1]"
        set before $sides[1]=
        set typed $sides[2]
    else if string match --quiet -- '-*' "$typed"
        _tactus_find $command flag
        _tactus_find $command option
    else
        set places "$command $position" "$command any"
        test $position = 0; and _tactus_find $command command
    end
    for place in $places
        set -l found (_tactus_find $place value)
        # Fish completes files for a command of which it knows nothing.
        _tactus_find $place files >/dev/null
        and set --append found (complete --do-complete "_tactus_files $typed")
        string join -- \n $before$found
    end
end

complete --command tactus --erase
complete --command tactus --no-files --arguments '(_tactus_complete)'
