#pragma once

#include <optional>
#include <vector>

#include "distributed/gathered_weights.h"
#include "distributed/gradient_exchange.h"
#include "distributed/parallelism.h"
#include "tactus/ops/kernels.h"

namespace tactus::detail {

/// ZeRO's stage 3, in which a process keeps a share of the rows of every parameter. The matrices of
/// a block are whole only while it runs, forward and again backward. The rest of the model is whole
/// for as long as a Scope is open.
///
/// Every pass has the same schedule of collectives. A process goes through it as far as its block
/// needs, and through what is left when the pass ends. So one that has no samples, or has run out
/// of memory, still does its part.
class FullSharding final : public Parallelism {
 public:
  struct Units {
    /// In the order in which they run.
    std::vector<std::vector<NamedParameter>> blocks;
    std::vector<NamedParameter> rest;
  };

  /// The parameters have their whole rows now, which need no memory. The caller then cuts each down
  /// as weights() says. The blocks are gathered in the precision of their matmuls.
  FullSharding(Parts parts, const Units& units, std::int64_t bucket_bytes, Precision precision);

  /// Gathers a block's matrices, sends for those of the next, and returns the values of one.
  at::Tensor fetch(std::size_t block, const at::Tensor& parameter);

  bool has_gathered() const override { return open_scopes_ > 0; }
  void run_uneven_passes(const std::function<void()>& work) override;
  void begin_backward(bool is_last_pass) override;
  void end_pass() override;

 private:
  struct Task {
    enum class Kind : std::uint8_t { Gather, Reduce };
    Kind kind;
    /// Of a block, or of a bucket of gradients.
    std::size_t index;
  };

  void begin_passes(Passes passes) override;
  void end_passes() noexcept override;
  std::set<const void*> sum_gradients(std::int64_t passes) override;

  std::vector<Bucket> gradient_buckets(const Units& units, std::int64_t bytes);
  void make_schedule();
  void run_tasks_until(std::size_t end);
  bool any_process_has_pass(bool this_one_has) const;
  void release_others();
  void rewind();

  GatheredWeights rest_;
  std::vector<GatheredWeights> blocks_;
  /// Where each block's buckets of gradients begin, and then where those of the rest do.
  std::vector<std::size_t> first_buckets_;
  GradientExchange exchange_;
  /// One block's gradients travel while the next one's are computed.
  std::size_t most_under_way_ = 1;

  std::vector<Task> schedule_;
  /// For each block, how many tasks must have begun before it runs backward.
  std::vector<std::size_t> backward_marks_;

  int open_scopes_ = 0;
  Passes passes_ = Passes::Forward;
  std::int64_t ended_passes_ = 0;
  std::size_t next_task_ = 0;
  bool is_backward_ = false;
  /// Each pass begins by telling the processes that have none left.
  bool announces_passes_ = false;
  std::optional<std::size_t> running_;
};

}  // namespace tactus::detail
