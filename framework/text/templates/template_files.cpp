#include "text/templates/template_files.h"

#include <algorithm>
#include <ctime>
#include <format>

#include "core/glob.h"
#include "core/json.h"
#include "core/supported_settings.h"
#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

constexpr const char* kConfigFile = "tokenizer_config.json";
constexpr const char* kDefaultFile = "chat_template.jinja";
constexpr const char* kNamedFolder = "additional_chat_templates";

nlohmann::json setting_in(const FileMap& files, const char* key) {
  const auto file = files.find(kConfigFile);
  if (file == files.end()) return nullptr;
  return member(parse_json_object(file->second, kConfigFile), key);
}

// A string, a list of {"name", "template"}, or an object of templates by their names.
std::map<std::string, TemplateText> templates_of_setting(const nlohmann::json& setting) {
  const std::string origin = std::format("{}: chat_template", kConfigFile);
  if (setting.is_string()) return {{kDefaultTemplate, {origin, setting.get<std::string>()}}};
  std::map<std::string, TemplateText> templates;
  for (const auto& [key, entry] : setting.items()) {
    const nlohmann::json name = setting.is_object() ? nlohmann::json(key) : member(entry, "name");
    const nlohmann::json source = setting.is_object() ? entry : member(entry, "template");
    if (!name.is_string() || !source.is_string()) {
      throw InputError(origin + R"( must be a string, or a list with a template named "default")");
    }
    templates[name.get<std::string>()] = {
        name == kDefaultTemplate ? origin : origin + ' ' + json_line(name),
        source.get<std::string>()};
  }
  return templates;
}

}  // namespace

std::map<std::string, TemplateText> templates_in(const FileMap& files) {
  std::map<std::string, TemplateText> templates;
  for (const auto& [file, source] : files) {
    if (!is_template_file(file)) continue;
    const std::string name = fs::path(file).stem();
    templates[file == kDefaultFile ? kDefaultTemplate : name] = {file, source};
  }
  return templates.empty() ? templates_of_setting(setting_in(files, "chat_template")) : templates;
}

std::string template_file(const std::string& name) {
  return name == kDefaultTemplate ? kDefaultFile : std::format("{}/{}.jinja", kNamedFolder, name);
}

bool is_template_file(const std::string& file) {
  return file == kDefaultFile ||
         (file.ends_with(".jinja") && fs::path(file).parent_path() == kNamedFolder);
}

void add_template_files(ModelDescription& description, const fs::path& folder) {
  std::vector<fs::path> files = {kDefaultFile};
  for (const fs::path& named : entries_matching(folder / kNamedFolder, "*.jinja")) {
    files.push_back(kNamedFolder / named.filename());
  }
  for (const fs::path& file : files) {
    if (fs::is_regular_file(folder / file)) description.add_file(file, folder / file);
  }
}

void replace_templates(FileMap& files, const FileMap& template_files) {
  std::erase_if(files, [](const auto& file) { return is_template_file(file.first); });
  files.insert(template_files.begin(), template_files.end());
}

bool prints_date(const FileMap& files) {
  return std::ranges::any_of(files, [](const auto& file) {
    return (file.first == kConfigFile || is_template_file(file.first)) &&
           file.second.find("strftime_now") != std::string::npos;
  });
}

std::optional<std::string> template_date_in(const FileMap& files) {
  const nlohmann::json date = setting_in(files, kTemplateDateKey);
  return date.is_string() ? std::optional(date.get<std::string>()) : std::nullopt;
}

void set_template_date(FileMap& files, const std::string& date) {
  nlohmann::json config = parse_json_object(files.at(kConfigFile), kConfigFile);
  config[kTemplateDateKey] = date;
  files[kConfigFile] = json_text(config);
}

std::string todays_date() {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  localtime_r(&now, &local);
  return std::format("{}-{:02}-{:02}", 1900 + local.tm_year, 1 + local.tm_mon, local.tm_mday);
}

}  // namespace tactus::detail
