// The keys, and which of them counts first, are as in DeepSpeed's checkpoint/ds_to_universal.py.
#include "interop/import/deepspeed/universal_info.h"

#include <algorithm>
#include <format>

#include "core/byte_reader.h"
#include "core/strings.h"

namespace tactus::detail {
namespace {

constexpr std::string_view kAffineMap = "affine_map";
constexpr std::string_view kUnsupported = "autotp_unsupported_parameter_patterns";
constexpr std::string_view kReplicated = "tp_replicated_parameter_patterns";
constexpr std::string_view kAveraged = "parameter_to_average_patterns";
constexpr std::string_view kTwoSections = "parameter_with_2_sub_params_cat_dim_0";
constexpr std::string_view kSections = "parameter_with_sub_params";
constexpr std::string_view kRowParallel = "parameter_with_row_parallelism_patterns";
constexpr std::string_view kVocabulary = "vocabulary_parameter_patterns";

std::int64_t integer_in(const Pickled& value, std::string_view what) {
  if (value.kind == Pickled::Kind::Integer) return value.integer;
  throw Malformed(std::format("{} is not a whole number", what));
}

// Pickled::whole_numbers() is for shapes, which are shorter than a list of ranks may be.
std::vector<std::int64_t> integers_in(const Pickled& list, std::string_view what) {
  std::vector<std::int64_t> numbers;
  for (const Pickled* const each : list.as_list()) numbers.push_back(integer_in(*each, what));
  return numbers;
}

Piece::Place place_in(const Pickled& pair) {
  return {integer_in(pair.item(0), "a piece's offset"), pair.item(1).whole_numbers()};
}

at::Tensor by_affine_map(const Pickled& map, const Parts& parts) {
  const std::vector<Pickled::Member> ranks = map["ranks"].members();
  if (ranks.size() != parts.size()) {
    throw Malformed(std::format("its affine map is for {} ranks", ranks.size()));
  }
  std::vector<Piece> pieces;
  for (const auto& [key, shard] : ranks) {
    const std::int64_t rank = integer_in(*key, "a rank of its affine map");
    if (rank < 0 || rank >= std::ssize(parts) ||
        parts[rank].sizes() != (*shard)["shard_shape"].whole_numbers()) {
      throw Malformed(std::format("its affine map does not fit the part of rank {}", rank));
    }
    for (const Pickled* const piece : (*shard)["pieces"].as_list()) {
      if (!(*piece)["scale"].is_none()) {
        throw Malformed("its affine map scales a piece, which is not supported");
      }
      pieces.push_back({rank, (*piece)["shape"].whole_numbers(), place_in((*piece)["dest"]),
                        place_in((*piece)["source"])});
    }
  }
  return from_pieces(parts, map["logical_shape"].whole_numbers(), pieces);
}

// An entry's shape is that of the whole, with -1 for any extent. At the dimension of the cut it has
// the sections' sizes, or the size of the only one, or in older versions their number.
at::Tensor by_sub_parameters(const Pickled& entry, const Pickled& recorded, const Parts& parts) {
  const std::int64_t dimension = integer_in(entry["partition_dim"], "partition_dim");
  const std::int64_t total = total_extent(parts, dimension);
  const std::vector<const Pickled*> shape = entry["shape"].as_list();
  const Pickled& sections = entry["shape"].item(dimension);
  // A bias has the shape of its weight.
  const bool is_bias = parts[0].dim() == 1 && shape.size() == 2 && shape[1]->integer == -1;
  bool fits = is_bias || std::ssize(shape) == parts[0].dim();
  for (std::int64_t other = 0; fits && other < parts[0].dim(); ++other) {
    fits = other == dimension || shape[other]->integer == -1 ||
           shape[other]->integer == parts[0].size(other);
  }
  if (!fits) throw Malformed("it was cut in another shape than its own, which is not supported");

  SectionWidths widths;
  if (!recorded.is_none()) {
    for (const Pickled* const section : recorded.as_list()) {
      widths.push_back(integers_in(*section, "a sub-parameter's width"));
    }
  } else if (sections.kind == Pickled::Kind::List) {
    widths = evenly_cut(integers_in(sections, "a sub-parameter's size"), std::ssize(parts));
  } else {
    const std::int64_t number = integer_in(sections, "the number of sub-parameters");
    widths = equal_sections(parts, dimension, number == -1 || number == total ? 1 : number);
  }
  return by_sections(parts, dimension, widths);
}

at::Tensor without_padding(const at::Tensor& whole, const Pickled& vocabulary_size) {
  const std::int64_t rows = integer_in(vocabulary_size, "original_vocab_size");
  if (whole.dim() == 0 || rows < 1 || rows > whole.size(0)) {
    throw Malformed(std::format("it does not have the {} rows of original_vocab_size", rows));
  }
  return whole.narrow(0, 0, rows);
}

}  // namespace

UniversalInfo::UniversalInfo(const Pickled& root)
    : info_(&root["universal_checkpoint_info"]),
      is_from_autotp_(root["ds_config"]["tensor_parallel"]["autotp_size"].integer > 1) {
  const Pickled& info = *info_;
  const Pickled& maps = info[kAffineMap];
  if (maps["version"].integer > 1) {
    throw Malformed(std::format("its affine map has the version {}, and only 1 is supported",
                                maps["version"].integer));
  }
  for (const auto& [pattern, map] : maps["params"].members()) add(kAffineMap, *pattern, *map);
  for (const auto& [pattern, reason] : info[kUnsupported].members()) {
    add(kUnsupported, *pattern, *reason);
  }
  for (const auto kind : {kReplicated, kAveraged, kTwoSections, kRowParallel, kVocabulary}) {
    for (const Pickled* const pattern : info[kind].as_list()) add(kind, *pattern, Pickled::none());
  }
  for (const Pickled* const entry : info[kSections].as_list()) {
    if ((*entry)["patterns"].is_none()) throw Malformed("a sub-parameter has no patterns");
    for (const Pickled* const pattern : (*entry)["patterns"].as_list()) {
      add(kSections, *pattern, *entry);
    }
  }
}

void UniversalInfo::add(std::string_view kind, const Pickled& pattern, const Pickled& details) {
  constexpr std::size_t kMostPatterns = 100'000;
  if (pattern.kind != Pickled::Kind::Text || rules_[kind].size() == kMostPatterns) {
    throw Malformed(std::format("{} must have up to 100,000 regular expressions", kind));
  }
  rules_[kind].push_back({PythonPattern(pattern.text), pattern.text, &details});
}

const UniversalInfo::Rule* UniversalInfo::find(std::string_view kind,
                                               const std::string& name) const {
  const auto listed = rules_.find(kind);
  if (listed == rules_.end()) return nullptr;
  const auto found = std::ranges::find_if(
      listed->second, [&](const Rule& rule) { return rule.pattern.matches(name); });
  return found != listed->second.end() ? &*found : nullptr;
}

Joiner UniversalInfo::listed_joiner(const std::string& name) const {
  if (const Rule* const rule = find(kUnsupported, name)) {
    throw Malformed("DeepSpeed could not record its split: " + excerpt(rule->details->text));
  }
  if (const Rule* const rule = find(kAffineMap, name)) {
    return std::bind_front(by_affine_map, std::cref(*rule->details));
  }
  if (find(kReplicated, name) != nullptr) return agreed_copy;
  if (find(kAveraged, name) != nullptr) return average_of;
  if (find(kTwoSections, name) != nullptr) {
    return [](const Parts& parts) { return by_sections(parts, 0, equal_sections(parts, 0, 2)); };
  }
  if (const Rule* const rule = find(kSections, name)) {
    return std::bind_front(by_sub_parameters, std::cref(*rule->details),
                           std::cref((*info_)["sub_param_shard_widths"][rule->source]));
  }
  if (find(kRowParallel, name) == nullptr) return {};
  return [](const Parts& parts) { return end_to_end(parts, 1); };
}

Joiner UniversalInfo::joiner_of(const std::string& name) const {
  Joiner join = listed_joiner(name);
  if (find(kVocabulary, name) == nullptr) return join;
  if (!join) join = [](const Parts& parts) { return end_to_end(parts, 0); };
  // AutoTP pads nothing, and takes any matrix with "embed" in its name for the vocabulary.
  if (is_from_autotp_) return join;
  return [join, size = &(*info_)["original_vocab_size"]](const Parts& parts) {
    return without_padding(join(parts), *size);
  };
}

}  // namespace tactus::detail
