#include "recipe/template_date.h"

#include "interop/import/source.h"
#include "recipe/training_split.h"
#include "tactus/tokenizers/json_tokenizer.h"
#include "text/templates/template_files.h"

namespace tactus::detail {
namespace {

std::string date_of_run(const std::filesystem::path& checkpoint) {
  // The first release recorded no date, and always printed this one.
  constexpr const char* kFormerDate = "2024-07-26";
  if (checkpoint.empty()) return todays_date();
  const ModelDescription description = describe_source(checkpoint);
  FileMap files;
  for (const auto& [name, file] : description.files()) files[name] = file.contents;
  return template_date_in(files).value_or(prints_date(files) ? kFormerDate : todays_date());
}

}  // namespace

std::shared_ptr<const Tokenizer> with_date_of_run(std::shared_ptr<const Tokenizer> tokenizer,
                                                  const RunOptions& run) {
  const auto* const json = dynamic_cast<const JsonTokenizer*>(tokenizer.get());
  if (json == nullptr || !prints_date(json->files())) return tokenizer;
  return std::make_shared<JsonTokenizer>(
      json->with_template_date(date_of_run(checkpoint_to_resume(run))));
}

}  // namespace tactus::detail
