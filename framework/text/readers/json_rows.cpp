#include "core/json_limits.h"
#include "text/chats/ordered_parser.h"
#include "text/readers/chat_columns.h"
#include "text/readers/json_records.h"
#include "text/readers/record_fields.h"
#include "text/readers/row_formats.h"

namespace tactus::detail {

void read_json_rows(const Stream& stream, const RowSpec& spec, const RowVisitor& visit) {
  const auto file = std::make_shared<const std::string>(stream.name);
  for_each_record(stream, [&](std::string_view text, std::int64_t line) {
    Row row{file, line};
    take_fields(parse_record(text, row.place()), spec, row);
    visit(std::move(row));
  });
}

void read_chat_rows(const Stream& stream, const RowSpec& spec, const RowVisitor& visit) {
  const auto file = std::make_shared<const std::string>(stream.name);
  ChatRenamer renamer(spec);
  for_each_record(stream, [&](std::string_view text, std::int64_t line) {
    Row row{.file = file, .line = line, .is_chat = true};
    renamer.fill(row, OrderedParser().parse(text, row.place()));
    visit(std::move(row));
  });
  renamer.finish(stream.name);
}

}  // namespace tactus::detail
