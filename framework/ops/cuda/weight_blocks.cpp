#include "ops/cuda/weight_blocks.h"

#include <ATen/ATen.h>

#include "ops/cuda/launching.h"
#include "ops/cuda/operations.h"

namespace tactus::ops::cuda {
namespace {

// Rows of 128 bytes in a narrow type.
constexpr std::int64_t kPaddedWidth = 64;

bool continues_in_memory(const at::Tensor& first, const at::Tensor& second) {
  return first.is_alias_of(second) && first.dtype() == second.dtype() && first.is_contiguous() &&
         second.is_contiguous() &&
         second.storage_offset() == first.storage_offset() + first.numel();
}

std::int64_t rows_in(at::TensorList weights) {
  std::int64_t rows = 0;
  for (const at::Tensor& weight : weights) rows += weight.size(0);
  return rows;
}

}  // namespace

std::int64_t padded_width(at::TensorList weights) {
  const std::int64_t rows = rows_in(weights);
  return takes_width(rows) ? rows : divide_up(rows, kPaddedWidth) * kPaddedWidth;
}

bool is_dense_and_aligned(const at::Tensor& tensor) {
  return tensor.is_non_overlapping_and_dense() &&
         reinterpret_cast<std::uintptr_t>(tensor.const_data_ptr()) % 16 == 0;
}

std::vector<at::Tensor> weight_blocks(at::TensorList weights, at::ScalarType type) {
  const std::int64_t in = weights[0].size(1);
  std::vector<at::Tensor> blocks;
  for (const at::Tensor& weight : weights) {
    if (!blocks.empty() && continues_in_memory(blocks.back(), weight)) {
      blocks.back() =
          blocks.back().as_strided({blocks.back().size(0) + weight.size(0), in}, {in, 1});
    } else {
      blocks.push_back(weight);
    }
  }
  for (at::Tensor& block : blocks) block = block.to(type);

  const std::int64_t zeros = padded_width(weights) - rows_in(weights);
  if (zeros == 0) return blocks;
  const at::Tensor last = blocks.back();
  blocks.pop_back();
  const std::int64_t whole_packs = last.size(0) / kPack * kPack;
  if (whole_packs > 0) blocks.push_back(last.slice(0, 0, whole_packs));
  blocks.push_back(at::constant_pad_nd(last.slice(0, whole_packs), {0, 0, 0, zeros}));
  return blocks;
}

StackedParameters cast_and_stack(at::TensorList weights, at::TensorList biases,
                                 at::ScalarType type) {
  const std::int64_t in = weights[0].size(1);
  const std::int64_t out = padded_width(weights);
  // The biases lie after the weights, as further rows of one matrix.
  const std::int64_t bias_rows = biases.empty() ? 0 : divide_up(out, in);
  const at::Tensor all = weights[0].new_empty({out + bias_rows, in}, type);
  with_half_type(type, [&]<class T>(T) {
    StackParameters<T> kernel{{1, all.numel(), 1, kTileColumns}, {}, data<T>(all)};
    auto next = kernel.parts.begin();
    const auto add = [&](at::TensorList parts, std::int64_t first) {
      for (const at::Tensor& part : parts) {
        *next++ = {data<float>(part), first, part.numel()};
        first += part.numel();
      }
    };
    add(weights, 0);
    add(biases, out * in);
    launch(all, kernel);
  });
  if (biases.empty()) return {all, {}};
  return {all.as_strided({out, in}, {in, 1}), all.as_strided({out}, {1}, out * in)};
}

}  // namespace tactus::ops::cuda
