#include "text/readers/rows.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <utility>

#include "core/strings.h"
#include "tactus/core/errors.h"
#include "tactus/core/files.h"
#include "tactus/core/log.h"
#include "text/readers/arrow_file.h"
#include "text/readers/numbers.h"
#include "text/readers/row_formats.h"
#include "text/readers/shown_format.h"

namespace tactus::detail {
namespace {

void read_text_rows(const Stream& stream, const RowSpec& spec, const RowVisitor& visit) {
  if (spec.label) throw InputError(stream.name + ": plain text has no labels");
  if (!spec.kept.empty()) throw InputError(stream.name + ": plain text has no columns to keep");
  const auto file = std::make_shared<const std::string>(stream.name);
  std::int64_t number = 0;
  bool after_blank = true;
  const auto visit_line = [&](std::string_view line) {
    ++number;
    const bool is_blank = trim(line).empty();
    const bool starts_document = std::exchange(after_blank, is_blank);
    if (is_blank) return;
    Row row{
        .file = file, .line = number, .starts_document = starts_document, .is_plain_text = true};
    row.texts.emplace_back(line);
    visit(std::move(row));
  };
  for_each_line(stream.name, stream.read, visit_line,
                spec.may_cut_lines ? LongLines::Cut : LongLines::Refuse);
}

void read_whole_text(const Stream& stream, const RowSpec& /*spec*/, const RowVisitor& visit) {
  constexpr std::size_t kRowBytes = 1 << 16;
  Row next{
      .file = std::make_shared<const std::string>(stream.name), .line = 1, .is_plain_text = true};
  std::string text;
  const auto hand_over = [&] {
    Row row = next;
    next.line += std::ranges::count(text, '\n');
    next.starts_document = false;
    row.texts.emplace_back(std::exchange(text, {}));
    visit(std::move(row));
  };
  for_each_piece(stream.name, stream.read, [&](std::string_view piece) {
    text += piece;
    if (text.size() >= kRowBytes) hand_over();
  });
  // A blank file is no document.
  if (next.starts_document ? !trim(text).empty() : !text.empty()) hand_over();
}

using TextReader = void (*)(const Stream&, const RowSpec&, const RowVisitor&);

std::optional<FileFormat> named_format(const Stream& stream) {
  return format_by_name(stream.member.empty() ? stream.name : stream.member);
}

void read_stream(Stream stream, const RowSpec& spec, TextReader read_plain,
                 const RowVisitor& visit) {
  FileFormat format = spec.format;
  if (format == FileFormat::Text && spec.may_show_format) format = format_shown_by(stream, spec);
  if (format == FileFormat::Tar) {
    format =
        named_format(stream) == FileFormat::JsonLines ? FileFormat::JsonLines : FileFormat::Text;
  }
  switch (format) {
    case FileFormat::JsonLines:
      read_json_rows(stream, spec, visit);
      break;
    case FileFormat::Table:
      read_table_rows(stream, spec, visit);
      break;
    case FileFormat::Fasta:
      if (!spec.kept.empty()) throw InputError(stream.name + ": FASTA has no columns to keep");
      read_fasta_rows(stream, visit);
      break;
    case FileFormat::Conll:
      read_conll_rows(stream, spec, visit);
      break;
    case FileFormat::Squad:
      read_squad_rows(stream, spec, visit);
      break;
    case FileFormat::Chat:
    case FileFormat::Preferences:
      if (named_format(stream) == FileFormat::Table) {
        read_chat_table(stream, spec, visit);
      } else {
        read_chat_rows(stream, spec, visit);
      }
      break;
    default:
      read_plain(stream, spec, visit);
  }
}

// The hub ships chats and questions as Parquet too.
bool is_read_by_arrow(const std::filesystem::path& path, const RowSpec& spec) {
  const bool may_be = has_chat_records(spec.format) || spec.format == FileFormat::Squad;
  return spec.format == FileFormat::Parquet ||
         (may_be && arrow_container_of(path) != ArrowContainer::None);
}

void read_files(const std::vector<std::filesystem::path>& files, const RowSpec& spec,
                TextReader read_plain, const RowVisitor& visit,
                const std::function<void(std::int64_t)>& on_progress) {
  std::int64_t bytes = 0;
  std::int64_t passed_over = 0;
  std::string misnamed;
  for (const std::filesystem::path& path : files) {
    File file(path, File::Mode::Read);
    if (is_read_by_arrow(path, spec)) {
      const std::int64_t before = std::exchange(bytes, bytes + file.size());
      read_arrow_rows(path, spec, visit, [&](double share) {
        if (on_progress) {
          on_progress(before + std::llround(share * static_cast<double>(bytes - before)));
        }
      });
      continue;
    }
    const ByteSource read = [&](std::span<char> out) {
      const std::size_t count = file.read(out);
      bytes += static_cast<std::int64_t>(count);
      if (on_progress) on_progress(bytes);
      return count;
    };
    for_each_stream({path, {}, read}, [&](const Stream& stream) {
      if (stream.member.empty() || spec.members.empty() ||
          matches_any(spec.members, stream.member)) {
        const FileFormat named = named_format(stream).value_or(FileFormat::Text);
        const bool is_read_as_text =
            spec.format == FileFormat::Text ||
            (spec.format == FileFormat::Tar && named != FileFormat::JsonLines);
        if (misnamed.empty() && is_read_as_text && named != FileFormat::Text &&
            named != FileFormat::Tar) {
          misnamed = stream.name;
        }
        read_stream(stream, spec, read_plain, visit);
      } else {
        ++passed_over;
      }
    });
  }
  if (!misnamed.empty()) {
    spec.warn(misnamed + " was read as plain text, although its name suggests another type");
  }
  if (passed_over > 0) log::info("{} members do not match `members`", with_commas(passed_over));
}

}  // namespace

bool is_text(const nlohmann::json& value) {
  const auto all_are = [&](auto kind) {
    return std::all_of(value.begin(), value.end(), std::mem_fn(kind));
  };
  return value.is_string() || (value.is_array() && (all_are(&nlohmann::json::is_string) ||
                                                    all_are(&nlohmann::json::is_number_integer)));
}

void read_rows(const std::vector<std::filesystem::path>& files, const RowSpec& spec,
               const RowVisitor& visit, const std::function<void(std::int64_t)>& on_progress) {
  read_files(files, spec, read_text_rows, visit, on_progress);
}

void read_documents(const std::vector<std::filesystem::path>& files, const RowSpec& spec,
                    const RowVisitor& visit, const std::function<void(std::int64_t)>& on_progress) {
  read_files(files, spec, read_whole_text, visit, on_progress);
}

std::optional<FileFormat> format_by_name(const std::filesystem::path& name) {
  const std::string ending = to_lower(name.extension().string());
  if (matches_any({".gz", ".zst", ".zstd"}, ending)) return format_by_name(name.stem());
  if (matches_any({".jsonl", ".ndjson", ".json"}, ending)) return FileFormat::JsonLines;
  if (matches_any({".csv", ".tsv", ".tab"}, ending)) return FileFormat::Table;
  if (matches_any({".fasta", ".fa", ".faa", ".fas", ".fsa"}, ending)) return FileFormat::Fasta;
  if (matches_any({".parquet", ".pq", ".arrow", ".feather"}, ending)) return FileFormat::Parquet;
  if (matches_any({".conll", ".conllu", ".iob", ".iob2", ".bio"}, ending)) return FileFormat::Conll;
  if (matches_any({".tar", ".tgz"}, ending)) return FileFormat::Tar;
  if (ending == ".txt") return FileFormat::Text;
  return {};
}

}  // namespace tactus::detail
