#pragma once

#include "ops/cuda/scalar_math.h"
#include "ops/cuda/tiles.h"

namespace tactus::ops::cuda {

/// Up to kPack neighbouring elements.
struct Run {
  std::int64_t first;
  int count;
  /// Whether it is a whole pack, at an address that suits one.
  bool is_pack;
};

/// Numbers in fp32 or in bf16, or none.
struct MixedArray {
  void* address;
  bool is_bf16;

  TACTUS_GPU Pack read(Run run) const {
    return is_bf16 ? read_as(static_cast<const Bf16*>(address), run)
                   : read_as(static_cast<const float*>(address), run);
  }
  /// Rounds to the nearest.
  TACTUS_GPU void write(Run run, const Pack& values) const {
    if (is_bf16) {
      write_as(static_cast<Bf16*>(address), run, values);
    } else {
      write_as(static_cast<float*>(address), run, values);
    }
  }

 private:
  static TACTUS_GPU void assign(float& element, float value) { element = value; }
  static TACTUS_GPU void assign(Bf16& element, float value) {
#ifdef __CUDACC__
    element.bits = static_cast<std::uint16_t>(narrow_pair<Bf16>(value, 0));
#else
    element = from_float<Bf16>(value);
#endif
  }

  template <class T>
  static TACTUS_GPU Pack read_as(const T* data, Run run) {
    if (run.is_pack || data == nullptr) return load<T, /*kIsConstant=*/false>(data, run.first);
    Pack values{};
    TACTUS_UNROLL
    for (int i = 0; i < kPack; ++i) {
      if (i < run.count) values[i] = to_float(data[run.first + i]);
    }
    return values;
  }
  template <class T>
  static TACTUS_GPU void write_as(T* data, Run run, const Pack& values) {
    if (run.is_pack || data == nullptr) {
      store(data, run.first, values);
      return;
    }
    TACTUS_UNROLL
    for (int i = 0; i < kPack; ++i) {
      if (i < run.count) assign(data[run.first + i], values[i]);
    }
  }
};

/// An optimizer's step for as many boxes as fit in a kernel's 4 KB of arguments. Each row of a box
/// is cut into runs, and each block takes a chunk of one box's runs.
struct RoundedUpdate {
  static constexpr int kMostBoxes = 28;
  static constexpr std::int64_t kRunsInChunk = 2048;

  struct Entry {
    MixedArray weight, gradient, mean, variance;
    const float* steps;  ///< null without bias correction
    Box box;
    std::uint64_t key;
    std::int32_t first_chunk;
    /// Whether each row of each array begins where a pack may.
    bool is_aligned;
  };

  Rows shape;  ///< a row for each chunk
  UpdateFactors<float> factors;
  float log_beta1, log_beta2;
  const double* scale;  ///< may be null
  const bool* skip;     ///< may be null
  int count;
  std::array<Entry, kMostBoxes> entries;

  template <class Block>
  TACTUS_GPU void operator()(const Block& block) const {
    if (skip != nullptr && *skip) return;
    int own = 0;
    while (own + 1 < count && entries[own + 1].first_chunk <= block.index()) ++own;
    const Entry& entry = entries[own];
    const UpdateFactors<float> corrected = factors_for(entry);

    const Box& box = entry.box;
    const std::int64_t runs_in_row = divide_up(box.columns, kPack);
    const std::int64_t first = (block.index() - entry.first_chunk) * kRunsInChunk;
    for (std::int64_t run = first + block.lane();
         run < first + kRunsInChunk && run < box.rows * runs_in_row; run += block.lanes()) {
      const std::int64_t row = box.rows == 1 ? 0 : run / runs_in_row;
      update(entry, corrected, row, (run - (row * runs_in_row)) * kPack);
    }
  }

 private:
  TACTUS_GPU UpdateFactors<float> factors_for(const Entry& entry) const {
    UpdateFactors<float> corrected = factors;
    if (scale != nullptr) corrected.gradient_scale *= static_cast<float>(*scale);
    if (entry.steps == nullptr) return corrected;
    // In fp32, 1 - beta^t would have few digits left.
    corrected.step_size /= -expm1f(*entry.steps * log_beta1);
    corrected.variance_correction = 1 / sqrtf(-expm1f(*entry.steps * log_beta2));
    return corrected;
  }

  TACTUS_GPU void update(const Entry& entry, const UpdateFactors<float>& corrected,
                         std::int64_t row, std::int64_t column) const {
    const Box& box = entry.box;
    const int length =
        box.columns - column < kPack ? static_cast<int>(box.columns - column) : kPack;
    const Run run{box.offset + (row * box.stride) + column, length,
                  entry.is_aligned && length == kPack};
    const auto place = static_cast<Words>(box.place + (row * box.place_stride) + column);

    Pack gradient = entry.gradient.read(run);
    Pack weight = entry.weight.read(run);
    Pack mean = entry.mean.read(run);
    Pack variance = entry.variance.read(run);
    TACTUS_UNROLL
    for (int i = 0; i < kPack; ++i) {
      apply_rule(corrected, gradient[i], weight[i], mean[i], variance[i]);
    }
    write_rounded(entry.weight, run, weight, entry.key, Updated::Weight, place);
    write_rounded(entry.mean, run, mean, entry.key, Updated::Mean, place);
    write_rounded(entry.variance, run, variance, entry.key, Updated::Variance, place);
    if (scale != nullptr && corrected.gradient_scale != 1) entry.gradient.write(run, gradient);
  }

  static TACTUS_GPU void write_rounded(const MixedArray& array, Run run, Pack values,
                                       std::uint64_t key, Updated which, Words place) {
    if (array.is_bf16) {
      TACTUS_UNROLL
      for (int i = 0; i < kPack; ++i) {
        values[i] = rounded_stochastically(values[i], key, which, place + static_cast<Words>(i));
      }
    }
    array.write(run, values);
  }
};

}  // namespace tactus::ops::cuda
