#include <format>

#include "core/strings.h"
#include "text/readers/row_formats.h"

namespace tactus::detail {

void read_fasta_rows(const Stream& stream, const RowVisitor& visit) {
  constexpr std::size_t kLongestSequence = 64 << 20;
  const auto file = std::make_shared<const std::string>(stream.name);
  std::optional<Row> entry;
  std::string residues;
  const auto finish_entry = [&] {
    if (!entry) return;
    if (residues.ends_with('*')) residues.pop_back();  // the stop codon
    if (residues.empty()) entry->fail(excerpt(entry->title) + " has no sequence");
    entry->texts.emplace_back(std::exchange(residues, {}));
    visit(std::move(*entry));
  };

  Row here{file};
  for_each_line(stream.name, stream.read, [&](std::string_view line) {
    ++here.line;
    line = trim(line);
    if (line.empty() || line.starts_with(';')) return;
    if (line.starts_with('>')) {
      finish_entry();
      entry = {.file = file, .line = here.line, .title = std::string(trim(line.substr(1)))};
      return;
    }
    if (!entry) here.fail("expected a line that begins with >");
    for (const unsigned char c : line) {
      if (std::isspace(c) != 0) continue;
      if (std::isalpha(c) == 0 && c != '*' && c != '-' && c != '.') {
        here.fail(std::format("{} holds something other than residues", excerpt(line)));
      }
      residues += static_cast<char>(std::toupper(c));
    }
    if (residues.size() > kLongestSequence) here.fail("the sequence is longer than 64 MiB");
  });
  finish_entry();
}

}  // namespace tactus::detail
