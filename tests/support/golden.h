#pragma once

#include "support/toys.h"
#include "tactus/recipes/standard_registry.h"
#include "tactus/tasks/config.h"
#include "tactus/tokenizers/wordpiece.h"

// For the values in tests/parity/golden.
namespace tactus::test {

/// The batches that transformers was given, without their padding.
class GoldenBatches : public Dataset {
 public:
  explicit GoldenBatches(const TensorMap& golden)
      : all_{.per_token = {{"input_ids", golden.at("input_ids")}}, .offsets = {0}} {
    const bool is_per_token = golden.at("labels").numel() == golden.at("input_ids").numel();
    (is_per_token ? all_.per_token : all_.per_sample)["labels"] = golden.at("labels");
    for (const at::Tensor& length : golden.at("lengths").unbind()) {
      all_.offsets.push_back(all_.tokens() + length.item<std::int64_t>());
      all_.keys.emplace_back(0);
    }
  }

  std::int64_t size() const override { return all_.samples(); }
  Batch load(std::span<const std::int64_t> indices) const override {
    return all_.slice(indices.front(), indices.back() + 1);
  }

 private:
  Batch all_;
};

inline fs::path golden_folder(const std::string& family) {
  return source_folder() / "tests/parity/golden" / family;
}

inline tasks::Config golden_config(const std::string& family) {
  return tasks::Config::of_pretrained(standard_registry().families.find(family)->make(),
                                      golden_folder(family));
}

inline std::shared_ptr<Tokenizer> golden_tokenizer() {
  return std::make_shared<WordPiece>(WordPiece::load(golden_folder("bert") / "vocab.txt"));
}

}  // namespace tactus::test
