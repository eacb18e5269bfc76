#compdef tactus
# The program writes its own completion, so that the two always agree. That replaces this function.
local script
script=$(command tactus completion zsh) && eval "$script" && _tactus "$@"
