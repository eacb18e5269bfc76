#include "distributed/buckets.h"

#include <ATen/ATen.h>
#include <ATen/ceil_div.h>

#include <algorithm>
#include <numeric>
#include <span>
#include <utility>

#include "distributed/partition.h"

namespace tactus::detail {
namespace {

// The largest first, each to whoever has least.
std::vector<int> balanced_owners(const std::vector<NamedParameter>& parameters, int owners) {
  std::vector<int> owner(parameters.size());
  std::vector<std::size_t> by_size(parameters.size());
  std::iota(by_size.begin(), by_size.end(), 0);
  std::ranges::stable_sort(by_size, std::greater(),
                           [&](std::size_t i) { return parameters[i].tensor.numel(); });
  std::vector<std::int64_t> loads(owners);
  for (const std::size_t i : by_size) {
    const auto lightest = std::ranges::min_element(loads);
    *lightest += parameters[i].tensor.numel();
    owner[i] = static_cast<int>(lightest - loads.begin());
  }
  return owner;
}

std::vector<int> owners_of(const std::vector<NamedParameter>& parameters, Sharing sharing,
                           int processes) {
  if (sharing == Sharing::ByOwner) return balanced_owners(parameters, processes);
  std::vector<int> owners;
  owners.reserve(parameters.size());
  for (const auto& [name, tensor] : parameters) {
    const bool is_shared = sharing == Sharing::ByRows && tensor.dim() > 0;
    owners.push_back(is_shared ? Bucket::kByRows : ProcessGroup::kEveryone);
  }
  return owners;
}

// The elements of the longest share of each tensor.
Shape share_sizes(const std::vector<Shape>& shapes, std::int64_t processes) {
  Shape sizes;
  sizes.reserve(shapes.size());
  for (const Shape& shape : shapes) {
    sizes.push_back(at::ceil_div(shape[0], processes) *
                    c10::multiply_integers(std::span(shape).subspan(1)));
  }
  return sizes;
}

}  // namespace

bool Bucket::is_frozen() const {
  return std::ranges::none_of(parameters, &at::Tensor::requires_grad);
}

at::Tensor Bucket::pack(const std::vector<at::Tensor>& wholes, const ProcessGroup& group) const {
  const Shape sizes = share_sizes(shapes, group.size());
  std::vector<at::Tensor> columns;
  for (std::size_t i = 0; i < wholes.size(); ++i) {
    const at::Tensor flat = wholes[i].contiguous().view(-1);
    const std::int64_t padding = (sizes[i] * group.size()) - flat.numel();
    columns.push_back((padding > 0 ? at::constant_pad_nd(flat, {0, padding}) : flat)
                          .view({group.size(), sizes[i]}));
  }
  return columns.size() == 1 ? columns[0] : at::cat(columns, 1);
}

at::Tensor Bucket::pack_shares(const std::vector<at::Tensor>& shares, const ProcessGroup& group,
                               at::ScalarType type) const {
  const Shape sizes = share_sizes(shapes, group.size());
  at::Tensor packed = shares[0].new_empty({group.size(), c10::sum_integers(sizes)}, type);
  at::_foreach_copy_(unpack_shares(packed[group.rank()], group), shares);
  return packed;
}

std::vector<at::Tensor> Bucket::unpack(const at::Tensor& packed) const {
  std::vector<at::Tensor> wholes = packed.split_with_sizes(share_sizes(shapes, packed.size(0)), 1);
  for (std::size_t i = 0; i < wholes.size(); ++i) {
    wholes[i] = wholes[i]
                    .contiguous()
                    .view(-1)
                    .narrow(0, 0, c10::multiply_integers(shapes[i]))
                    .view(shapes[i]);
  }
  return wholes;
}

std::vector<at::Tensor> Bucket::unpack_shares(const at::Tensor& row,
                                              const ProcessGroup& group) const {
  std::vector<at::Tensor> shares = row.split_with_sizes(share_sizes(shapes, group.size()));
  for (std::size_t i = 0; i < shares.size(); ++i) {
    Shape shape = shapes[i];
    shape[0] = row_share(shape[0], group).count;
    shares[i] = shares[i].narrow(0, 0, c10::multiply_integers(shape)).view(shape);
  }
  return shares;
}

std::vector<Bucket> make_buckets(const std::vector<NamedParameter>& parameters, Sharing sharing,
                                 int processes, std::int64_t bytes) {
  const std::vector<int> owner = owners_of(parameters, sharing, processes);
  const auto has_room = [bytes](const Bucket& bucket, const at::Tensor& tensor) {
    std::size_t total = tensor.nbytes();
    for (const at::Tensor& member : bucket.parameters) total += member.nbytes();
    return std::cmp_less_equal(total, bytes);
  };
  std::vector<Bucket> buckets;
  for (std::size_t i = parameters.size(); i-- > 0;) {
    const at::Tensor& tensor = parameters[i].tensor;
    const auto latest =
        std::ranges::find_if(buckets.rbegin(), buckets.rend(), [&](const Bucket& each) {
          return each.owner == owner[i] && each.parameters[0].dtype() == tensor.dtype();
        });
    Bucket& bucket = latest != buckets.rend() && has_room(*latest, tensor)
                         ? *latest
                         : buckets.emplace_back(Bucket{owner[i]});
    bucket.parameters.push_back(tensor);
    bucket.shapes.push_back(tensor.sizes().vec());
    bucket.earliest = i;
  }
  // In the order in which they become complete.
  std::ranges::sort(buckets, std::greater(), &Bucket::earliest);
  return buckets;
}

}  // namespace tactus::detail
