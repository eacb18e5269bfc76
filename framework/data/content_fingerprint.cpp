#include "data/content_fingerprint.h"

#include <ATen/ATen.h>

#include <format>
#include <map>

#include "core/checksum.h"
#include "data/permutation.h"
#include "data/selected_samples.h"
#include "ops/interception/own_generator.h"
#include "tactus/core/log.h"

namespace tactus::detail {
namespace {

constexpr std::int64_t kMostDigested = 1024;
constexpr std::int64_t kDigestedAtOnce = 32;
constexpr std::size_t kMostDigestedBytes = 16 << 20;

// Another processor may round computed numbers differently. So those are not hashed but summed with
// random weights, and the sum's first digits are.
class SampleDigest {
 public:
  void add(const Batch& batch) {
    exact_.add(c10::str(at::IntArrayRef(batch.offsets)));
    for (const TensorMap* tensors : {&batch.per_token, &batch.per_sample}) {
      for (const auto& [name, tensor] : *tensors) add(name, tensor.detach().to_dense().cpu());
    }
  }

  std::size_t bytes() const { return bytes_; }

  std::string hex() const {
    std::string all = exact_.hex();
    for (const auto& [name, sum] : sums_) all += std::format(" {:.3e}", sum);
    return checksum_of(all);
  }

 private:
  void add(const std::string& name, const at::Tensor& tensor) {
    bytes_ += tensor.nbytes();
    exact_.add(c10::str(name, tensor.sizes()));
    if (!tensor.is_floating_point() && !tensor.is_complex()) {
      const at::Tensor dense = tensor.contiguous();
      exact_.add({static_cast<const char*>(dense.const_data_ptr()), dense.nbytes()});
      return;
    }
    // So that a column of large numbers does not hide the others.
    const at::Tensor real = tensor.is_complex() ? at::view_as_real(tensor) : tensor;
    const at::Tensor values = real.to(at::kDouble).nan_to_num(7, 11, -11).asinh().contiguous();
    double& sum = sums_[name];
    for (const double value : std::span(values.const_data_ptr<double>(), values.numel())) {
      sum += value * (RandomKey(0)[summed_++].uniform() - 0.5);
    }
  }

  Checksum exact_;
  std::map<std::string, double> sums_;
  std::uint64_t summed_ = 0;
  std::size_t bytes_ = 0;
};

std::string digest_of(const Dataset& data, std::int64_t count) {
  const ops::OwnGenerator generator(std::uint64_t{0});
  const Permutation order(data.size(), RandomKey(0));
  count = std::min(count, data.size());
  SampleDigest digest;
  for (std::int64_t place = 0; place < count && digest.bytes() < kMostDigestedBytes;) {
    std::vector<std::int64_t> indices;
    while (place < count && std::ssize(indices) < kDigestedAtOnce) {
      indices.push_back(order[place++]);
    }
    digest.add(data.load(indices));
  }
  return digest.hex();
}

bool is_known_by_size(const Dataset& data) {
  const auto* const part = dynamic_cast<const SelectedSamples*>(&data);
  return part != nullptr ? is_known_by_size(part->whole())
                         : data.fingerprint() == data.Dataset::fingerprint();
}

}  // namespace

std::optional<std::string> content_fingerprint(const Dataset& data) {
  if (!is_known_by_size(data)) return {};
  try {
    const std::string first = digest_of(data, kDigestedAtOnce);
    if (first == digest_of(data, kDigestedAtOnce)) return digest_of(data, kMostDigested);
  } catch (const std::exception&) {
    // The loader reports it, with the batch and the sample, if training comes to that one.
    return {};
  }
  log::warning(
      "dataset \"{}\" loads the same samples differently each time, so the run cannot be repeated "
      "or resumed exactly; use LibTorch's random functions, or the keys that load_for() is given",
      data.name());
  return {};
}

}  // namespace tactus::detail
