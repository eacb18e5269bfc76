#include "distributed/partition.h"

#include <ATen/ATen.h>
#include <ATen/ceil_div.h>

#include <numeric>
#include <utility>

#include "core/strings.h"
#include "ops/gpu.h"
#include "weights/lazy_tensor.h"

namespace tactus::detail {

Range row_share(std::int64_t rows, const ProcessGroup& group) {
  const auto each = at::ceil_div<std::int64_t>(rows, group.size());
  return Range{std::min(rows, each * group.rank()), each}.overlap({0, rows});
}

void Partition::add(const std::string& name, Layout layout) {
  entries_.insert_or_assign(name, Entry{.layout = std::move(layout), .is_over_tensor_group = true});
}

Partition Partition::with_shared_rows(const TensorMap& tensors) const {
  Partition shared = *this;
  if (mesh_.data->size() == 1) return shared;
  for (const auto& [name, tensor] : tensors) {
    if (tensor.dim() == 0) continue;
    Entry& entry = shared.entries_.try_emplace(name, Entry{Layout(tensor.sizes())}).first->second;
    entry.layout = entry.layout.narrowed(0, {row_share(entry.layout.shape()[0], *mesh_.data)});
    entry.is_over_data_group = true;
  }
  return shared;
}

Partition Partition::of_state(const TensorMap& state) const {
  Partition divided(mesh_);
  for (const auto& [name, tensor] : state) {
    const auto parameter = entries_.find(name.substr(0, name.rfind('.')));
    if (parameter != entries_.end() && tensor.dim() > 0) {
      divided.entries_.emplace(name, parameter->second);
    }
  }
  return divided;
}

Shape Partition::shape_of(const std::string& name, const at::Tensor& whole) const {
  return divides(name) ? entries_.at(name).layout.shape() : whole.sizes().vec();
}

at::Tensor Partition::part_of(const std::string& name, const at::Tensor& whole,
                              c10::Device device) const {
  at::Tensor part = at::empty(shape_of(name, whole), at::device(device).dtype(whole.dtype()));
  copy_into(name, part, whole);
  return part;
}

void Partition::copy_into(const std::string& name, const at::Tensor& part,
                          const at::Tensor& whole) const {
  if (divides(name)) {
    entries_.at(name).layout.copy_into(part, whole);
  } else {
    copy_values(part, whole);
  }
}

void Partition::load(const TensorMap& parts, const TensorMap& wholes,
                     const std::vector<std::string>& ignore) const {
  for (const auto& [name, wanted] : whole_shapes(parts)) {
    const auto found = wholes.find(name);
    if (found == wholes.end() || found->second.sizes() != wanted.sizes()) continue;
    if (!matches_any(ignore, name)) copy_into(name, parts.at(name), found->second);
  }
}

TensorMap Partition::whole_shapes(TensorMap parts) const {
  for (auto& [name, tensor] : parts) {
    if (divides(name)) tensor = at::empty(entries_.at(name).layout.whole(), at::kMeta);
  }
  return parts;
}

// Only rows and columns are ever divided, so a shard has whole slices of any further dimensions.
std::vector<ops::Box> Partition::boxes_of(const std::string& name) const {
  if (!divides(name)) return {};
  const Layout& layout = entries_.at(name).layout;
  const at::Tensor whole = at::empty(layout.whole(), at::kMeta);
  std::vector<ops::Box> boxes;
  for (const Shard& shard : layout.shards_of(at::empty(layout.shape(), at::kMeta))) {
    const at::Tensor& view = shard.tensor;
    boxes.push_back({.rows = view.size(0),
                     .columns = c10::multiply_integers(view.sizes().slice(1)),
                     .offset = view.storage_offset(),
                     .stride = view.stride(0),
                     .place = std::inner_product(shard.offset.begin(), shard.offset.end(),
                                                 whole.strides().begin(), std::int64_t{0}),
                     .place_stride = whole.stride(0)});
  }
  return boxes;
}

bool Partition::is_first_holder(const std::string& name) const {
  if (!divides(name)) return mesh_.world->is_first();
  const Entry& entry = entries_.at(name);
  return (entry.is_over_tensor_group || mesh_.tensor->is_first()) &&
         (entry.is_over_data_group || mesh_.data->is_first());
}

std::vector<Shard> Partition::shards_to_save(const std::string& name,
                                             const at::Tensor& part) const {
  if (!is_first_holder(name)) return {};
  return (divides(name) ? entries_.at(name).layout : Layout(part.sizes())).shards_of(part);
}

at::Tensor Partition::whole(const std::string& name, const at::Tensor& part) const {
  if (!divides(name)) return part;
  const Entry& entry = entries_.at(name);
  // A sum with the others' zeros gathers parts of any layout.
  // MPI has no 16-bit floats.
  const bool widens = part.is_cpu() && part.is_floating_point() && part.element_size() < 4;
  const at::Tensor whole =
      part.new_zeros(entry.layout.whole(), widens ? at::kFloat : part.scalar_type());
  for (const Shard& shard : entry.layout.shards_of(part)) {
    at::Tensor place = whole;
    for (std::int64_t dimension = 0; dimension < whole.dim(); ++dimension) {
      place = place.narrow(dimension, shard.offset[dimension], shard.tensor.size(dimension));
    }
    place.copy_(shard.tensor);
  }
  ProcessGroup* holders = entry.is_over_data_group ? mesh_.data.get() : mesh_.tensor.get();
  if (entry.is_over_data_group && entry.is_over_tensor_group) holders = mesh_.world.get();
  holders->sum(whole, ProcessGroup::kEveryone)();
  return whole.to(part.scalar_type());
}

void Partition::add_up(const std::vector<std::string>& names, const at::Tensor& sums) const {
  if (empty()) return;
  std::vector<std::int64_t> repeats;
  for (std::int64_t row = 0; row < std::ssize(names); ++row) {
    if (!is_first_holder(names[row])) repeats.push_back(row);
  }
  sums.index_fill_(0, ops::upload(at::tensor(repeats, at::kLong), sums.device()), 0);
  mesh_.world->sum(sums, ProcessGroup::kEveryone)();
}

}  // namespace tactus::detail
