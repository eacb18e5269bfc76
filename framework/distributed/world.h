#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

// The job that a launcher has made this process part of.
namespace tactus::detail {

class ProcessGroup;

/// The rank that mpiexec or srun has given this process, if it is one of several.
std::optional<int> mpi_rank_in_environment();

/// A command's or a Trainer's part in that job. Without a launcher the process is alone in it.
///
/// A process can join its launcher's job only once, so all its Worlds share one connection.
class World {
 public:
  /// A command leaves the job as it ends. A Trainer must stay, since another may follow it.
  enum class Stay : std::uint8_t { UntilDestroyed, UntilExit };

  /// It joins only when it is asked for its processes.
  explicit World(Stay stay = Stay::UntilDestroyed) : stay_(stay) {}
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  ~World();

  /// Joins, unless it has. `timeout` is for joining without MPI, which has its own.
  void join(std::chrono::nanoseconds timeout = std::chrono::minutes(10));
  /// All processes.
  const std::shared_ptr<ProcessGroup>& group();

  /// The index of a GPU that no other process has, or nothing for the CPU. All must call it, and it
  /// throws an InputError in all if there are too few, or if only some want one.
  std::optional<int> choose_gpu(bool wants_gpu);
  /// From now on group() sends the tensors of the current GPU through NCCL.
  void use_nccl(std::chrono::nanoseconds timeout);

  /// Parts from the others, if any were joined. `failure` is why, unless they all end together.
  void leave(int status, const std::optional<std::string>& failure = {}) noexcept;

 private:
  Stay stay_;
  std::shared_ptr<ProcessGroup> group_;
};

}  // namespace tactus::detail
