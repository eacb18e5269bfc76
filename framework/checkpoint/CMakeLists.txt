tactus_layer(checkpoint TORCH
  SOURCES ancestry.cpp checkpoint_folder.cpp history.cpp holds.cpp manifest.cpp run_folder.cpp
          run_outputs.cpp snapshot.cpp stored_checkpoint.cpp parts_folder.cpp shard_files.cpp
  PUBLISHES checkpoint_folder.h manifest.h stored_checkpoint.h
  USES tactus_core
  HIDES tactus_weights)
