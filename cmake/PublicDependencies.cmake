# What the public headers need. find_package(tactus) reads this file too.
find_package(Threads REQUIRED)
find_package(nlohmann_json REQUIRED)

# T4, A100 and H100, and code that the driver can compile for later GPUs.
if(NOT DEFINED TORCH_CUDA_ARCH_LIST AND NOT DEFINED ENV{TORCH_CUDA_ARCH_LIST})
  set(TORCH_CUDA_ARCH_LIST "7.5;8.0;9.0+PTX")
endif()
# The LibTorch that a project has found for itself is the one to use.
if(NOT TARGET torch)
  find_package(Torch REQUIRED)
endif()
