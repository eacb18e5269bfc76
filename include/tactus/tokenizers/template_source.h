#pragma once

#include <filesystem>
#include <string>

#include "tactus/config/option_types.h"
#include "tactus/core/maps.h"

namespace tactus {

/// A chat template to use in place of a tokenizer's own. At most one of the two fields is set.
struct TemplateSource {
  TemplateSource() = default;
  /// A bare word that names no file in `folder` is a name.
  TemplateSource(const std::filesystem::path& text, const std::filesystem::path& folder = {});
  TemplateSource(const char* text) : TemplateSource(std::filesystem::path(text)) {}

  bool empty() const { return file.empty() && name.empty(); }

  /// A Jinja file.
  std::filesystem::path file;
  /// "chatml", which is bundled, or the name of one of the tokenizer's own templates.
  std::string name;
};

namespace detail {

/// The files of the chosen template, given all of a tokenizer's. The bundled one begins with
/// `start`, which is what the tokenizer puts before a text.
FileMap files_of_template(const TemplateSource& source, const FileMap& files,
                          const std::string& start);

TACTUS_DECLARE_OPTION_TYPE(TemplateSource);

}  // namespace detail
}  // namespace tactus
