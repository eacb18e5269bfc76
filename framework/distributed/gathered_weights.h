#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "distributed/buckets.h"

namespace tactus::detail {

/// Parameters whose rows are shared over a group, and that are made whole together for a while.
class GatheredWeights {
 public:
  /// The parameters have their whole shapes in the buckets, and are cut down to shares later.
  /// Those in fp32 travel in the type `narrow`, if there is one. Then no parameter becomes whole
  /// itself, since its gradient would take that type too, and only whole() has the values.
  GatheredWeights(std::shared_ptr<ProcessGroup> group, std::vector<Bucket> buckets,
                  std::optional<at::ScalarType> narrow = {});

  /// Takes the shares from the parameters. With `keeps_shapes`, as autograd needs, each then has
  /// its whole shape, no memory, and NaN for any value.
  void open(bool keeps_shapes);
  /// Gives them back.
  void close();

  // Between those two.

  /// Begins to gather. If there is no memory, nothing has been sent.
  void prefetch();
  /// After prefetch(), waits and makes the parameters whole, unless they are.
  void complete();
  /// After complete(), the values of one of the parameters.
  at::Tensor whole(const at::Tensor& parameter) const;
  /// Frees what was gathered, once it has arrived.
  void release();

 private:
  struct Part {
    Bucket bucket;
    std::vector<at::Tensor> shares;
    /// What the parameters are while they are not whole.
    std::vector<at::Tensor> stand_ins;
    at::Tensor arriving;
    ProcessGroup::Wait wait;
  };

  std::shared_ptr<ProcessGroup> group_;
  std::vector<Part> parts_;
  std::optional<at::ScalarType> narrow_;
  /// With `narrow_`, by the parameter.
  std::map<const void*, at::Tensor> wholes_;
  bool is_whole_ = false;
};

}  // namespace tactus::detail
