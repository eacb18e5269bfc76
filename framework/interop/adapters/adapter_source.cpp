// An adapter as a whole model: the weights of its base, with the adapter merged in.
#include <ATen/ATen.h>

#include <algorithm>
#include <format>

#include "core/supported_settings.h"
#include "interop/adapters/adapter_folder.h"
#include "interop/adapters/adapter_weights.h"
#include "interop/adapters/token_layers.h"
#include "interop/import/formats.h"
#include "tactus/core/errors.h"
#include "weights/lazy_tensor.h"
#include "weights/weight_names.h"

namespace tactus::detail {
namespace {

// Either side may be of a bare backbone, whose names lack the first step of the other's.
at::Tensor* counterpart_in(TensorMap& base, const std::string& name) {
  for (const std::string& own : {name, name.substr(name.find('.') + 1)}) {
    if (const auto found = base.find(own); found != base.end()) return &found->second;
  }
  for (auto& [own, weight] : base) {
    if (own.ends_with("." + name)) return &weight;
  }
  return nullptr;
}

// The name of a layer's own matrix, or else an empty one.
std::string table_in(const TensorMap& weights, bool (*is_of_layer)(std::string_view)) {
  for (const auto& [name, weight] : weights) {
    if (is_of_layer(name) && has_row_per_token(name) && weight.dim() == 2) return name;
  }
  return {};
}

// PEFT goes by the class of each layer, whatever fan_in_fan_out says. Here the biases tell.
bool stores_inputs_first(const TensorMap& base) {
  return std::ranges::any_of(base, [&](const auto& entry) {
    const auto& [name, weight] = entry;
    const auto bias = base.find(name.substr(0, name.rfind('.')) + ".bias");
    return weight.dim() == 2 && bias != base.end() && bias->second.numel() != weight.size(0);
  });
}

class AdapterMerger {
 public:
  AdapterMerger(std::filesystem::path folder, const WholeWeights& whole)
      : folder_(std::move(folder)),
        config_(AdapterConfig::read(folder_)),
        base_(base_of_adapter(folder_, config_)),
        adapter_(read_adapter_weights(folder_, config_)),
        merged_(base_weights(whole)),
        is_transposed_(config_.base.checksum.empty() ? stores_inputs_first(merged_)
                                                     : config_.fan_in_fan_out) {}

  TensorMap merge() && {
    resolve_tie();
    for (const auto& [name, weight] : adapter_) {
      if (!is_whole_weight(name)) continue;
      at::Tensor* const replaced = counterpart_in(merged_, name);
      (replaced != nullptr ? *replaced : merged_[name]) = weight;
    }
    const nlohmann::json rows = describe_adapter(folder_).json("config.json")["vocab_size"];
    for (auto& [name, weight] : merged_) {
      if (!weight.is_floating_point()) continue;
      if (has_row_per_token(name) && weight.dim() > 0 && rows.is_number_unsigned()) {
        weight = with_row_count(weight, rows);
      }
      // In bf16, a sum would round away much of what the adapter has learnt.
      weight = lazily_as(weight, at::kFloat);
    }
    for (const auto& [name, weight] : adapter_) {
      const auto layer = [&](std::string_view end) {
        return name.substr(0, name.size() - end.size());
      };
      if (name.ends_with(kTokenRows)) replace_rows(layer(kTokenRows), name);
      if (name.ends_with(kLoraA)) {
        add_update(layer(kLoraA), weight, kLoraB, is_transposed_ && !is_of_output_layer(name));
      }
      if (name.ends_with(kLoraEmbeddingA)) {
        add_update(layer(kLoraEmbeddingA), weight, kLoraEmbeddingB, /*is_transposed=*/true);
      }
    }
    return std::move(merged_);
  }

 private:
  TensorMap base_weights(const WholeWeights& whole) const {
    const TensorMap stored =
        open_source(base_.locate(ModelSource::Need::Weights), whole)->lazy_weights();
    config_.base.check_same({.name = base_.to_string(), .checksum = checksum_of_weights(stored)},
                            folder_);
    return renamed(stored, base_.to_string(), std::identity());
  }

