include(${CMAKE_CURRENT_LIST_DIR}/LinkedLibraries.cmake)

# These have only headers, and none that Tactus installs includes them.
find_package(CLI11 REQUIRED)
find_path(BOOST_INCLUDE_DIR boost/signals2.hpp REQUIRED)
add_library(tactus::boost INTERFACE IMPORTED)
target_include_directories(tactus::boost INTERFACE ${BOOST_INCLUDE_DIR})

# What is found decides what is built in: CUDA comes with the LibTorch.
set(TACTUS_CUDA 0)
set(TACTUS_MPI 0)
if(TARGET torch_cuda)
  set(TACTUS_CUDA 1)
  set(CMAKE_CUDA_STANDARD 20)
endif()
if(TARGET tactus::mpi)
  set(TACTUS_MPI 1)
  find_program(MPIEXEC_EXECUTABLE mpiexec HINTS ENV MPI_HOME PATH_SUFFIXES bin)
endif()
add_compile_definitions(TACTUS_CUDA=${TACTUS_CUDA} TACTUS_MPI=${TACTUS_MPI})
