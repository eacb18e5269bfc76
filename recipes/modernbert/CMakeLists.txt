tactus_layer(modernbert TORCH SOURCES modernbert.cpp PUBLISHES modernbert.h USES tactus_tasks)
