# The program writes its own completion, so that the two always agree.
eval "$(command tactus completion bash)"
