#include "tactus/core/errors.h"
#include "text/readers/chat_columns.h"
#include "text/readers/row_formats.h"
#include "text/readers/shown_format.h"

namespace tactus::detail {

void read_chat_table(Stream stream, const RowSpec& spec, const RowVisitor& visit) {
  std::vector<std::string> known = chat_keys::all(spec.chat);
  for (const Column& column : spec.kept) known.push_back(column.name);
  const std::vector<std::string> names = columns_shown_by(stream, known, reads_every_column(spec));
  if (names.empty() && spec.format == FileFormat::Preferences) {
    throw InputError(stream.name +
                     ": no header has a column of preferences; name them in the data's keys "
                     "`prompt`, `chosen` and `rejected`");
  }
  if (names.empty()) {
    throw InputError(stream.name +
                     ": no header has a column of chats; name them in the data's keys `prompt` and "
                     "`completion`, or `messages`");
  }
  RowSpec table = spec;
  table.texts = {names.front()};
  table.kept.assign(names.begin(), names.end());
  ChatRenamer renamer(spec);
  read_table_rows(stream, table, [&](const Row& cells) {
    nlohmann::ordered_json record = nlohmann::ordered_json::object();
    for (std::size_t i = 0; i < names.size(); ++i) {
      // An empty cell is how a table says null.
      nlohmann::ordered_json& value = record[names[i]];
      if (const auto cell = cells.kept[i].get<std::string>(); !cell.empty()) value = cell;
    }
    Row row{.file = cells.file, .line = cells.line, .is_chat = true};
    renamer.fill(row, std::move(record));
    visit(std::move(row));
  });
  renamer.finish(stream.name);
}

}  // namespace tactus::detail
