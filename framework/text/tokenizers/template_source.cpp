#include "tactus/tokenizers/template_source.h"

#include <format>

#include "core/json.h"
#include "core/strings.h"
#include "core/text_file.h"
#include "tactus/core/errors.h"
#include "text/templates/chatml.h"
#include "text/templates/template_files.h"

namespace tactus {

TemplateSource::TemplateSource(const std::filesystem::path& text,
                               const std::filesystem::path& folder) {
  const bool is_word = text.native().find_first_of("./$~") == std::string::npos;
  if (is_word && !std::filesystem::is_regular_file(folder / text)) {
    name = text;
  } else {
    file = folder / text;
  }
}

namespace detail {

FileMap files_of_template(const TemplateSource& source, const FileMap& files,
                          const std::string& start) {
  const std::string default_file = template_file(kDefaultTemplate);
  if (source.name.empty()) return {{default_file, read_text(source.file)}};
  if (source.name == kChatMlName) {
    // A tokenizer's files need not name it as `bos_token`.
    const std::string opening = start.empty() ? "" : "{{- " + json_line(start) + " }}\n";
    return {{default_file, opening + std::string(chatml_template())}};
  }
  std::vector<std::string> names = {std::string(kChatMlName)};
  for (const auto& [name, text] : templates_in(files)) {
    // It keeps its name too, by which a resumed run finds it in the checkpoint.
    if (name == source.name) {
      return {{default_file, text.source}, {template_file(name), text.source}};
    }
    names.push_back(name);
  }
  throw InputError(std::format("tokenizer.template: no file or template is named \"{}\"{}",
                               source.name, suggestion(source.name, names)));
}

template <>
std::string OptionType<TemplateSource>::name() {
  return "path or name";
}

template <>
TemplateSource OptionType<TemplateSource>::read(const Value& value) {
  const std::filesystem::path file = OptionType<std::filesystem::path>::read(value);
  const TemplateSource source(OptionType<std::string>::read(value), value.where.folder);
  return source.name.empty() ? TemplateSource(file) : source;
}

template <>
std::optional<Value> OptionType<TemplateSource>::write(const TemplateSource& field) {
  return field.name.empty() ? OptionType<std::filesystem::path>::write(field.file)
                            : Value{field.name};
}

}  // namespace detail
}  // namespace tactus
