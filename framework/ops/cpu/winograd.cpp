#include "ops/cpu/winograd.h"

#include <hwy/aligned_allocator.h>

#include <algorithm>
#include <new>
#include <vector>

#include "ops/cpu/gemm.h"
#include "ops/cpu/parallel.h"
#include "ops/cpu/winograd_tiles.h"

namespace tactus::ops::cpu {
namespace {

std::int64_t tiles_along(std::int64_t pixels) { return (pixels + kOutputSide - 1) / kOutputSide; }

// A matrix for each of the 36 points, with a row for each tile or filter.
class PointMatrices {
 public:
  // An odd number of cache lines apart, so that the 36 do not compete for the same few.
  static std::int64_t spacing(std::int64_t rows, std::int64_t columns) {
    constexpr std::int64_t kLine = 16;
    return ((((rows * columns) + kLine - 1) / kLine) | 1) * kLine;
  }

  // Without `data` it has memory of its own.
  PointMatrices(std::int64_t rows, std::int64_t columns, float* data = nullptr)
      : columns_(columns), spacing_(spacing(rows, columns)), data_(data) {
    if (data != nullptr) return;
    storage_ = hwy::AllocateAligned<float>(kTilePoints * spacing_);
    if (!storage_) throw std::bad_alloc();
    data_ = storage_.get();
  }

  Matrix at(std::int64_t point, std::int64_t rows) const {
    return {data_ + (point * spacing_), rows, columns_};
  }

  Tile tile(std::int64_t row) const {
    Tile places;
    for (std::int64_t i = 0; i < kTilePoints; ++i) places[i] = at(i, 0).row(row);
    return places;
  }

  std::int64_t columns() const { return columns_; }

 private:
  std::int64_t columns_, spacing_;
  hwy::AlignedFreeUniquePtr<float[]> storage_;  // NOLINT(modernize-avoid-c-arrays): Highway's type
  float* data_;
};

// Cuts the images into strips, each a row of tiles, and those into chunks that stay in the cache.
class Tiling {
 public:
  explicit Tiling(const WinogradProblem& problem)
      : problem_(problem), down_(tiles_along(problem.height)), across_(tiles_along(problem.width)) {
    // Each chunk reads all the filters, which fewer tiles would not pay for.
    constexpr std::int64_t kTilesAtOnce = 256;
    const std::int64_t strips = problem.samples * down_;
    const std::int64_t count = std::clamp<std::int64_t>(strips * across_ / kTilesAtOnce, 1, strips);
    for (std::int64_t i = 0; i < count; ++i) {
      chunks_.push_back({strips * i / count, strips * (i + 1) / count});
    }
  }

  const std::vector<Range>& chunks() const { return chunks_; }
  std::int64_t tiles_in(Range strips) const { return (strips.end - strips.begin) * across_; }
  std::int64_t most_tiles() const { return tiles_in(chunks_.front()) + across_; }

  // Between the images and the points, in whichever direction `change` goes.
  void change(TileChange change, float* images, const PointMatrices& points, Range strips) const {
    // The inputs of neighbouring strips overlap, so those are not added to at the same time.
    const std::int64_t step = change == TileChange::AddToInput ? 2 : 1;
    for (std::int64_t first = strips.begin; first < strips.begin + step; ++first) {
      parallel_for((strips.end - first + step - 1) / step, 1, [&](Range some) {
        std::vector<float> outside(points.columns());
        for (std::int64_t i = some.begin; i < some.end; ++i) {
          const std::int64_t strip = first + (i * step);
          change_strip(change, {images, points.columns(), outside.data()}, strip, points,
                       (strip - strips.begin) * across_);
        }
      });
    }
  }

 private:
  struct Pixels {
    float* images;
    std::int64_t channels;
    // Stands for each pixel beyond an edge.
    float* outside;
  };

  void change_strip(TileChange change, const Pixels& pixels, std::int64_t strip,
                    const PointMatrices& points, std::int64_t first_row) const {
    const bool is_input = change == TileChange::FromInput || change == TileChange::AddToInput;
    const bool reads = change == TileChange::FromInput || change == TileChange::FromOutput;
    for (std::int64_t column = 0; column < across_; ++column) {
      const Tile square = square_at(pixels, strip, column, is_input ? kInputSide : kOutputSide);
      const Tile own = points.tile(first_row + column);
      change_tile(change, reads ? square : own, reads ? own : square, pixels.channels);
    }
  }

