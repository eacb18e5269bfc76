#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "tactus/core/maps.h"
#include "tactus/core/model_description.h"

// Where a tokenizer's files keep its chat templates, and the date that those print.
namespace tactus::detail {

inline constexpr const char* kDefaultTemplate = "default";
/// In tokenizer_config.json, the day on which the run began, as in "2025-03-01".
inline constexpr const char* kTemplateDateKey = "tactus_template_date";

struct TemplateText {
  /// Where it was found, for messages.
  std::string origin;
  std::string source;
};

/// By name. As in transformers, any file of a template overrides all of tokenizer_config.json's.
std::map<std::string, TemplateText> templates_in(const FileMap& files);

/// The file of the template with this name.
std::string template_file(const std::string& name);
bool is_template_file(const std::string& file);
/// Adds the templates that a model's folder has as files.
void add_template_files(ModelDescription& description, const std::filesystem::path& folder);
void replace_templates(FileMap& files, const FileMap& template_files);

/// Whether one of the templates asks for the date.
bool prints_date(const FileMap& files);
/// The date of a run, if the files have one.
std::optional<std::string> template_date_in(const FileMap& files);
void set_template_date(FileMap& files, const std::string& date);
/// In the local time zone, as in "2025-03-01".
std::string todays_date();

}  // namespace tactus::detail
