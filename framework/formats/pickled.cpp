#include "formats/pickled.h"

#include <cmath>
#include <format>
#include <nlohmann/json.hpp>

#include "core/byte_reader.h"
#include "core/json.h"

namespace tactus::detail {
namespace {

// Sharing lets a small pickle describe a tree of any size.
class JsonWriter {
 public:
  nlohmann::json convert(const Pickled& value, int depth) {
    constexpr int kDeepest = 32;
    bytes_left_ -= std::ssize(value.text);
    if (--values_left_ < 0 || bytes_left_ < 0 || depth > kDeepest) return nullptr;
    using enum Pickled::Kind;
    switch (value.kind) {
      case Boolean:
        return value.integer != 0;
      case Integer:
        return value.integer;
      case Real:
        return value.real;
      case Text:
        return value.text;
      case List:
      case Dict:
        return convert_items(value, depth + 1);
      case Global:
      case Object:
        return std::format("<{}>", value.text);
      default:
        return nullptr;
    }
  }

 private:
  nlohmann::json convert_items(const Pickled& value, int depth) {
    const bool is_dict = value.kind == Pickled::Kind::Dict;
    nlohmann::json out = is_dict ? nlohmann::json::object() : nlohmann::json::array();
    for (std::size_t i = 0; i < value.items.size() && values_left_ > 0; ++i) {
      nlohmann::json item = convert(*value.items[i], depth);
      if (!is_dict) {
        out.push_back(std::move(item));
        continue;
      }
      // Quoting a key that is a dict, at each level anew, would double its length each time.
      std::string key = std::format("<key {}>", i / 2);
      if (item.is_primitive()) key = item.is_string() ? item.get<std::string>() : json_line(item);
      out[key] = convert(*value.items[++i], depth);
    }
    return out;
  }

  std::int64_t values_left_ = 1'000'000;
  std::int64_t bytes_left_ = 16'000'000;
};

}  // namespace

const Pickled& Pickled::none() {
  static const Pickled instance;
  return instance;
}

const Pickled& Pickled::operator[](std::string_view key) const {
  if (kind != Kind::Dict) return none();
  for (std::size_t i = items.size(); i > 0; i -= 2) {
    if (items[i - 2]->kind == Kind::Text && items[i - 2]->text == key) return *items[i - 1];
  }
  return none();
}

const Pickled& Pickled::first_of(std::initializer_list<std::string_view> keys) const {
  for (const std::string_view key : keys) {
    if (const Pickled& value = (*this)[key]; !value.is_none()) return value;
  }
  return none();
}

const Pickled& Pickled::item(std::size_t index) const {
  return kind == Kind::List && index < items.size() ? *items[index] : none();
}

const Pickled& Pickled::argument(std::size_t index) const {
  return arguments != nullptr ? arguments->item(index) : none();
}

std::vector<Pickled::Member> Pickled::members() const {
  std::vector<Member> all;
  if (kind != Kind::Dict) return all;
  for (std::size_t i = 0; i < items.size(); i += 2) all.emplace_back(items[i], items[i + 1]);
  return all;
}

std::vector<const Pickled*> Pickled::as_list() const {
  if (kind == Kind::List || is_none()) return items;
  return {this};
}

std::optional<std::int64_t> Pickled::whole_number() const {
  if (kind == Kind::Integer) return integer;
  if (kind == Kind::Real && std::abs(real) < 0x1p53) return static_cast<std::int64_t>(real);
  return {};
}

std::vector<std::int64_t> Pickled::whole_numbers() const {
  constexpr std::size_t kMostNumbers = 64;
  const Pickled& list = kind == Kind::Object ? argument(0) : *this;
  if (list.kind != Kind::List || list.items.size() > kMostNumbers) {
    throw Malformed("a shape is not a short list");
  }
  std::vector<std::int64_t> numbers;
  for (const Pickled* const each : list.items) {
    if (each->kind != Kind::Integer) throw Malformed("a shape is not a list of integers");
    numbers.push_back(each->integer);
  }
  return numbers;
}

nlohmann::json Pickled::to_json() const { return JsonWriter().convert(*this, 0); }

}  // namespace tactus::detail