  Tile square_at(const Pixels& pixels, std::int64_t strip, std::int64_t column,
                 std::int64_t side) const {
    const auto [samples, height, width, in, out] = problem_;
    const std::int64_t margin = (side - kOutputSide) / 2;
    const std::int64_t top = (strip % down_ * kOutputSide) - margin;
    const std::int64_t left = (column * kOutputSide) - margin;
    float* const image = pixels.images + (strip / down_ * height * width * pixels.channels);
    Tile square{};
    float** place = square.data();
    for (std::int64_t y = top; y < top + side; ++y) {
      for (std::int64_t x = left; x < left + side; ++x) {
        const bool is_inside = y >= 0 && y < height && x >= 0 && x < width;
        *place++ = is_inside ? image + (((y * width) + x) * pixels.channels) : pixels.outside;
      }
    }
    return square;
  }

  WinogradProblem problem_;
  std::int64_t down_, across_;
  std::vector<Range> chunks_;
};

void change_filters(TileChange change, const WinogradProblem& problem, float* weight,
                    const PointMatrices& points) {
  constexpr std::int64_t kTaps = kFilterSide * kFilterSide;
  const bool reads = change == TileChange::FromFilter;
  parallel_for(problem.out, kRowGrain, [&](Range filters) {
    for (std::int64_t filter = filters.begin; filter < filters.end; ++filter) {
      Tile taps{};
      for (std::int64_t i = 0; i < kTaps; ++i) {
        taps[i] = weight + (((filter * kTaps) + i) * problem.in);
      }
      const Tile own = points.tile(filter);
      change_tile(change, reads ? taps : own, reads ? own : taps, problem.in);
    }
  });
}

}  // namespace

bool WinogradProblem::is_worthwhile() const {
  constexpr std::int64_t kFewestChannels = 16;
  constexpr std::int64_t kFewestTiles = 16;
  const std::int64_t tiles = samples * tiles_along(height) * tiles_along(width);
  // At least half of the tiles' pixels are the image's.
  const bool fills_tiles = 2 * samples * height * width >= tiles * kOutputSide * kOutputSide;
  return std::min(in, out) >= kFewestChannels && tiles >= kFewestTiles && fills_tiles;
}

std::int64_t WinogradProblem::filter_size() const {
  return kTilePoints * PointMatrices::spacing(out, in);
}

void winograd_convolve(const WinogradProblem& problem, float* x, float* weight, float* filters,
                       float* out) {
  const Tiling tiling(problem);
  const PointMatrices weights(problem.out, problem.in, filters);
  const PointMatrices inputs(tiling.most_tiles(), problem.in);
  const PointMatrices outputs(tiling.most_tiles(), problem.out);
  change_filters(TileChange::FromFilter, problem, weight, weights);
  for (const Range chunk : tiling.chunks()) {
    const std::int64_t tiles = tiling.tiles_in(chunk);
    tiling.change(TileChange::FromInput, x, inputs, chunk);
    parallel_jobs(kTilePoints, [&](std::int64_t point) {
      gemm(inputs.at(point, tiles), weights.at(point, problem.out).t(), outputs.at(point, tiles));
    });
    tiling.change(TileChange::ToOutput, out, outputs, chunk);
  }
}

void winograd_convolve_backward(const WinogradProblem& problem, float* x, float* filters,
                                const WinogradGradients& grad) {
  const Tiling tiling(problem);
  const PointMatrices weights(problem.out, problem.in, filters);
  const PointMatrices grad_weights(problem.out, problem.in);
  const PointMatrices grad_outputs(tiling.most_tiles(), problem.out);
  // First the inputs, and then their gradients.
  const PointMatrices inputs(tiling.most_tiles(), problem.in);
  for (const Range chunk : tiling.chunks()) {
    const std::int64_t tiles = tiling.tiles_in(chunk);
    tiling.change(TileChange::FromOutput, grad.out, grad_outputs, chunk);
    if (grad.weight != nullptr) tiling.change(TileChange::FromInput, x, inputs, chunk);
    parallel_jobs(kTilePoints, [&](std::int64_t point) {
      const Matrix slopes = grad_outputs.at(point, tiles);
      if (grad.weight != nullptr) {
        gemm(slopes.t(), inputs.at(point, tiles), grad_weights.at(point, problem.out),
             chunk.begin == 0 ? Output::Overwrite : Output::Accumulate);
      }
      if (grad.x != nullptr) gemm(slopes, weights.at(point, problem.out), inputs.at(point, tiles));
    });
    if (grad.x != nullptr) tiling.change(TileChange::AddToInput, grad.x, inputs, chunk);
  }
  if (grad.weight != nullptr) {
    change_filters(TileChange::ToFilter, problem, grad.weight, grad_weights);
  }
}

}  // namespace tactus::ops::cpu
