tactus_layer(gpt TORCH SOURCES gpt2.cpp PUBLISHES gpt2.h USES tactus_tasks)
