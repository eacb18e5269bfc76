#include "nn/block_graphs.h"

#include <algorithm>
#include <iterator>

#include "ops/routing.h"

namespace tactus::nn {
namespace {

// Nothing unless a graph can replay each block, and their heads have one width.
std::optional<std::int64_t> common_head_width(const BlockGraphs::Blocks& blocks) {
  const std::optional<std::int64_t> width = blocks.front().capturable_head_width();
  const auto agrees = [&](const Block& block) { return block.capturable_head_width() == width; };
  return std::ranges::all_of(blocks, agrees) ? width : std::nullopt;
}

}  // namespace

at::Tensor BlockGraphs::replay(const Blocks& blocks, const RunBlocks& run, const at::Tensor& x,
                               const Batch& batch, const Pass& pass) {
  if (!ops::GraphScope::is_on() || pass.is_observed()) return {};
  const std::optional<std::int64_t> head_width = common_head_width(blocks);
  if (!head_width || !ops::GraphCache::applies(x, *head_width)) return {};
  if (modules_.empty() || adapters_ != present_adapters()) list_modules(blocks);
  const auto is_training = [](const auto& module) { return module->is_training(); };
  if (!at::GradMode::is_enabled() && std::ranges::none_of(modules_, is_training)) return {};

  std::vector<std::int64_t> variant = adapters_;
  std::ranges::transform(modules_, std::back_inserter(variant), is_training);
  const auto layers = [&](const at::Tensor& input, const ops::Sequences& sequences,
                          const ops::DropoutSites& dropouts) {
    Pass in_graph(sequences, dropouts, input);
    in_graph.skip_dropouts(pass.dropouts_drawn());
    return run(input, in_graph);
  };
  return cache_.run({.layers = layers,
                     .x = x,
                     .sequences = pass.sequences(),
                     .dropouts = pass.dropouts(),
                     .parameters = parameters_,
                     .variant = std::move(variant),
                     .seed = batch.key(0)[kGraphStream].bits()});
}

void BlockGraphs::list_modules(const Blocks& blocks) {
  modules_.clear();
  weights_.clear();
  parameters_.clear();
  for (const Block& block : blocks) {
    std::ranges::copy(block.module().modules(), std::back_inserter(modules_));
    std::ranges::copy(block.module().parameters(), std::back_inserter(parameters_));
  }
  for (const auto& module : modules_) {
    if (const auto* const linear = module->as<Linear>()) weights_.push_back(&linear->weight());
  }
  adapters_ = present_adapters();
}

std::vector<std::int64_t> BlockGraphs::present_adapters() const {
  std::vector<std::int64_t> uses;
  std::ranges::transform(weights_, std::back_inserter(uses), &Weight::uses_lora);
  return uses;
}

}  // namespace tactus::nn
