tactus_layer(distilbert TORCH SOURCES distilbert.cpp PUBLISHES distilbert.h USES tactus_tasks)
