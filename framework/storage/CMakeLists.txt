tactus_layer(storage
  SOURCES bucket_cache.cpp bucket_files.cpp folder_storage.cpp storage.cpp
  ALONE http.cpp s3_storage.cpp
  USES tactus_core
  HIDES tactus::arrow tactus::curl)
