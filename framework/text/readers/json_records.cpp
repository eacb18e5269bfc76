#include "text/readers/json_records.h"

#include <format>
#include <string>
#include <utility>

#include "core/strings.h"
#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

// Finds where each object of a list begins and ends. Parsing them is left to the visitor.
class ListSplitter {
 public:
  ListSplitter(const std::string& name, const RecordVisitor& visit) : name_(name), visit_(visit) {}

  void feed(std::string_view text) {
    constexpr std::size_t kLongestRecord = 64 << 20;
    for (const char c : text) {
      if (depth_ > 0) {
        inside_record(c);
      } else if (!trim({&c, 1}).empty()) {
        between_records(c);
      }
      if (c == '\n') ++line_;
    }
    if (record_.size() > kLongestRecord) fail(first_line_, "the record is longer than 64 MiB");
  }

  void finish() const {
    if (depth_ > 0) fail(first_line_, "the file ends inside the record that begins here");
    if (expected_ != "[") {
      fail(first_line_, "the file ends after this record, and the JSON list does not");
    }
  }

 private:
  void between_records(char c) {
    if (expected_.find(c) == std::string_view::npos) {
      fail(line_, "bad JSON: expected a list of records, with commas between them");
    }
    // Files that were joined have one list after another.
    if (c == ']') expected_ = "[";
    if (c == '[' || c == ',') expected_ = "{]";
    if (c != '{') return;
    expected_ = ",]";
    first_line_ = line_;
    inside_record(c);
  }

  void inside_record(char c) {
    record_ += c;
    if (std::exchange(is_escaped_, false)) return;
    is_escaped_ = in_string_ && c == '\\';
    if (c == '"') in_string_ = !in_string_;
    if (in_string_) return;
    if (c == '{') ++depth_;
    if (c == '}' && --depth_ == 0) visit_(std::exchange(record_, {}), first_line_);
  }

  [[noreturn]] void fail(std::int64_t line, std::string_view cause) const {
    throw InputError(std::format("{}:{}: {}", name_, line, cause));
  }

  const std::string& name_;
  const RecordVisitor& visit_;
  std::string_view expected_ = "[";
  std::string record_;
  std::int64_t line_ = 1;
  std::int64_t first_line_ = 1;
  std::int64_t depth_ = 0;
  bool in_string_ = false;
  bool is_escaped_ = false;
};

// A line of JSON Lines may be a list too, but of words or ids.
bool holds_list_of_objects(Stream& stream) {
  return join(split_at_spaces(first_text(stream)), "").starts_with("[{");
}

}  // namespace

void for_each_record(Stream stream, const RecordVisitor& visit) {
  if (holds_list_of_objects(stream)) {
    ListSplitter list(stream.name, visit);
    for_each_piece(stream.name, stream.read, std::bind_front(&ListSplitter::feed, &list));
    list.finish();
    return;
  }
  std::int64_t number = 0;
  for_each_line(stream.name, stream.read, [&](std::string_view line) {
    ++number;
    if (trim(line) == "[" || trim(line) == "{") {
      throw InputError(
          std::format("{}:{}: expected a whole record on each line, or one list of records; for a "
                      "file in SQuAD's format, set type = \"squad\"",
                      stream.name, number));
    }
    if (!trim(line).empty()) visit(line, number);
  });
}

}  // namespace tactus::detail
