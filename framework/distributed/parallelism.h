#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "distributed/buckets.h"
#include "distributed/tensor_parallel.h"

namespace tactus::detail {

/// How the processes of a run share a model, and what each pass and step must do about that. This
/// base class has a data group of one, and its subclasses are ZeRO's stages.
///
/// Every process makes the same calls, but for those that belong to a pass of its own.
class Parallelism {
 public:
  /// The model as a Parallelism gets it: on its device, and split over its tensor group.
  struct Parts {
    Mesh mesh;
    std::shared_ptr<const TensorParallel> tensor_parallel;
    /// What that has split.
    Partition partition;
    /// The parameters that the optimizer is for, in the order of their use.
    std::vector<NamedParameter> trained;
  };

  Parallelism() = default;
  explicit Parallelism(Parts parts);
  Parallelism(const Parallelism&) = delete;
  Parallelism& operator=(const Parallelism&) = delete;
  virtual ~Parallelism() = default;

  /// How the model's parameters are divided between passes.
  const Partition& weights() const { return weights_; }
  /// How their gradients are, once those are added up.
  const Partition& gradients() const { return gradients_; }
  /// How the tensors that the optimizer is given are.
  const Partition& updates() const { return updates_; }
  /// Whether no process can run the model without the others.
  bool shards_model() const { return !weights_.empty(); }

  const std::vector<NamedParameter>& trained() const { return parts_.trained; }
  virtual TensorMap tensors_to_update() const;
  /// Whether another process alone updates the parameter.
  virtual bool leaves_to_another(const std::string& /*parameter*/) const { return false; }
  /// Whether each gradient is added up whole in one process, and missing from the others.
  virtual bool sends_gradients_to_owners() const { return false; }

  enum class Passes : std::uint8_t { Forward, ForwardAndBackward };
  /// The model runs only within one of these.
  class Scope {
   public:
    Scope(Parallelism& parallelism, Passes passes) : parallelism_(parallelism) {
      parallelism_.begin_passes(passes);
    }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { parallelism_.end_passes(); }

   private:
    Parallelism& parallelism_;
  };
  /// Whether the parameters are other than weights() says, since a Scope is open.
  virtual bool has_gathered() const { return false; }

  /// Within a Scope of forward passes, for work of which each process may have another number, as
  /// when it generates. One that is done takes part in the others' passes until all are, so `work`
  /// must have no collectives of its own unless all make equally many.
  virtual void run_uneven_passes(const std::function<void()>& work) { work(); }

  virtual void begin_backward(bool /*is_last_pass*/) {}
  /// After each pass. Without one before it, it takes part in a pass of the others.
  virtual void end_pass() {}

  /// Takes part in what is left of the step's passes, of which the busiest process has `passes`,
  /// and gives each trained parameter its summed gradient. Returns a 1 for each of them that this
  /// process had a gradient for, and otherwise a 0.
  std::vector<double> finish_gradients(std::int64_t passes);
  /// Whether that has a 1 for all but frozen parameters, so that the others' are of no interest.
  bool has_every_gradient(const std::vector<double>& had) const;
  /// Given the sum of that over the processes, takes away the gradients that are zeros for lack of
  /// any, as one process would not have had them.
  void drop_unused_gradients(const std::vector<double>& had) const;

  /// Calls the optimizer through `step`, and gives each process the weights that it needs.
  virtual void update(const std::function<void()>& step) { step(); }

 protected:
  virtual void begin_passes(Passes /*passes*/) {}
  virtual void end_passes() noexcept {}
  /// finish_gradients() over the data group. Returns the parameters that had a gradient here.
  virtual std::set<const void*> sum_gradients(std::int64_t passes);

  const std::shared_ptr<ProcessGroup>& data_group() const { return parts_.mesh.data; }

  Partition weights_, gradients_, updates_;

 private:
  Parts parts_;
};

}  // namespace tactus::detail
