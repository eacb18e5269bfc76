tactus_layer(nn TORCH
  SOURCES attention.cpp block.cpp embedding.cpp embeddings.cpp key_value_cache.cpp linear.cpp mlp.cpp
          norms.cpp pass.cpp projection.cpp scope.cpp split_cross_entropy.cpp transformer.cpp
          weights.cpp
          token_rows.cpp
  PUBLISHES attention.h backbone.h block.h embedding.h embeddings.h key_value_cache.h layers.h
            linear.h mlp.h norms.h pass.h projection.h scope.h transformer.h weights.h
  USES tactus_data tactus_ops
  HIDES tactus_distributed)
