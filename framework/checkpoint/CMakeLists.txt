tactus_layer(checkpoint TORCH
  SOURCES checkpoint_folder.cpp manifest.cpp run_folder.cpp snapshot.cpp stored_checkpoint.cpp
  USES tactus_core
  HIDES tactus_weights)
