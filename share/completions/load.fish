# The program writes its own completion, so that the two always agree.
command tactus completion fish | source