  // Where the base ties its output layer to its embeddings, leaves one matrix, or two that the
  // adapter goes on to change apart.
  void resolve_tie() {
    const std::string input = table_in(merged_, is_of_word_embeddings);
    const std::string output = table_in(merged_, is_of_output_layer);
    const nlohmann::json stated = describe_source(base_).json("config.json")["tie_word_embeddings"];
    if (input.empty() || stated == false ||
        (stated != true && !output.empty() &&
         !have_equal_values(merged_[input], merged_[output]))) {
      return;
    }
    const bool unties = unties_embeddings(config_, adapter_);
    take_shared_table(merged_[input]);
    merged_.erase(output);
    if (unties) {
      merged_[output.empty() ? "lm_head.weight" : output] = merged_[input];
      return;
    }
    std::erase_if(adapter_, [](const auto& entry) {
      return is_of_output_layer(entry.first) && entry.second.dim() == 2;
    });
  }

  // What PEFT saves outside `modules_to_save` it loads into the base's own matrix, under either
  // name.
  void take_shared_table(at::Tensor& table) {
    std::string taken;
    for (const auto is_of_layer : {is_of_word_embeddings, is_of_output_layer}) {
      const std::string name = table_in(adapter_, is_of_layer);
      if (name.empty() || config_.is_of_saved_module(name)) continue;
      if (!taken.empty() && !have_equal_values(table, adapter_[name])) {
        throw InputError(std::format("{}: {} and {} differ, but {} ties them", folder_.string(),
                                     taken, name, base_.to_string()));
      }
      table = adapter_.extract(taken = name).mapped();
    }
  }

  [[noreturn]] void refuse(const std::string& layer) const {
    throw InputError(std::format("{}: it adapts {}, and {} has no such weight of that shape",
                                 folder_.string(), layer, base_.to_string()));
  }

  void replace_rows(const std::string& layer, const std::string& name) {
    at::Tensor* const table = counterpart_in(merged_, layer + ".weight");
    const at::Tensor& rows = adapter_.at(name);
    const std::vector<std::int64_t> ids = config_.tokens_in(name);
    const auto is_outside = [&](std::int64_t id) { return id < 0 || id >= table->size(0); };
    if (table == nullptr || table->dim() != 2 || table->size(1) != rows.size(1) ||
        std::ranges::any_of(ids, is_outside)) {
      refuse(layer);
    }
    *table = with_rows_replaced(*table, ids, rows);
  }

  void add_update(const std::string& layer, const at::Tensor& a, std::string_view other_factor,
                  bool is_transposed) {
    at::Tensor* const weight = counterpart_in(merged_, layer + ".weight");
    const at::Tensor& b = adapter_.at(layer + std::string(other_factor));
    const at::Tensor left = (is_transposed ? a.t() : b).to(at::kFloat);
    const at::Tensor right = (is_transposed ? b.t() : a).to(at::kFloat);
    if (weight == nullptr || !weight->is_floating_point() ||
        !weight->sizes().equals({left.size(0), right.size(1)})) {
      refuse(layer);
    }
    *weight = lazy_tensor(weight->sizes(), at::kFloat,
                          [base = *weight, left, right, scale = config_.scale()](
                              std::int64_t first, std::int64_t count) {
                            return at::addmm(rows_of(base, first, count),
                                             left.narrow(0, first, count), right, 1, scale);
                          });
  }

  std::filesystem::path folder_;
  AdapterConfig config_;
  ModelSource base_;
  TensorMap adapter_, merged_;
  bool is_transposed_;
};

class AdapterSource final : public Source {
 public:
  AdapterSource(std::filesystem::path folder, WholeWeights whole)
      : folder_(std::move(folder)), whole_(std::move(whole)) {}

  Format format() const override { return Format::Safetensors; }
  TensorMap weights() override { return materialized(lazy_weights()); }
  TensorMap lazy_weights() override { return AdapterMerger(folder_, whole_).merge(); }

 private:
  std::filesystem::path folder_;
  WholeWeights whole_;
};

}  // namespace

std::unique_ptr<Source> open_adapter(const std::filesystem::path& folder,
                                     const WholeWeights& whole) {
  return std::make_unique<AdapterSource>(folder, whole);
}

}  // namespace tactus::detail
