tactus_layer(readers
  SOURCES arrow_rows.cpp cell_splitter.cpp chat_columns.cpp chat_tables.cpp class_cells.cpp
          conll_layout.cpp conll_rows.cpp decompression.cpp fasta_rows.cpp json_records.cpp
          json_rows.cpp list_cells.cpp numbers.cpp record_fields.cpp row_spec.cpp rows.cpp
          shown_format.cpp squad_rows.cpp streams.cpp table_checks.cpp table_rows.cpp
  ALONE arrow_file.cpp
  PUBLISHES row_spec.h
  USES tactus_config
  HIDES tactus::archive tactus::parquet tactus::z tactus::zstd utf8proc::utf8proc)
if(PARQUET_INCLUDE_DIR)
  tactus_compile_alone(tactus_readers arrow_limits.cpp arrow_values.cpp)
endif()
