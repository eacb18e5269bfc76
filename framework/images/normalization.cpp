#include <ATen/ops/empty.h>

#include "images/pixels.h"
#include "tactus/images/transforms.h"

namespace tactus::images {

at::Tensor normalize(const at::Tensor& image, const Preprocessing& preprocessing) {
  const auto [height, width] = size_of(image);
  at::Tensor result = at::empty({height, width, 3}, at::kFloat).permute({2, 0, 1});
  normalize_into(result, image, preprocessing);
  return result;
}

void normalize_into(const at::Tensor& result, const at::Tensor& image,
                    const Preprocessing& preprocessing) {
  if (result.sizes() != image.sizes() || result.scalar_type() != at::kFloat || !result.is_cpu() ||
      !result.permute({1, 2, 0}).is_contiguous()) {
    result.copy_(normalize(image, preprocessing));
    return;
  }
  // Whole pixels that also fill whole vector registers.
  constexpr std::size_t kRun = 48;
  std::array<float, kRun> factor = {};
  std::array<float, kRun> offset = {};
  for (std::size_t i = 0; i < kRun; ++i) {
    factor[i] = static_cast<float>(preprocessing.rescale_factor / preprocessing.std[i % 3]);
    offset[i] = static_cast<float>(-preprocessing.mean[i % 3] / preprocessing.std[i % 3]);
  }
  const Pixels pixels(image);
  const std::span<const std::uint8_t> bytes = pixels.bytes();
  auto* const values = result.data_ptr<float>();
  for (std::size_t start = 0; start < bytes.size(); start += kRun) {
    const std::size_t count = std::min(kRun, bytes.size() - start);
    for (std::size_t i = 0; i < count; ++i) {
      values[start + i] = (static_cast<float>(bytes[start + i]) * factor[i]) + offset[i];
    }
  }
}

at::Tensor preprocess(const at::Tensor& image, const Preprocessing& preprocessing) {
  return normalize(fit(image, preprocessing), preprocessing);
}

}  // namespace tactus::images
