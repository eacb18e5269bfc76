#include <format>

#include "core/json.h"
#include "core/strings.h"
#include "core/supported_settings.h"
#include "tactus/core/errors.h"
#include "text/readers/record_fields.h"
#include "text/readers/row_formats.h"

namespace tactus::detail {
namespace {

using nlohmann::json;

// The other form has a record for each question.
bool is_one_document(Stream& stream) {
  const std::string packed = join(split_at_spaces(first_text(stream)), "");
  return packed.starts_with('{') && packed.find(R"("data":[)") < packed.find(R"("question":)");
}

json read_document(const Stream& stream) {
  constexpr std::size_t kLargest = 256 << 20;
  std::string text;
  for_each_piece(stream.name, stream.read, [&](std::string_view piece) {
    text += piece;
    if (text.size() <= kLargest) return;
    throw InputError(stream.name +
                     ": it is one JSON value of over 256 MiB; save a question on each line");
  });
  return parse_json(text, stream.name);
}

class SquadWalker {
 public:
  SquadWalker(const Stream& stream, const RowSpec& spec, const RowVisitor& visit)
      : spec_(spec), visit_(visit), file_(std::make_shared<const std::string>(stream.name)) {}

  void add_articles(const json& document) {
    std::int64_t number = 0;
    for (const json& article : list_in(document, "data", "the file")) {
      const std::string name = std::format("article {}", ++number);
      if (article.contains("question")) {
        add_question(article);
        continue;
      }
      for (const json& paragraph : list_in(article, "paragraphs", name)) {
        for (json question : list_in(paragraph, "qas", "a paragraph of " + name)) {
          if (question.is_object()) {
            question["context"] = member(paragraph, "context");
            question["title"] = member(article, "title");
          }
          add_question(question);
        }
      }
    }
  }

 private:
  const json& list_in(const json& object, const char* key, const std::string& name) const {
    if (object.contains(key) && object[key].is_array()) return object[key];
    throw InputError(std::format("{}: {} has no list \"{}\"", *file_, name, key));
  }

  // Such files are often all on one line, so a question goes by its number and its id.
  void add_question(const json& record) {
    Row row{file_, ++questions_};
    row.name = std::format("question {}", questions_);
    if (const json id = member(record, "id"); !id.is_null()) {
      row.name +=
          std::format(" (id {})", excerpt(id.is_string() ? id.get<std::string>() : id.dump()));
    }
    take_fields(record, spec_, row);
    visit_(std::move(row));
  }

  const RowSpec& spec_;
  const RowVisitor& visit_;
  std::shared_ptr<const std::string> file_;
  std::int64_t questions_ = 0;
};

}  // namespace

void read_squad_rows(Stream stream, const RowSpec& spec, const RowVisitor& visit) {
  if (is_one_document(stream)) {
    SquadWalker(stream, spec, visit).add_articles(read_document(stream));
  } else {
    read_json_rows(stream, spec, visit);
  }
}

}  // namespace tactus::detail
