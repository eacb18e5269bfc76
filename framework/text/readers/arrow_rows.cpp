#include <algorithm>
#include <format>
#include <set>

#include "core/strings.h"
#include "tactus/core/errors.h"
#include "text/readers/arrow_features.h"
#include "text/readers/chat_columns.h"
#include "text/readers/record_fields.h"
#include "text/readers/row_formats.h"

namespace tactus::detail {
namespace {

using nlohmann::json;

// Finds the file's columns for those of a spec, and notes which are needed.
class ColumnFinder {
 public:
  ColumnFinder(std::string file, std::vector<std::string> names)
      : file_(std::move(file)), names_(std::move(names)) {}

  /// Makes it a path that begins with the file's own name for the column.
  void resolve(Column& column) {
    if (column.number && *column.number < std::ssize(names_)) column = names_[*column.number];
    for (const bool is_exact : {true, false}) {
      for (const std::size_t end : {column.name.size(), column.name.find('.')}) {
        const std::string top = column.name.substr(0, end);
        const auto own = std::ranges::find_if(names_, [&](const std::string& name) {
          return is_exact ? name == top : to_lower(trim(name)) == to_lower(top);
        });
        if (own == names_.end()) continue;
        column = *own + column.name.substr(top.size());
        needed_.insert(*own);
        return;
      }
    }
    fail_lacking(std::format("no column is named \"{}\"", column.name));
  }

  void need_any_of(const std::vector<std::string>& wanted) {
    for (const std::string& name : wanted) {
      if (std::ranges::count(names_, name) > 0) needed_.insert(name);
    }
    if (needed_.empty()) fail_lacking(std::format("no column is named \"{}\"", wanted.at(0)));
  }

  std::vector<std::string> needed() const { return {needed_.begin(), needed_.end()}; }

 private:
  [[noreturn]] void fail_lacking(std::string_view cause) const {
    std::vector<std::string> shown;
    std::ranges::transform(names_, std::back_inserter(shown), excerpt);
    throw InputError(std::format("{}: {}; it has {}", file_, cause, brief_list(shown)));
  }

  std::string file_;
  std::vector<std::string> names_;
  std::set<std::string> needed_;
};

}  // namespace

void read_arrow_rows(const std::filesystem::path& path, RowSpec spec, const RowVisitor& visit,
                     const std::function<void(double)>& on_progress) {
  const std::unique_ptr<ArrowFile> file = ArrowFile::open(path);
  ColumnFinder columns(path, file->column_names());
  Row model{std::make_shared<const std::string>(path)};
  model.is_chat = has_chat_records(spec.format);
  if (model.is_chat) {
    columns.need_any_of(reads_every_column(spec) ? file->column_names()
                                                 : chat_keys::all(spec.chat));
  } else {
    for (std::vector<Column>* const group : {&spec.texts, &spec.kept, &spec.more_labels}) {
      for (Column& column : *group) columns.resolve(column);
    }
    if (spec.label) columns.resolve(*spec.label);
    if (spec.format == FileFormat::Squad) columns.need_any_of({kImpossibleKey});
    if (spec.label && spec.more_labels.empty()) {
      model.class_names = class_names_of(*file, path, spec.label->name);
    }
  }

  ChatRenamer renamer(spec);
  const auto add_row = [&](nlohmann::ordered_json record, std::int64_t number) {
    Row row = model;
    row.line = number;
    if (row.is_chat) {
      renamer.fill(row, std::move(record));
    } else {
      take_fields(json(record), spec, row);
    }
    visit(std::move(row));
  };
  file->for_each_record(columns.needed(),
                        model.is_chat ? ArrowValues::AsRecorded : ArrowValues::AsStored, add_row,
                        on_progress);
  if (model.is_chat) renamer.finish(path);
}

}  // namespace tactus::detail
