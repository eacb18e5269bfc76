tactus_layer(llama TORCH SOURCES llama.cpp qwen.cpp PUBLISHES llama.h qwen.h USES tactus_tasks)
