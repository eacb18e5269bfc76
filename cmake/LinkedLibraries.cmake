# What a program that uses Tactus links to. find_package(tactus) reads this file too.
find_package(Threads REQUIRED)
find_package(OpenMP REQUIRED)
find_package(dnnl QUIET)
find_package(hwy REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(spdlog REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(utf8proc REQUIRED)

find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)
add_library(tactus::xxhash INTERFACE IMPORTED)
target_include_directories(tactus::xxhash INTERFACE ${XXHASH_INCLUDE_DIR})
target_link_libraries(tactus::xxhash INTERFACE ${XXHASH_LIBRARY})

# Only MPI's C interface is used, which needs no compiler wrapper.
find_path(MPI_INCLUDE_DIR mpi.h HINTS ENV MPI_HOME PATH_SUFFIXES include mpich openmpi)
find_library(MPI_LIBRARY NAMES mpi mpich HINTS ENV MPI_HOME PATH_SUFFIXES lib)
if(MPI_INCLUDE_DIR AND MPI_LIBRARY)
  add_library(tactus::mpi INTERFACE IMPORTED)
  target_include_directories(tactus::mpi INTERFACE ${MPI_INCLUDE_DIR})
  target_compile_definitions(tactus::mpi INTERFACE MPICH_SKIP_MPICXX OMPI_SKIP_MPICXX)
  target_link_libraries(tactus::mpi INTERFACE ${MPI_LIBRARY})
endif()

# A100 and H100, and code that the driver can compile for later GPUs.
if(NOT DEFINED TORCH_CUDA_ARCH_LIST AND NOT DEFINED ENV{TORCH_CUDA_ARCH_LIST})
  set(TORCH_CUDA_ARCH_LIST "8.0;9.0+PTX")
endif()
find_package(Torch REQUIRED)
