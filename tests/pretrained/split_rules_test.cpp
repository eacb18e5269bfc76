#include "support/tensors.h"

#include <deque>

#include "core/byte_reader.h"
#include "interop/import/deepspeed/split_rules.h"
#include "support/workspace.h"

namespace tactus::test {
namespace {

using detail::Parts;
using detail::Pickled;

// Merges a tensor named "w" of a model file whose universal_checkpoint_info is given as JSON.
class Merging {
 public:
  explicit Merging(std::string_view info, std::optional<detail::WholeWeight> whole = {})
      : file_({{"universal_checkpoint_info", nlohmann::json::parse(info)}}),
        whole_(std::move(whole)) {}

  Merging& with(const std::string& key, std::string_view value) {
    file_[key] = nlohmann::json::parse(value);
    return *this;
  }

  at::Tensor merge(const Parts& parts) {
    const detail::SplitRules rules(*pickled(file_), [&](const std::string&) { return whole_; });
    return rules.joiner_of({"w"}, parts)(parts);
  }

  std::string error(const Parts& parts) {
    try {
      merge(parts);
    } catch (const detail::Malformed& error) {
      return error.what();
    }
    return "none";
  }

 private:
  const Pickled* pickled(const nlohmann::json& json) {
    using enum Pickled::Kind;
    Pickled& value = values_.emplace_back();
    if (json.is_number_integer()) value = {Integer, json.get<std::int64_t>()};
    if (json.is_string()) value = {.kind = Text, .text = json.get_ref<const std::string&>()};
    if (!json.is_structured()) return &value;
    value.kind = json.is_array() ? List : Dict;
    for (auto item = json.begin(); item != json.end(); ++item) {
      if (json.is_object()) {
        const bool is_rank = item.key().size() == 1 && std::isdigit(item.key()[0]) != 0;
        value.items.push_back(
            &values_.emplace_back(is_rank ? Pickled{Integer, std::stoi(item.key())}
                                          : Pickled{.kind = Text, .text = item.key()}));
      }
      value.items.push_back(pickled(*item));
    }
    return &value;
  }

  nlohmann::json file_;
  std::optional<detail::WholeWeight> whole_;
  std::deque<Pickled> values_;
};

at::Tensor floats(std::initializer_list<float> values) { return at::tensor(values); }

std::string sub_parameters(std::string_view shape, std::string_view more = "") {
  return std::format(
      R"({{"parameter_with_sub_params": [{{"patterns": ["w"], "shape": {}, "partition_dim": 0}}]{}}})",
      shape, more);
}

// Each rank has three values. `second` is where the second rank's lie in the whole.
std::string affine_map(int size, std::string_view second, int version = 1) {
  const auto rank = [](std::string_view place) {
    return std::format(
        R"({{"shard_shape": [3], "pieces": [{{"shape": [3], "dest": [0, [1]], "source": {}}}]}})",
        place);
  };
  return std::format(R"({{"affine_map": {{"version": {}, "params": {{"w": {{"logical_shape": [{}],
                       "ranks": {{"0": {}, "1": {}}}}}}}}}}})",
                     version, size, rank("[0, [1]]"), rank(second));
}

}  // namespace

TEST_CASE("each form of DeepSpeed's sub-parameters is merged in its order") {
  const Parts parts = {floats({1, 2, 5, 6}).view({4, 1}), floats({3, 4, 7, 8}).view({4, 1})};
  const at::Tensor in_order = at::arange(1, 9, at::kFloat).view({8, 1});
  CHECK(Merging(sub_parameters("[[4, 4], 1]")).merge(parts).equal(in_order));
  CHECK(Merging(sub_parameters("[2, -1]")).merge(parts).equal(in_order));
  CHECK(Merging(sub_parameters("[8, 1]")).merge(parts).equal(at::cat(parts)));
  CHECK(Merging(sub_parameters("[[4, 4], -1]",
                               R"(, "sub_param_shard_widths": {"w": [[3, 1], [1, 3]]})"))
            .merge(parts)
            .equal(floats({1, 2, 5, 3, 6, 4, 7, 8}).view({8, 1})));

  const auto [shape, cause] = GENERATE(table<std::string, std::string>({
      {"[[4, 2], 1]", "do not add up"},
      {"[[4, 6], 1]", "do not add up"},
      {"[[5, 3], 1]", "cannot share a section of 5"},
      {"[3, -1]", "do not hold 3 equal sections"},
      {"[0, -1]", "do not hold 0 equal sections"},
      {"[2, 2, 2]", "in another shape than its own"},
  }));
  CHECK_THAT(Merging(sub_parameters(shape)).error(parts), ContainsSubstring(cause));
}

