#include "recipe/implied_data_types.h"

#include <map>
#include <set>

#include "core/bucket_address.h"
#include "core/glob.h"
#include "tactus/core/errors.h"
#include "text/readers/rows.h"

namespace tactus::detail {
namespace {

// A bucket is not listed for this, so there only the pattern itself counts.
std::set<std::optional<FileFormat>> formats_named_in(const Value& files) {
  using Paths = std::vector<std::filesystem::path>;
  std::set<std::optional<FileFormat>> formats;
  try {
    for (const std::filesystem::path& pattern : OptionType<Paths>::read(files)) {
      for (const auto& file : is_bucket_address(pattern) ? Paths{pattern} : find_files({pattern})) {
        formats.insert(format_by_name(file));
      }
    }
  } catch (const InputError&) {
    return {};  // the key `files` reports it
  }
  return formats;
}

void add_implied_type(Value& table) {
  using enum FileFormat;
  static const std::map<std::optional<FileFormat>, std::string> types = {
      {Text, "text"},   {JsonLines, "jsonl"}, {Tar, "tar"},    {Table, "table"},
      {Fasta, "fasta"}, {Parquet, "parquet"}, {Conll, "conll"}};
  const Value* const files = table.find("files");
  if (files == nullptr || table.find("type") != nullptr) return;
  const auto formats = formats_named_in(*files);
  if (formats.size() != 1 || !types.contains(*formats.begin())) return;
  table.set("type", {.content = types.at(*formats.begin()), .where = files->where});
}

void set_missing_type(Value& table, const std::string& type) {
  if (!table.is_table() || table.find("files") == nullptr || table.find("type") != nullptr) return;
  table.set("type", {.content = type, .where = table.where});
}

}  // namespace

SampleTraits traits_of_bundled_task(const Value& recipe, const Registry& registry) {
  const CatalogEntry* const task = registry.models.find(recipe.text_at("model.type"));
  if (task == nullptr || !task->is_bundled) return {};
  return Catalog<Model, Task>::blueprint(*task)->samples()->traits();
}

void add_data_type_of_task(Value& recipe, const Registry& registry) {
  Value* const training = recipe.find("data.train");
  if (training == nullptr ||
      traits_of_bundled_task(recipe, registry).usual_format != FileFormat::Preferences) {
    return;
  }
  set_missing_type(*training, "preferences");
  if (Value* const sources = training->find("sources")) {
    for (Value& source : sources->items) set_missing_type(source, "preferences");
  }
}

void add_implied_data_types(Value& recipe) {
  Value* const training = recipe.find("data.train");
  if (training == nullptr) return;
  if (Value* const sources = training->find("sources");
      sources != nullptr && training->text_at("type") == "mix") {
    for (Value& source : sources->items) add_implied_type(source);
  }
  if (training->find("type") != nullptr) return;
  add_implied_type(*training);
  if (Value* const evaluators = recipe.find("evaluators")) {
    for (Value& evaluator : evaluators->items) add_implied_type(evaluator);
  }
}

}  // namespace tactus::detail
