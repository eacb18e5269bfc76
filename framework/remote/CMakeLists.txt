tactus_layer(remote
  SOURCES branches.cpp local_run.cpp mirror.cpp pinned_checkpoint.cpp remote_run.cpp
          rotation.cpp run_fetching.cpp run_sender.cpp
  USES tactus_checkpoint tactus_storage)
