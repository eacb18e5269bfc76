// As on CUDA, scaled_dot_product_attention() takes a kernel that keeps no scores wherever one fits.
#include <ATen/SDPBackend.h>
#include <ATen/native/transformers/attention.h>

namespace tactus::test {
namespace {

std::int64_t choose_attention(const at::Tensor& query, const at::Tensor& key,
                              const at::Tensor& value, const std::optional<at::Tensor>& mask,
                              double /*dropout*/, bool /*is_causal*/,
                              std::optional<double> /*scale*/, bool /*has_groups*/) {
  const auto is_aligned = [&](const at::Tensor& part) {
    return part.dim() == 4 && part.numel() > 0 && part.size(0) == query.size(0) &&
           part.stride(3) == 1 && part.size(3) * part.element_size() % 16 == 0;
  };
  const bool has_mask = mask && mask->defined();
  // Only flash attention lets queries share a head of keys.
  const bool suits_flash = query.element_size() == 2 && !has_mask;
  const bool fits = is_aligned(query) && is_aligned(key) && is_aligned(value) &&
                    query.element_size() <= 4 && (suits_flash || key.size(1) == query.size(1)) &&
                    !(has_mask && mask->requires_grad());
  return static_cast<std::int64_t>(fits ? at::SDPBackend::efficient_attention
                                        : at::SDPBackend::math);
}

}  // namespace
}  // namespace tactus::test

namespace at::native {

// NOLINTNEXTLINE(bugprone-throwing-static-initialization, bugprone-reserved-identifier)
REGISTER_PRIVATEUSE1_DISPATCH(_fused_sdp_choice_stub, &tactus::test::choose_attention)

}  // namespace at::native
