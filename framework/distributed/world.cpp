#include "tactus/distributed/world.h"

#include <charconv>
#include <cstdlib>
#include <format>
#include <utility>

#include "tactus/core/log.h"
#include "tactus/distributed/engines.h"

namespace tactus::detail {
namespace {

std::string variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::optional<int> number_in(const char* name) {
  const std::string text = variable(name);
  if (text.empty()) return {};
  int number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error == std::errc() && *end == '\0' && number >= 0) return number;
  throw InputError(
      std::format("the environment variable {} is \"{}\"; expected a whole number", name, text));
}

std::shared_ptr<ProcessGroup> join_by_address(int rank, int size,
                                              std::chrono::nanoseconds timeout) {
  const StoreAddress address{
      variable("MASTER_ADDR"), static_cast<std::uint16_t>(number_in("MASTER_PORT").value_or(0)),
      variable("TORCHELASTIC_USE_AGENT_STORE") != "True", variable("TORCHELASTIC_RESTART_COUNT")};
  if (rank < 0 || rank >= size || address.host.empty() || address.port == 0) {
    throw InputError(std::format(
        "this is one of {} processes, which needs MPI (for srun, --mpi=pmi2), or else MASTER_ADDR, "
        "MASTER_PORT and a RANK below that number",
        size));
  }
  if (rank == 0) log::info("Waiting for {} processes at {}:{}", size, address.host, address.port);
  return join_store(address, rank, size, timeout);
}

std::shared_ptr<ProcessGroup> join_through_mpi() {
  if constexpr (kBuiltWithMpi) {
    std::shared_ptr<ProcessGroup> group = join_mpi();
    if (group->size() > 1 || mpi_rank_in_environment() == 0) {
      if (number_in("OMPI_COMM_WORLD_SIZE").value_or(group->size()) == group->size()) return group;
    }
    throw InputError("the launcher belongs to another MPI than the one that Tactus is built with");
  } else {
    throw InputError(
        "this build has no MPI; use --nproc, or set RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT");
  }
}

std::shared_ptr<ProcessGroup> join(std::chrono::nanoseconds timeout) {
  // First, since torchrun may itself have been started by srun.
  if (const auto size = number_in("WORLD_SIZE"); size > 1 && number_in("RANK")) {
    return join_by_address(number_in("RANK").value_or(0), size.value_or(1), timeout);
  }
  if (mpi_rank_in_environment()) return join_through_mpi();
  if (const int size = number_in("SLURM_STEP_NUM_TASKS").value_or(1); size > 1) {
    return join_by_address(number_in("SLURM_PROCID").value_or(-1), size, timeout);
  }
  if (number_in("WORLD_SIZE") > 1) {
    log::warning("WORLD_SIZE is set but RANK is not, so this process works alone");
  }
  return std::make_shared<ProcessGroup>();
}

struct Membership {
  Membership() = default;
  Membership(const Membership&) = delete;
  Membership& operator=(const Membership&) = delete;
  // For a program that uses a Trainer without run_cli().
  ~Membership() {
    if (group) group->leave(0);
  }

  std::shared_ptr<ProcessGroup> group;
};

Membership& membership() {
  static Membership instance;
  return instance;
}

}  // namespace

std::optional<int> mpi_rank_in_environment() {
  for (const char* size : {"PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (number_in(size) == 1) return {};
  }
  for (const char* name : {"PMI_RANK", "PMIX_RANK", "OMPI_COMM_WORLD_RANK"}) {
    if (const std::optional<int> rank = number_in(name)) return rank;
  }
  return {};
}

std::shared_ptr<ProcessGroup> world(std::chrono::nanoseconds timeout) {
  std::shared_ptr<ProcessGroup>& group = membership().group;
  if (!group) {
    group = join(timeout);
    if (group->size() > 1) set_log_rank(group->rank());
  }
  return group;
}

std::shared_ptr<ProcessGroup> world_on_gpus([[maybe_unused]] std::chrono::nanoseconds timeout) {
#if TACTUS_CUDA
  if (world()->size() > 1 && world()->engine() != "NCCL") {
    membership().group = with_nccl(world(), timeout);
    // Registered after CUDA's own handlers, so that it runs before them.
    std::atexit([] { leave_world(0); });
  }
#endif
  return world();
}

void leave_world(int status, const std::optional<std::string>& failure) noexcept {
  const std::shared_ptr<ProcessGroup> group = std::exchange(membership().group, nullptr);
  if (!group) return;
  if (failure) group->announce_failure(*failure);
  group->leave(status);
}

}  // namespace tactus::detail
