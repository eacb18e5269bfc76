#pragma once

#include "ops/cuda/scalar_math.h"
#include "ops/cuda/tiles.h"

// The squared norms of many tensors in two launches: of each chunk, and then of each tensor.
namespace tactus::ops::cuda {

/// As many tensors as fit in a kernel's 4 KB of arguments.
struct TensorTable {
  static constexpr int kMostTensors = 184;
  static constexpr std::int64_t kChunk = 32768;

  int count = 0;
  std::array<const void*, kMostTensors> values{};
  /// The others are in fp32.
  std::array<bool, kMostTensors> is_bf16{};
  std::array<std::int64_t, kMostTensors> sizes{};
  /// Tensor i has chunks first_chunk[i] to first_chunk[i + 1].
  std::array<std::int32_t, kMostTensors + 1> first_chunk{};
};

struct SquaresOfChunks {
  Rows shape;  ///< a row for each chunk
  TensorTable table;
  float* squares;

  template <class Block>
  TACTUS_GPU void operator()(const Block& block) const {
    int tensor = 0;
    for (int step = 128; step > 0; step /= 2) {
      const int next = tensor + step;
      if (next < table.count && table.first_chunk[next] <= block.index()) tensor = next;
    }
    const void* const values = table.values[tensor];
    const float own = table.is_bf16[tensor]
                          ? of_lane(block, static_cast<const Bf16*>(values), tensor)
                          : of_lane(block, static_cast<const float*>(values), tensor);
    const float sum = block.sum({own, 0}).first;
    if (block.lane() == 0) squares[block.index()] = sum;
  }

  template <class Block, class T>
  TACTUS_GPU float of_lane(const Block& block, const T* values, int tensor) const {
    const std::int64_t size = table.sizes[tensor];
    const std::int64_t first = (block.index() - table.first_chunk[tensor]) * shape.columns;
    float sum = 0;
    shape.for_packs(block, [&](std::int64_t column, std::int64_t) {
      const std::int64_t at = first + column;
      if (at + kPack <= size) {
        float of_pack = 0;
        for (const float value : load(values, at)) of_pack += value * value;
        sum += of_pack;
      } else {
        for (std::int64_t i = at; i < size; ++i) sum += to_float(values[i]) * to_float(values[i]);
      }
    });
    return sum;
  }
};

struct SquaresOfTensors {
  Rows shape;  ///< a row for each tensor
  TensorTable table;
  const float* of_chunks;
  double* squares;

  template <class Block>
  TACTUS_GPU void operator()(const Block& block) const {
    const std::int64_t tensor = block.index();
    float sum = 0;
    for (int chunk = table.first_chunk[tensor] + block.lane();
         chunk < table.first_chunk[tensor + 1]; chunk += block.lanes()) {
      sum += of_chunks[chunk];
    }
    sum = block.sum({sum, 0}).first;
    if (block.lane() == 0) squares[tensor] = sum;
  }
};

}  // namespace tactus::ops::cuda
