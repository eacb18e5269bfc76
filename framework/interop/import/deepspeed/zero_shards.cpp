#include "interop/import/deepspeed/zero_shards.h"

#include <ATen/ceil_div.h>
#include <ATen/ops/empty.h>

#include <format>

#include <ranges>

#include "interop/import/torch_state.h"
#include "interop/import/torch_tensor_reader.h"

namespace tactus::detail {
namespace {

constexpr std::string_view kSharesDoNotFit = "its shares do not add up to the model's shapes";

const Pickled& zero_state(const TorchFile& file) { return file.root()["optimizer_state_dict"]; }

// The inner optimizer's state for each group: in its state_dict(), or in a list if it is elastic.
std::vector<const Pickled*> group_states(const TorchFile& file) {
  const Pickled& inner =
      zero_state(file).first_of({"base_optimizer_state", "optimizer_state_dict"});
  if (inner.kind == Pickled::Kind::List) return inner.items;
  std::vector<Pickled::Member> members = inner["state"].members();
  std::ranges::sort(members, {}, [](const Pickled::Member& each) { return each.first->integer; });
  std::vector<const Pickled*> states;
  states.reserve(members.size());
  for (const auto& [index, state] : members) states.push_back(state);
  return states;
}

std::int64_t elements_in(TorchFile& file, const Pickled& share) {
  const TensorLayout layout = file.view_of(share, "a share").layout;
  return layout.byte_count() / layout.type->size;
}

at::Tensor read_share(TorchFile& file, const Pickled& share) {
  return TorchTensorReader(file).read(share, "a share").flatten();
}

}  // namespace

ZeroShards::ZeroShards(const std::vector<std::filesystem::path>& files, const Pickled& shapes) {
  for (const auto& file : files) ranks_.push_back(std::make_unique<TorchFile>(file));
  const TorchFile& first = *ranks_.at(0);
  for (const Pickled* const count : zero_state(first)["partition_count"].as_list()) {
    if (count->integer == std::ssize(files)) continue;
    first.fail(std::format("it was saved by {} ranks, and its folder has the files of {}",
                           count->integer, files.size()));
  }
  try {
    // DeepSpeed before 0.5 kept them with the optimizer.
    read_shapes(shapes.is_none() ? first.root()["param_shapes"] : shapes);
  } catch (const Malformed& error) {
    first.fail(std::format("the model's param_shapes are not valid: {}", error.what()));
  }
}

void ZeroShards::read_shapes(const Pickled& shapes) {
  constexpr std::int64_t kMostElements = std::int64_t{1} << 42;
  std::set<std::string_view> names;
  for (const Pickled* const listed : shapes.as_list()) {
    Group& group = groups_.emplace_back();
    for (const auto& [name, shape] : listed->members()) {
      const TensorLayout layout{element_type_of(at::kByte), shape->whole_numbers()};
      if (!names.insert(name->text).second || name->text.size() > 1024 ||
          layout.byte_count() > kMostElements) {
        throw Malformed("a parameter is repeated or impossible");
      }
      group.push_back({std::string(name->text), layout.shape, layout.byte_count()});
    }
  }
  if (names.empty()) throw Malformed("there are none");
}

bool ZeroShards::is_stage_3() const {
  return !zero_state(*ranks_[0])["fp32_flat_groups"].is_none();
}

TensorMap ZeroShards::weights() {
  return merge([](const TorchFile& file) {
    return zero_state(file)
        .first_of({"fp32_flat_groups", "single_partition_of_fp32_groups"})
        .as_list();
  });
}

TensorMap ZeroShards::moments(std::string_view kind) {
  const Shares shares_of = [kind](const TorchFile& file) {
    std::vector<const Pickled*> shares = group_states(file);
    for (const Pickled*& share : shares) share = &(*share)[kind];
    return shares;
  };
  const std::vector<const Pickled*> first = shares_of(*ranks_[0]);
  return first.empty() || first[0]->is_none() ? TensorMap() : merge(shares_of);
}

std::optional<std::int64_t> ZeroShards::step() {
  const std::vector<const Pickled*> states = group_states(*ranks_[0]);
  return states.empty() ? std::nullopt : count_in(*ranks_[0], (*states[0])["step"]);
}

TensorMap ZeroShards::merge(const Shares& shares_of) {
  std::vector<std::vector<const Pickled*>> by_rank;
  for (const auto& rank : ranks_) {
    by_rank.push_back(shares_of(*rank));
    if (!is_stage_3() && by_rank.back().size() != groups_.size()) rank->fail(kSharesDoNotFit);
  }
  TensorMap merged;
  if (is_stage_3()) {
    merge_cut_parameters(by_rank, merged);
    return merged;
  }
  for (std::size_t group = 0; group < groups_.size(); ++group) {
    std::vector<const Pickled*> shares;
    shares.reserve(by_rank.size());
    for (const auto& own : by_rank) shares.push_back(own[group]);
    merge_whole_group(groups_[group], shares, merged);
  }
  return merged;
}

void ZeroShards::merge_whole_group(const Group& group, const std::vector<const Pickled*>& shares,
                                   TensorMap& merged) {
  std::int64_t stored = 0;
  for (std::size_t rank = 0; rank < ranks_.size(); ++rank) {
    stored += elements_in(*ranks_[rank], *shares[rank]);
  }
  std::int64_t padding = stored;
  for (const Parameter& parameter : group) padding -= parameter.size;
  if (padding < 0 || padding >= 2 * std::ssize(ranks_)) ranks_[0]->fail(kSharesDoNotFit);

  const at::Tensor flat = at::empty({stored}, at::kFloat);
  std::int64_t offset = 0;
  for (std::size_t rank = 0; rank < ranks_.size(); ++rank) {
    const at::Tensor share = read_share(*ranks_[rank], *shares[rank]);
    flat.narrow(0, std::exchange(offset, offset + share.numel()), share.numel()).copy_(share);
  }
  offset = 0;
  for (const auto& [name, shape, size] : group) {
    merged[name] = flat.narrow(0, std::exchange(offset, offset + size), size).view(shape);
  }
}

// One share is in memory at a time. Shares are taken as one run, since older versions do not list
// the shapes in the same groups.
void ZeroShards::merge_cut_parameters(const std::vector<std::vector<const Pickled*>>& shares,
                                      TensorMap& merged) {
  const std::int64_t ranks = std::ssize(ranks_);
  std::int64_t expected = 0;
  for (const Parameter& each : groups_ | std::views::join) {
    expected += at::ceil_div(each.size, ranks);
  }
  for (std::int64_t rank = 0; rank < ranks; ++rank) {
    std::int64_t stored = 0;
    for (const Pickled* const share : shares[rank]) stored += elements_in(*ranks_[rank], *share);
    if (stored != expected) ranks_[rank]->fail(kSharesDoNotFit);
  }

  for (std::int64_t rank = 0; rank < ranks; ++rank) {
    auto next_share = shares[rank].begin();
    at::Tensor unused = at::empty({0});
    for (const auto& [name, shape, size] : groups_ | std::views::join) {
      const std::int64_t piece = at::ceil_div(size, ranks);
      if (rank == 0) merged[name] = at::empty({ranks * piece}, at::kFloat);
      for (std::int64_t done = 0; done < piece;) {
        if (unused.numel() == 0) {
          unused.reset();
          unused = read_share(*ranks_[rank], **next_share++);
        }
        const std::int64_t count = std::min(piece - done, unused.numel());
        merged[name].narrow(0, (rank * piece) + done, count).copy_(unused.narrow(0, 0, count));
        unused = unused.slice(0, count);
        done += count;
      }
    }
  }
  for (const auto& [name, shape, size] : groups_ | std::views::join) {
    merged[name] = merged[name].narrow(0, 0, size).view(shape);
  }
}

}  // namespace tactus::detail