TEST_CASE("an affine map must cover its tensor, and overlapping pieces must agree") {
  const Parts parts = {floats({1, 2, 3}), floats({3, 4, 5})};
  CHECK(Merging(affine_map(5, "[2, [1]]")).merge(parts).equal(floats({1, 2, 3, 4, 5})));
  const auto [map, cause] = GENERATE(table<std::string, std::string>({
      {affine_map(4, "[1, [1]]"), "rank 0 differs from another"},
      {affine_map(6, "[2, [1]]"), "do not cover the whole"},
      {affine_map(2'000'000'000, "[3, [1]]"), "do not cover the whole"},
      {affine_map(6, "[4, [1]]"), "outside its tensor"},
      {affine_map(6, "[5, [-1]]"), "outside its tensor"},
      {affine_map(4, "[3, [0]]"), "overlaps itself"},
      {affine_map(6, R"([3, [1]], "scale": 2)"), "scales a piece"},
      {affine_map(6, "[3, [1]]", 2), "the version 2"},
  }));
  CHECK_THAT(Merging(map).error(parts), ContainsSubstring(cause));
}

TEST_CASE("DeepSpeed's lists of patterns are followed, or refused") {
  const Parts parts = {floats({1, 2}), floats({3, 6})};
  CHECK(Merging(R"({"parameter_to_average_patterns": ["w"]})").merge(parts).equal(floats({2, 4})));
  constexpr auto kVocabulary =
      R"({"vocabulary_parameter_patterns": ["w"], "original_vocab_size": 3})";
  CHECK(Merging(kVocabulary).merge(parts).equal(floats({1, 2, 3})));
  CHECK(Merging(kVocabulary)
            .with("ds_config", R"({"tensor_parallel": {"autotp_size": 2}})")
            .merge(parts)
            .equal(at::cat(parts)));

  const auto [info, cause] = GENERATE(table<std::string, std::string>({
      {R"({"tp_replicated_parameter_patterns": ["w"]})", "ranks 0 and 1 differ"},
      {R"({"tp_replicated_parameter_patterns": ["("]})", "no regular expression"},
      {R"({"parameter_with_row_parallelism_patterns": ["w"]})", "no dimension 1"},
      {R"({"autotp_unsupported_parameter_patterns": {"w": "fused"}})", "could not record"},
      {R"({"vocabulary_parameter_patterns": ["w"], "original_vocab_size": 5})", "the 5 rows"},
      {R"({"universal_checkpoint_version": 1})", "its split is unknown"},
  }));
  CHECK_THAT(Merging(info).error(parts), ContainsSubstring(cause));
}

TEST_CASE("equal parts of one value are not taken for copies where they may be cut") {
  const Parts zeros = {at::zeros({2}), at::zeros({2})};
  constexpr auto kOthers = R"({"tp_replicated_parameter_patterns": ["norm"]})";
  CHECK(Merging("null", {{{4}}}).merge(zeros).numel() == 4);
  CHECK(Merging("null", {{{2}}}).merge(zeros).numel() == 2);
  CHECK_THAT(Merging(kOthers).error(zeros), ContainsSubstring("its split is unknown"));
  CHECK(Merging(kOthers).with("buffer_names", R"(["w"])").merge(zeros).numel() == 2);
}

TEST_CASE("a packed projection is merged by its shape only along its inputs") {
  const at::Tensor whole = at::arange(24, at::kFloat).view({6, 4});
  Merging packed("null", detail::WholeWeight{{6, 4}, 0});
  CHECK(packed.merge(whole.chunk(3, 1)).equal(whole));
  CHECK_THAT(packed.error(whole.chunk(2, 0)), ContainsSubstring("packs several projections"));
}

}  // namespace tactus::test
