tactus_layer(formats
  SOURCES pickle.cpp pickled.cpp protobuf.cpp safetensors_header.cpp tensor_layout.cpp
          tensorflow_bundle.cpp torch_file.cpp zip_archive.cpp
  USES tactus_core
  HIDES tactus::crc32c tactus::zip)
