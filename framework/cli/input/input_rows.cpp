#include "cli/input/input_rows.h"

#include <format>

#include "core/strings.h"
#include "core/text_file.h"
#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

bool has_chats(const TrainedInput& trained) {
  return trained.type == "chat" || trained.type == "preferences";
}

// For input whose name shows no type.
FileFormat implied_format(const InputRequest& request, const TrainedInput& trained) {
  if (request.header) return FileFormat::Table;
  if (!request.columns.empty() || !request.kept.empty()) {
    return trained.type == "jsonl" || trained.type == "tar" ? FileFormat::JsonLines
                                                            : FileFormat::Table;
  }
  return trained.type == "fasta" ? FileFormat::Fasta : FileFormat::Text;
}

// With --chat a file is read as chats, unless its name or the flags say that it holds plain texts.
std::optional<FileFormat> requested_format(const InputRequest& request,
                                           const TrainedInput& trained) {
  const FileFormat format =
      request.format.value_or(format_by_name(request.input).value_or(FileFormat::JsonLines));
  const bool is_like_training =
      format == FileFormat::Table && has_chats(trained) && request.kept.empty();
  const bool holds_chats = request.chat && request.columns.empty() && !request.header &&
                           (format == FileFormat::JsonLines || format == FileFormat::Tar ||
                            format == FileFormat::Parquet || is_like_training);
  return holds_chats ? FileFormat::Chat : request.format;
}

}  // namespace

std::vector<Column> columns_named(const std::vector<std::string>& names) {
  std::vector<Column> columns;
  for (const std::string& name : names) {
    const std::int64_t number = parse_integer(name).value_or(-1);
    columns.push_back(number >= 0 ? Column(number) : Column(name));
  }
  return columns;
}

RowSpec row_spec_for(const InputRequest& request, const TrainedInput& trained) {
  // Excel saves a table with tabs as .txt, so that name counts for less than the flags.
  FileFormat named = format_by_name(request.input).value_or(FileFormat::Text);
  if (named == FileFormat::Text && (request.header || !request.columns.empty() ||
                                    !request.kept.empty() || !format_by_name(request.input))) {
    named = implied_format(request, trained);
  }
  if (trained.type == "squad" && request.columns.empty() &&
      (named == FileFormat::JsonLines || named == FileFormat::Parquet)) {
    named = FileFormat::Squad;
  }
  const std::optional<FileFormat> requested = requested_format(request, trained);
  RowSpec spec{.format = requested.value_or(named),
               .header = request.header,
               .may_show_format = !requested,
               .usual_label = trained.labels.empty() ? "label" : trained.labels[0].name,
               .chat = trained.chat};
  spec.texts = columns_named(request.columns);
  spec.kept = columns_named(request.kept);
  // The numbers of CoNLL's columns mean nothing in another format.
  if (spec.texts.empty() && (spec.format == FileFormat::Conll) == (trained.type == "conll")) {
    spec.texts = trained.columns;
    spec.delimiter = trained.delimiter;
    if (!spec.header) spec.header = trained.header;
  }
  if (spec.texts.empty()) {
    spec.texts = {has_chats(trained) ? trained.chat.prompt.value_or("prompt") : "text"};
  }
  return spec;
}

void read_input(const InputRequest& request, const TrainedInput& trained, const RowVisitor& visit) {
  if (request.columns.size() > 2) {
    throw InputError("--column can be given once, or twice for a pair");
  }
  for (std::size_t i = 0; i < request.texts.size(); ++i) {
    Row row{.file = std::make_shared<std::string>(std::format("text {}", i + 1)),
            .is_plain_text = true};
    if (find_invalid_utf8(request.texts[i]) != std::string::npos) row.fail("it is not valid UTF-8");
    row.texts.emplace_back(request.texts[i]);
    visit(std::move(row));
  }
  if (!request.input.empty()) {
    read_rows({request.input_file()}, row_spec_for(request, trained), visit);
  }
}

}  // namespace tactus::detail
