#include "tasks/common/kept_numbers.h"

#include <ATen/ATen.h>

#include <format>

#include "core/checksum.h"
#include "tactus/data/batch.h"

namespace tactus::tasks {

void KeptNumbers::keep(const at::Tensor& values) {
  const at::Tensor dense = values.to(at::kCPU, at::kDouble).contiguous();
  const auto* const first = dense.const_data_ptr<double>();
  numbers_.insert(numbers_.end(), first, first + dense.numel());
}

at::Tensor KeptNumbers::rows_of(std::int64_t width) const {
  return at::tensor(numbers_).view({std::ssize(numbers_) / width, width});
}

double identity_of(std::string_view bytes) {
  constexpr std::size_t kDigitsOf52Bits = 13;
  return static_cast<double>(
      std::stoll(detail::checksum_of(bytes).substr(0, kDigitsOf52Bits), nullptr, 16));
}

double row_identity(const Batch& batch, std::int64_t sample) {
  if (batch.origins.empty() || !batch.origins[sample].file) {
    return identity_of(std::format("{}", batch.key(sample).bits()));
  }
  return identity_of(std::format("{} {}", batch.origins[sample].row, *batch.origins[sample].file));
}

}  // namespace tactus::tasks
