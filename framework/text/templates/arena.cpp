#include "text/templates/arena.h"

#include <algorithm>
#include <memory>

#include "text/templates/failure.h"

namespace tactus::detail::jinja {

void Arena::run_out_of_steps() const {
  throw Failure("the template takes more than " + std::to_string(limits_.steps) + " steps");
}

void Arena::claim(std::size_t count, std::size_t bytes_each) {
  std::size_t bytes = 0;
  if (__builtin_mul_overflow(count, bytes_each, &bytes) || bytes > limits_.bytes - bytes_) {
    throw Failure("the template needs more than " + std::to_string(limits_.bytes) + " bytes");
  }
  bytes_ += bytes;
}

void Arena::append(std::string& text, std::string_view more) {
  claim(more.size());
  text += more;
}

void Arena::append(std::vector<Value>& items, const Value& item) {
  claim(sizeof(Value));
  items.push_back(item);
}

Value Arena::string(std::string_view text, std::string_view more) {
  const std::size_t size = text.size() + more.size();
  if (size == 0) return Value::string("");
  claim(size);
  auto* const copy = static_cast<char*>(memory_.allocate(size, 1));
  std::ranges::copy(more, std::ranges::copy(text, copy).out);
  return Value::string({copy, size});
}

Value Arena::collection(Kind kind, Value::Items items) {
  if (items.empty()) return Value::collection(kind, {});
  claim(items.size_bytes());
  auto* const copy = static_cast<Value*>(memory_.allocate(items.size_bytes(), alignof(Value)));
  std::ranges::uninitialized_copy(items, std::span(copy, items.size()));
  return Value::collection(kind, {copy, items.size()});
}

Value Arena::name_space(Value::Items fields) {
  claim(fields.size() + 2, sizeof(Value));
  return Value::name_space(namespaces_.emplace_front(fields.begin(), fields.end()));
}

void check_nesting(int depth) {
  if (depth > kDeepestNesting) {
    throw Failure("a value is nested deeper than " + std::to_string(kDeepestNesting));
  }
}

}  // namespace tactus::detail::jinja
