tactus_layer(nn TORCH
  SOURCES attention.cpp block.cpp embeddings.cpp encoder.cpp layers.cpp mlp.cpp pass.cpp
          projection.cpp scope.cpp
  PUBLISHES attention.h backbone.h block.h embeddings.h encoder.h layers.h mlp.h pass.h projection.h
            scope.h
  USES tactus_data tactus_ops)
