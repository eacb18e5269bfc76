tactus_layer(roberta TORCH SOURCES roberta.cpp PUBLISHES roberta.h USES tactus_bert)
