tactus_layer(algorithms TORCH
  SOURCES gradient_clipping.cpp
  USES tactus_train)
