#include "interop/import/deepspeed/tensor_parts.h"

#include <ATen/ATen.h>
#include <ATen/MemoryOverlap.h>

#include <algorithm>
#include <format>

#include "core/byte_reader.h"
#include "weights/tensor_reading.h"

namespace tactus::detail {
namespace {

bool have_same_bits(const at::Tensor& first, const at::Tensor& second) {
  return first.sizes() == second.sizes() &&
         std::ranges::equal(bytes_of(first.contiguous()), bytes_of(second.contiguous()));
}

std::int64_t element_count(const std::vector<std::int64_t>& shape) {
  return TensorLayout{element_type_of(at::kByte), shape}.byte_count();
}

// `flat` must be all of its storage, since that is what ATen checks a view against.
at::Tensor block_in(const at::Tensor& flat, const Piece& piece, const Piece::Place& place) {
  try {
    return flat.as_strided(piece.shape, place.strides, place.offset);
  } catch (const c10::Error&) {
    throw Malformed(std::format("a piece of rank {} lies outside its tensor", piece.rank));
  }
}

void check_covered(std::int64_t count, const std::vector<Piece>& pieces,
                   Piece::Place Piece::* place, std::string_view what) {
  const at::Tensor is_covered = at::zeros({count}, at::kBool);
  for (const Piece& piece : pieces) block_in(is_covered, piece, piece.*place).fill_(true);
  if (!is_covered.all().item<bool>()) {
    throw Malformed(std::format("the pieces do not cover {}", what));
  }
}

// Since they also have no more values than the part, each of its values is in exactly one.
std::vector<Piece> pieces_of_rank(const std::vector<Piece>& pieces, std::int64_t rank,
                                  const at::Tensor& part) {
  std::vector<Piece> own;
  std::int64_t left = part.numel();
  for (const Piece& piece : pieces) {
    if (piece.rank != rank || element_count(piece.shape) == 0) continue;
    left -= element_count(piece.shape);
    if (left < 0) throw Malformed(std::format("the pieces exceed the part of rank {}", rank));
    own.push_back(piece);
  }
  check_covered(part.numel(), own, &Piece::in_part, std::format("the part of rank {}", rank));
  return own;
}

}  // namespace

bool are_copies(const Parts& parts) {
  return std::ranges::all_of(parts, std::bind_front(have_same_bits, parts[0]));
}

at::Tensor agreed_copy(const Parts& parts) {
  for (std::size_t rank = 1; rank < parts.size(); ++rank) {
    if (have_same_bits(parts[0], parts[rank])) continue;
    throw Malformed(
        std::format("every rank should have the same values, and ranks 0 and {} differ", rank));
  }
  return parts[0];
}

at::Tensor average_of(const Parts& parts) {
  if (!parts[0].is_floating_point()) throw Malformed("whole numbers cannot be averaged");
  at::Tensor sum = at::zeros_like(parts[0], at::promote_types(parts[0].scalar_type(), at::kFloat));
  for (const at::Tensor& part : parts) {
    if (part.sizes() != sum.sizes()) throw Malformed("the parts to average differ in shape");
    sum += part;
  }
  return (sum / std::ssize(parts)).to(parts[0].scalar_type());
}

std::int64_t total_extent(const Parts& parts, std::int64_t dimension) {
  if (dimension < 0 || dimension >= parts[0].dim()) {
    throw Malformed(std::format("it has no dimension {} to be cut along", dimension));
  }
  std::int64_t total = 0;
  for (const at::Tensor& part : parts) {
    std::vector<std::int64_t> shape = part.sizes().vec();
    if (part.dim() == parts[0].dim()) {
      total += std::exchange(shape[dimension], parts[0].size(dimension));
    }
    if (parts[0].sizes() != shape) {
      throw Malformed(std::format("its parts differ in another dimension than {}", dimension));
    }
  }
  return total;
}

at::Tensor end_to_end(const Parts& parts, std::int64_t dimension) {
  total_extent(parts, dimension);
  return at::cat(parts, dimension);
}

SectionWidths evenly_cut(const std::vector<std::int64_t>& sections, std::int64_t ranks) {
  SectionWidths widths;
  for (const std::int64_t size : sections) {
    if (size % ranks != 0) {
      throw Malformed(std::format("{} ranks cannot share a section of {} evenly", ranks, size));
    }
    widths.emplace_back(ranks, size / ranks);
  }
  return widths;
}

SectionWidths equal_sections(const Parts& parts, std::int64_t dimension, std::int64_t count) {
  const std::int64_t total = total_extent(parts, dimension);
  std::vector<std::int64_t> widths;
  for (const at::Tensor& part : parts) {
    if (count < 1 || count > total || parts[0].numel() == 0 || part.size(dimension) % count != 0) {
      throw Malformed(std::format("its parts do not hold {} equal sections", count));
    }
    widths.push_back(part.size(dimension) / count);
  }
  SectionWidths sections(count, widths);
  return sections;
}

at::Tensor by_sections(const Parts& parts, std::int64_t dimension, const SectionWidths& widths) {
  constexpr const char* kUnfit = "its sections do not add up to its parts";
  total_extent(parts, dimension);
  Parts rest = parts;
  Parts in_order;
  for (const std::vector<std::int64_t>& section : widths) {
    if (section.size() != parts.size()) throw Malformed(kUnfit);
    for (std::size_t rank = 0; rank < parts.size(); ++rank) {
      if (section[rank] < 0 || section[rank] > rest[rank].size(dimension)) throw Malformed(kUnfit);
      in_order.push_back(rest[rank].narrow(dimension, 0, section[rank]));
      rest[rank] = rest[rank].slice(dimension, section[rank]);
    }
  }
  if (in_order.empty() || total_extent(rest, dimension) > 0) throw Malformed(kUnfit);
  return at::cat(in_order, dimension);
}

at::Tensor from_pieces(const Parts& parts, const std::vector<std::int64_t>& shape,
                       const std::vector<Piece>& pieces) {
  std::vector<Piece> filled;
  Parts flat_parts;
  std::int64_t stored = 0;
  for (std::int64_t rank = 0; rank < std::ssize(parts); ++rank) {
    std::ranges::move(pieces_of_rank(pieces, rank, parts[rank]), std::back_inserter(filled));
    flat_parts.push_back(parts[rank].flatten().clone());
    stored += parts[rank].numel();
  }
  const std::int64_t count = element_count(shape);
  if (count > stored) throw Malformed("the pieces do not cover the whole");
  check_covered(count, filled, &Piece::in_whole, "the whole");

  const at::Tensor whole = at::empty({count}, parts[0].options());
  const auto stored_block = [&](const Piece& piece) {
    return block_in(flat_parts[piece.rank], piece, piece.in_part);
  };
  for (const Piece& piece : filled) {
    const at::Tensor target = block_in(whole, piece, piece.in_whole);
    if (at::has_internal_overlap(target) == at::MemOverlap::Yes) {
      throw Malformed(std::format("a piece of rank {} overlaps itself", piece.rank));
    }
    target.copy_(stored_block(piece));
  }
  for (const Piece& piece : filled) {
    if (have_same_bits(block_in(whole, piece, piece.in_whole), stored_block(piece))) continue;
    throw Malformed(
        std::format("rank {} differs from another that should have the same values", piece.rank));
  }
  return whole.view(shape);
}

}  // namespace tactus::detail
