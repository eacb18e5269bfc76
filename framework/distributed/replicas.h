#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "tactus/distributed/buckets.h"
#include "tactus/distributed/process_group.h"

namespace tactus::detail {

/// Keeps the processes' copies of a model alike: it adds up their gradients, bucket by bucket
/// during the backward pass, and under ZeRO hands round the weights that each has updated.
///
/// A step has one or more rounds, in each of which every process sends every bucket, in order.
class Replicas {
 public:
  /// `parameters` are in the order of their use.
  Replicas(std::shared_ptr<ProcessGroup> group, std::vector<NamedParameter> parameters,
           int zero_stage, std::int64_t bucket_bytes);
  Replicas(const Replicas&) = delete;
  Replicas& operator=(const Replicas&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): it only takes its hooks away
  ~Replicas();

  /// Whether this process's optimizer updates the parameter.
  bool updates(const std::string& parameter) const;
  /// Whether a process ends up with the gradients of its own parameters only.
  bool shards_gradients() const { return zero_stage_ >= 2; }

  /// The next backward pass makes a round, and sends each bucket as soon as it is complete.
  void begin_round();
  /// Sends what the pass has not.
  void end_round();
  /// Takes part, with zeros, in what is left of the step's rounds, and puts the sums in place. A
  /// parameter that no process had a gradient for has none.
  void finish_step(std::int64_t rounds);

  /// After the optimizer's step.
  void share_updates();

 private:
  struct Hook;
  struct Transfer {
    std::size_t bucket;
    at::Tensor flat;
    ProcessGroup::Wait wait;
  };

  bool is_mine(const Bucket& bucket) const;
  bool is_frozen(const Bucket& bucket) const;
  void note_gradient(std::size_t parameter);
  void send_next();
  void receive_oldest();

  std::shared_ptr<ProcessGroup> group_;
  std::vector<NamedParameter> parameters_;
  int zero_stage_;
  std::vector<Bucket> buckets_;

  /// Buckets sent in this step, over all its rounds, and how many that is after the open round.
  std::size_t sent_ = 0;
  std::size_t round_end_ = 0;
  std::vector<bool> ready_;
  std::vector<double> had_gradient_;
  std::deque<Transfer> transfers_;
  std::vector<at::Tensor> sums_;
};

}  // namespace tactus::detail
