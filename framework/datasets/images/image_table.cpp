#include <algorithm>
#include <format>

#include "core/strings.h"
#include "core/supported_settings.h"
#include "datasets/images/image_source.h"
#include "tactus/core/errors.h"
#include "text/readers/arrow_features.h"

namespace tactus::detail {
namespace {

struct WantedColumn {
  /// The recipe's key that names it, and its value.
  std::string key;
  std::optional<std::string> given;
  /// Its type in `datasets`, and its names where the file has no types.
  std::string type;
  std::vector<std::string> usual_names;
};

std::string find_column(const ArrowFile& file, const std::string& file_name,
                        const WantedColumn& wanted) {
  const std::vector<std::string> columns = file.column_names();
  const nlohmann::json features = features_of(file, file_name);
  std::vector<std::string> found;
  const auto look_for = [&](const auto& is_wanted) {
    std::ranges::copy_if(columns, std::back_inserter(found), is_wanted);
  };
  if (wanted.given) {
    look_for([&](const std::string& name) { return name == wanted.given; });
  } else {
    look_for([&](const std::string& name) {
      return member(member(features, name), "_type") == wanted.type;
    });
    // One column with the type and another with the name leave it open which is meant.
    const auto is_usual = [&](const std::string& name) {
      return matches_any(wanted.usual_names, name);
    };
    if (std::ranges::none_of(found, is_usual)) look_for(is_usual);
  }
  if (found.size() == 1) return found[0];
  const std::string cause =
      wanted.given ? "no column is named " + excerpt(*wanted.given)
                   : std::format("say in the key `{}` which column to read", wanted.key);
  throw InputError(std::format("{}: {}; it has {}", file_name, cause, brief_list(columns)));
}

std::string take_bytes(const nlohmann::ordered_json& cell, ImageEntry& entry) {
  const nlohmann::ordered_json& bytes = cell.contains("bytes") ? cell.at("bytes") : cell;
  if (bytes.is_binary()) return {bytes.get_binary().begin(), bytes.get_binary().end()};
  entry.problem = entry.name + (cell.is_null() ? ": the row has no image"
                                               : ": the row has no image's bytes, at most a path");
  return {};
}

void take_label(const nlohmann::ordered_json& cell, const std::vector<std::string>& classes,
                ImageEntry& entry) {
  const auto refuse = [&](std::string_view cause) {
    entry.problem = std::format("{}: {}", entry.name, cause);
  };
  // `datasets` writes -1 for the labels that a test set withholds.
  if (cell.is_null() || cell == -1) {
    refuse("the row has no label");
  } else if (cell.is_string()) {
    entry.label = cell.get<std::string>();
  } else if (!cell.is_number_integer() && !cell.is_boolean()) {
    refuse(std::format("expected one class's name or number as the label, got a value of type {}",
                       cell.type_name()));
  } else if (classes.empty() || cell.is_boolean()) {
    entry.label = cell.dump();
  } else if (cell >= 0 && cell < classes.size()) {
    entry.label = classes[cell.get<std::size_t>()];
  } else {
    refuse(
        std::format("the label is {}, and the file lists {} classes", cell.dump(), classes.size()));
  }
}

}  // namespace

SourceNotes read_image_table(const std::filesystem::path& file, const ImageDatasetOptions& options,
                             const ImageSource::Visitor& visit) {
  const std::unique_ptr<ArrowFile> table = ArrowFile::open(file);
  std::vector columns = {
      find_column(*table, file, {"image", options.image, "Image", {"image", "img"}})};
  SourceNotes notes;
  if (options.has_labels) {
    columns.push_back(
        find_column(*table, file, {"label", options.label, "ClassLabel", {"label", "labels"}}));
    if (const auto names = class_names_of(*table, file, columns[1])) notes.classes = *names;
  }
  const auto add_row = [&](const nlohmann::ordered_json& record, std::int64_t row) {
    ImageEntry entry{.name = std::format("{}:{}", file.string(), row)};
    if (options.has_labels) take_label(record.at(columns[1]), notes.classes, entry);
    std::string bytes = take_bytes(record.at(columns[0]), entry);
    visit(std::move(entry), std::move(bytes));
  };
  table->for_each_record(columns, ArrowValues::WithBytes, add_row, [](double /*share*/) {});
  return notes;
}

}  // namespace tactus::detail
