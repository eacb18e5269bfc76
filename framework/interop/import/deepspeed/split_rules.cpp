#include "interop/import/deepspeed/split_rules.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <format>

#include "core/byte_reader.h"

namespace tactus::detail {
namespace {

Joiner cut_along(std::int64_t dimension) {
  return [dimension](const Parts& parts) { return end_to_end(parts, dimension); };
}

// Megatron marks its parameters, and a state dict keeps the marks if it was made with keep_vars.
Joiner joiner_by_attributes(const Pickled& tensor) {
  if (tensor.text != "_rebuild_parameter_with_state" && tensor.text != "_rebuild_from_type_v2") {
    return {};
  }
  const Pickled& attributes = tensor.argument(3);
  const Pickled& is_cut = attributes.first_of({"tensor_model_parallel", "model_parallel"});
  if (is_cut.kind != Pickled::Kind::Boolean) return {};
  if (is_cut.integer == 0) return agreed_copy;
  const std::optional<std::int64_t> dimension = attributes["partition_dim"].whole_number();
  const std::optional<std::int64_t> sections =
      attributes.first_of({"partition_stride", "stride"}).whole_number();
  if (!dimension || !sections) return {};
  return [dimension = *dimension, sections = *sections](const Parts& parts) {
    return by_sections(parts, dimension, equal_sections(parts, dimension, sections));
  };
}

std::string shapes_of(const Parts& parts) {
  const bool are_alike = std::ranges::all_of(
      parts, [&](const at::Tensor& part) { return part.sizes() == parts[0].sizes(); });
  if (are_alike) return c10::str(parts.size(), " parts of ", parts[0].sizes());
  std::string text = "parts of";
  for (const at::Tensor& part : parts) text += c10::str(" ", part.sizes());
  return text;
}

Joiner joiner_by_shape(const WholeWeight& whole, const Parts& parts) {
  const auto is_whole = [&](const at::Tensor& part) { return part.sizes() == whole.shape; };
  if (std::ranges::all_of(parts, is_whole)) return agreed_copy;
  for (std::int64_t dimension = 0; dimension < std::ssize(whole.shape); ++dimension) {
    std::int64_t total = 0;
    const bool differ_only_here = std::ranges::all_of(parts, [&](const at::Tensor& part) {
      std::vector<std::int64_t> shape = part.sizes().vec();
      if (shape.size() != whole.shape.size()) return false;
      total += std::exchange(shape[dimension], whole.shape[dimension]);
      return shape == whole.shape;
    });
    if (!differ_only_here || total != whole.shape[dimension]) continue;
    if (dimension != whole.packed_dimension) return cut_along(dimension);
    throw Malformed(
        "it packs several projections, and the files do not say whether each was cut by itself");
  }
  return {};
}

bool is_constant(const at::Tensor& tensor) {
  return tensor.numel() == 0 || tensor.eq(tensor.flatten()[0]).all().item<bool>();
}

}  // namespace

SplitRules::SplitRules(const Pickled& root, WholeWeights whole)
    : module_(&root["module"]), info_(root), whole_(std::move(whole)) {
  for (const Pickled* const name : root["buffer_names"].as_list()) buffers_.insert(name->text);
}

Joiner SplitRules::joiner_of(const std::vector<std::string>& names, const Parts& parts) const {
  for (const std::string& name : names) {
    if (Joiner join = info_.joiner_of(name)) return join;
  }
  for (const std::string& name : names) {
    if (Joiner join = joiner_by_attributes((*module_)[name])) return join;
  }
  return inferred_joiner(names[0], parts);
}

Joiner SplitRules::inferred_joiner(const std::string& name, const Parts& parts) const {
  // This comes before the shapes, which copies also add up to if a recipe doubles a size. Equal
  // parts of one value prove nothing: they may be those of a bias that is still zero.
  const bool are_equal = are_copies(parts);
  if (are_equal && !is_constant(parts[0])) return agreed_copy;

  const std::optional<WholeWeight> whole = whole_ ? whole_(name) : std::nullopt;
  if (whole) {
    if (Joiner join = joiner_by_shape(*whole, parts)) return join;
    if (are_equal && !info_.lists_any()) return agreed_copy;
    throw Malformed(c10::str("the files do not say how it was split, and ", shapes_of(parts),
                             " do not make the model's ", at::IntArrayRef(whole->shape)));
  }
  const bool is_cut_by_default = info_.lists_any() && !buffers_.contains(name);
  if (are_equal && !is_cut_by_default) return agreed_copy;
  if (!are_equal && is_cut_by_default) return cut_along(0);
  throw Malformed(
      "its split is unknown, since the files do not say it and no family's config gives its shape");
}

}  // namespace tactus::detail
