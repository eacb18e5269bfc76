set(absent /distributed/mpi/)
if(NOT TACTUS_CUDA)
  string(APPEND absent "|/nccl_group.cpp$")
endif()
tactus_layer(distributed TORCH WITHOUT ${absent} USES ops weights)

if(TACTUS_CUDA)
  tactus_compile_alone(nccl_group.cpp)
  set_source_files_properties(nccl_group.cpp PROPERTIES COMPILE_DEFINITIONS USE_C10D_NCCL)
  # LibTorch's header includes nccl.h, which PyTorch's wheels keep in a package beside them.
  find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${TORCH_INSTALL_PREFIX}/../nvidia/nccl/include REQUIRED)
  target_include_directories(tactus_distributed SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
endif()
