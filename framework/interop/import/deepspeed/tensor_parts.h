#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <vector>

// The ways to make a tensor of the parts that model parallelism left on each rank. All of them
// throw Malformed for parts that do not fit, and none drops or repeats a value.
namespace tactus::detail {

/// One for each rank, in order, all of one type.
using Parts = std::vector<at::Tensor>;
/// One of the functions below with its arguments. It serves a weight and Adam's moments of it.
using Joiner = std::function<at::Tensor(const Parts&)>;

/// Bit for bit, so that a NaN equals itself.
bool are_copies(const Parts& parts);
at::Tensor agreed_copy(const Parts& parts);
at::Tensor average_of(const Parts& parts);

/// How far the parts reach along a dimension when they are put end to end.
std::int64_t total_extent(const Parts& parts, std::int64_t dimension);
at::Tensor end_to_end(const Parts& parts, std::int64_t dimension);

/// For a tensor whose sections, such as queries, keys and values, were each cut by themselves: how
/// much of each section each rank has.
using SectionWidths = std::vector<std::vector<std::int64_t>>;
SectionWidths evenly_cut(const std::vector<std::int64_t>& sections, std::int64_t ranks);
/// The same where the sections are equally long, and so each part holds as much of each.
SectionWidths equal_sections(const Parts& parts, std::int64_t dimension, std::int64_t count);
at::Tensor by_sections(const Parts& parts, std::int64_t dimension, const SectionWidths& widths);

/// A block of values, and where it lies in one rank's part and in the whole, both taken as flat.
struct Piece {
  struct Place {
    std::int64_t offset;
    std::vector<std::int64_t> strides;
  };

  std::int64_t rank;
  std::vector<std::int64_t> shape;
  Place in_part;
  Place in_whole;
};
/// The pieces must cover the whole and every part, and agree where they overlap.
at::Tensor from_pieces(const Parts& parts, const std::vector<std::int64_t>& shape,
                       const std::vector<Piece>& pieces);

}  // namespace tactus::detail
