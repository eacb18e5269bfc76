tactus_layer(bert TORCH SOURCES bert.cpp PUBLISHES bert.h USES tactus_tasks)
