#include "distributed/world.h"

#include <unistd.h>

#include <cstdlib>
#include <format>
#include <nlohmann/json.hpp>
#include <utility>

#include "core/environment.h"
#include "distributed/engines.h"
#include "distributed/failure_watch.h"
#include "distributed/gpu_assignment.h"
#include "distributed/launcher.h"
#include "distributed/nccl_emulator.h"
#include "ops/gpu_emulator.h"
#include "tactus/core/log.h"

namespace tactus::detail {
namespace {

std::string variable(const char* name) { return variable_or(name); }

// Empty if there is no address, or no size, to join by.
std::shared_ptr<ProcessGroup> join_by_address(const Launch& launch,
                                              std::chrono::nanoseconds timeout) {
  const std::optional<StoreAddress> address = read_store_address(variable);
  if (!address || !launch.size) return nullptr;
  if (launch.rank == 0) {
    log::info("Waiting for {} processes at {}:{}", *launch.size, address->host, address->port);
  }
  return join_store(*address, launch.rank, *launch.size, timeout);
}

std::shared_ptr<ProcessGroup> join_mpi_launch(const Launch& launch,
                                              std::chrono::nanoseconds timeout) {
  if constexpr (kBuiltWithMpi) {
    const MpiModule& mpi = load_mpi();
    // Under a launcher that it does not understand, MPI may end the process without asking.
    if (launch.pmi != mpi.usual_pmi) {
      if (auto group = join_by_address(launch, timeout)) return group;
      log::warning(
          "the launcher speaks {}, which this MPI may not; if it does not, use {} or set "
          "MASTER_ADDR "
          "and MASTER_PORT",
          launch.pmi == Pmi::Pmix ? "PMIx" : "PMI-1 or PMI-2",
          launch.pmi == Pmi::Pmix ? "srun --mpi=pmi2" : "srun --mpi=pmix");
    }
    std::shared_ptr<ProcessGroup> group = mpi.join();
    const int size = group->size();
    if (launch.size ? launch.size == size : launch.rank < size) return group;
    // Or it makes each process a job of its own.
    group->leave(0);
    if (auto other = size == 1 ? join_by_address(launch, timeout) : nullptr) return other;
    throw InputError(std::format(
        "{}, but MPI has joined {}; use the launcher of the MPI that Tactus is built with, or set "
        "MASTER_ADDR and MASTER_PORT",
        launch.size ? std::format("the launcher has started {} processes ({})", *launch.size,
                                  launch.size_variable)
                    : std::format("the launcher has given this process the rank {}", launch.rank),
        size));
  } else {
    if (auto group = join_by_address(launch, timeout)) return group;
    throw InputError(
        "this build has no MPI; use --nproc, or set RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT");
  }
}

std::shared_ptr<ProcessGroup> join_launch(std::chrono::nanoseconds timeout) {
  const std::optional<Launch> launch = read_launch(variable);
  if (!launch) {
    if (number_in(variable, "WORLD_SIZE") > 1) {
      log::warning("WORLD_SIZE is set but RANK is not, so this process works alone");
    }
    return std::make_shared<ProcessGroup>();
  }
  if (launch->pmi) return join_mpi_launch(*launch, timeout);
  if (auto group = join_by_address(*launch, timeout)) return group;
  throw InputError(
      std::format("this is one of {} processes, which needs MPI (for srun, --mpi=pmi2), or else "
                  "MASTER_ADDR and "
                  "MASTER_PORT",
                  launch->size.value_or(0)));
}

NcclEmulator* nccl_emulator() { return dynamic_cast<NcclEmulator*>(ops::GpuEmulator::active()); }

std::vector<std::string> visible_gpus() {
#if TACTUS_CUDA
  return gpu_uuids();
#else
  // Each process emulates its own.
  return {std::format("emulated-{}", getpid())};
#endif
}

GpuView own_gpu_view(const Placement& placement, bool wants_gpu) {
  // Scripts for PyTorch set -1 to mean none.
  const std::optional<int> told =
      variable("LOCAL_RANK") == "-1" ? std::nullopt : number_in(variable, "LOCAL_RANK");
  // NCCL takes processes with different host ids for strangers, and lets them share a GPU.
  GpuView view{.host = variable_or("NCCL_HOSTID", host_name()),
               .local_rank = told.value_or(placement.local_rank),
               .is_told = told.has_value()};
  if (wants_gpu) view.uuids = visible_gpus();
  return view;
}

// To the launcher's job. It stays empty in a process that works alone.
class Connection {
 public:
  static Connection& of_process() {
    static Connection connection;
    return connection;
  }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { close(0); }

  std::shared_ptr<ProcessGroup> open(std::chrono::nanoseconds timeout) {
    if (group_) return group_;
    std::shared_ptr<ProcessGroup> group = join_launch(timeout);
    if (!group->job()) return group;
    if (group->size() > 1) set_log_rank(group->rank());
    watch_.emplace(group->job());
    // Before MPICH's own handler, which only then tells the launcher that this process ended well.
    std::atexit([] { of_process().close(0); });
    return group_ = std::move(group);
  }

  std::shared_ptr<ProcessGroup> add_nccl([[maybe_unused]] std::chrono::nanoseconds timeout) {
    if (group_->engine() == "NCCL") return group_;
    if (NcclEmulator* const emulator = nccl_emulator()) return group_ = emulator->with_nccl(group_);
#if TACTUS_CUDA
    group_ = with_nccl(group_, timeout);
    // Registered after CUDA's own handlers, so that it runs before them.
    std::atexit([] { of_process().close(0); });
#endif
    return group_;
  }

  void close(int status, const std::optional<std::string>& failure = {}) noexcept {
    if (!group_) return;
    const std::shared_ptr<ProcessGroup> group = std::exchange(group_, nullptr);
    if (failure) group->announce_failure(*failure);
    group->leave(status);
    watch_.reset();
  }

 private:
  Connection() = default;

  std::shared_ptr<ProcessGroup> group_;
  std::optional<FailureWatch> watch_;
};

}  // namespace

std::optional<int> mpi_rank_in_environment() {
  const std::optional<Launch> launch = read_mpi_launch(variable);
  return launch ? std::optional(launch->rank) : std::nullopt;
}

World::~World() {
  if (stay_ == Stay::UntilDestroyed) leave(0);
}

void World::join(std::chrono::nanoseconds timeout) {
  if (!group_) group_ = Connection::of_process().open(timeout);
}

const std::shared_ptr<ProcessGroup>& World::group() {
  join();
  return group_;
}

std::optional<int> World::choose_gpu(bool wants_gpu) {
  ProcessGroup& all = *group();
  if (all.size() == 1 && !wants_gpu) return {};
  const GpuView own = own_gpu_view(all.placement(), wants_gpu);
  std::vector<GpuView> views;
  for (const std::string& bytes : all.gather(
           nlohmann::json::array({own.host, own.uuids, own.local_rank, own.is_told}).dump())) {
    const nlohmann::json fields = nlohmann::json::parse(bytes);
    views.push_back({fields[0], fields[1], fields[2], fields[3]});
  }
  return assign_gpus(views)[all.rank()];
}

void World::use_nccl(std::chrono::nanoseconds timeout) {
  if (group()->size() > 1) group_ = Connection::of_process().add_nccl(timeout);
}

void World::leave(int status, const std::optional<std::string>& failure) noexcept {
  group_.reset();
  Connection::of_process().close(status, failure);
}

}  // namespace tactus::detail
