#pragma once

#include <memory>
#include <string>
#include <vector>

#include "distributed/process_group.h"

// The engines behind a ProcessGroup.
namespace tactus::detail {

inline constexpr bool kBuiltWithMpi = TACTUS_MPI;

/// How MPI hears from a launcher. Classic is PMI-1 or PMI-2.
enum class Pmi : std::uint8_t { Classic, Pmix };

/// What libtactus_mpi.so offers, under the name `tactus_mpi`.
struct MpiModule {
  /// What its MPI speaks, unless it was configured otherwise.
  Pmi usual_pmi;
  /// Joins the job that mpiexec or srun started.
  std::shared_ptr<ProcessGroup> (*join)();
};

/// Loads that module, and with it MPI's libraries. Only if kBuiltWithMpi.
const MpiModule& load_mpi();

struct StoreAddress {
  std::string host;
  std::uint16_t port = 0;
  /// By rank 0, unless the launcher runs a store of its own.
  bool served_by_first = true;
};

/// Joins through LibTorch's key-value store, which is slow for tensors.
std::shared_ptr<ProcessGroup> join_store(const StoreAddress& address, int rank, int size,
                                         std::chrono::nanoseconds timeout);

/// Of the GPUs that this process sees, by index. Only if built for CUDA.
std::vector<std::string> gpu_uuids();
/// Sends a GPU's tensors through NCCL, and leaves all else to `host`. Only if built for CUDA.
std::shared_ptr<ProcessGroup> with_nccl(std::shared_ptr<ProcessGroup> host,
                                        std::chrono::nanoseconds timeout);

}  // namespace tactus::detail
