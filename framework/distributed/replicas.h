#pragma once

#include <set>
#include <vector>

#include "distributed/gradient_exchange.h"
#include "distributed/parallelism.h"

namespace tactus::detail {

/// ZeRO's stages 0 to 2, in which the processes of a data group have the same weights. It adds up
/// their gradients, bucket by bucket during the backward pass, and hands round what each has
/// updated.
///
/// A step has one or more rounds, in each of which every process sends every bucket, in order.
class Replicas final : public Parallelism {
 public:
  struct Options {
    Sharing sharing = Sharing::None;
    /// A process gets the gradients of what it updates only.
    bool shares_gradients = false;
    /// Each pass makes a round, and not just the last.
    bool sends_each_pass = false;
    std::int64_t bucket_bytes = 0;
  };

  Replicas(Parts parts, const Options& options);
  // NOLINTNEXTLINE(bugprone-exception-escape): it only takes its hooks away
  ~Replicas() override;

  TensorMap tensors_to_update() const override;
  bool leaves_to_another(const std::string& parameter) const override;
  bool sends_gradients_to_owners() const override {
    return options_.shares_gradients && options_.sharing == Sharing::ByOwner;
  }

  void begin_backward(bool is_last_pass) override;
  void end_pass() override;
  void update(const std::function<void()>& step) override;

 private:
  struct Hook;

  std::set<const void*> sum_gradients(std::int64_t passes) override;
  void note_gradient(const at::Tensor& parameter);
  void send_next();
  at::Tensor own_rows(const at::Tensor& whole) const;
  /// Returns what completes the transfer.
  std::function<void()> share_weights(const Bucket& bucket) const;

  Options options_;
  GradientExchange exchange_;
  /// With Sharing::ByRows, the optimizer's views of the parameters.
  TensorMap rows_;
  std::set<std::string> others_parameters_;

  /// Buckets sent in this step, over all its rounds, and how many that is after the open round.
  std::size_t sent_ = 0;
  std::size_t round_end_ = 0;
  /// The parameters whose gradient the open round has.
  std::set<const void*> ready_;
};

}  // namespace tactus::detail
