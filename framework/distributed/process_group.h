#pragma once

#include <ATen/core/Tensor.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "tactus/core/errors.h"
#include "tactus/core/maps.h"

namespace tactus::detail {

struct Placement {
  int rank = 0;
  int size = 1;
  /// The same among the processes of this machine.
  int local_rank = 0;
  int local_size = 1;
};

/// Another process has failed or does not answer. The group cannot be used again.
class PeerError : public Error {
 public:
  using Error::Error;
};

/// The processes of one run. Each must make the same calls in the same order. This base class is
/// the group of one, and gives any engine that can gather bytes its other collectives.
class ProcessGroup {
 public:
  /// Returns when the result is there, or for a GPU's tensor when its stream will wait for that.
  using Wait = std::function<void()>;
  static constexpr int kEveryone = -1;
  /// How long a process that fails gives the others to close their files before the job is ended.
  static constexpr std::chrono::seconds kGrace{20};

  ProcessGroup() = default;
  ProcessGroup(const ProcessGroup&) = delete;
  ProcessGroup& operator=(const ProcessGroup&) = delete;
  virtual ~ProcessGroup() = default;

  const Placement& placement() const { return placement_; }
  int rank() const { return placement_.rank; }
  int size() const { return placement_.size; }
  bool is_first() const { return placement_.rank == 0; }
  virtual std::string engine() const { return "none"; }
  /// How long a call waits for the others before it throws a PeerError that names them.
  virtual void set_timeout(std::chrono::nanoseconds timeout) { timeout_ = timeout; }

  /// Each process's bytes, by rank. It involves no GPU.
  virtual std::vector<std::string> gather(const std::string& bytes) { return {bytes}; }
  /// Adds up a contiguous tensor in place, for one process or for kEveryone.
  virtual Wait sum(const at::Tensor& tensor, int receiver);
  virtual Wait broadcast(const at::Tensor& tensor, int sender);

  /// Makes the others' calls throw a PeerError with this message.
  virtual void announce_failure(const std::string& /*message*/) noexcept {}
  /// Before the process exits with `status`. After a failure it may end the whole job.
  virtual void leave(int /*status*/) noexcept {}

  /// The lists may differ in length.
  std::vector<std::vector<double>> gather_numbers(const std::vector<double>& numbers);
  /// In the order of the ranks, so all get the same bits. A shorter list counts as ending in zeros.
  std::vector<double> sum_numbers(const std::vector<double>& numbers);
  std::string from_first(const std::string& bytes) { return gather(is_first() ? bytes : "")[0]; }
  void barrier() { gather({}); }
  /// Gives the first process a copy, on the CPU, of all processes' tensors, and the others nothing.
  /// Of two with the same name it takes the lower rank's. They travel through `device`.
  TensorMap collect(const TensorMap& tensors, c10::Device device);

 protected:
  /// For a timeout in which these ranks did not come.
  PeerError timeout_error(const std::vector<int>& ranks) const;
  /// Finds the local rank and size, by the processes' host names.
  void find_local_ranks();

  Placement placement_;
  std::atomic<std::chrono::nanoseconds> timeout_{std::chrono::minutes(10)};
};

std::string host_name();

}  // namespace tactus::detail
