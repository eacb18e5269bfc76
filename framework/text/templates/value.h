#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tactus::detail::jinja {

struct Statement;

/// One of Python's values. It owns nothing: texts and items lie in the template, in the caller's
/// messages or in an Arena, so a copy is cheap and threads share no counts.
class Value {
 public:
  enum class Kind : std::uint8_t {
    Undefined,
    None,
    Boolean,
    Integer,
    Real,
    String,
    List,
    Tuple,
    /// What `map` and `select` give: always true, and without a length.
    Generator,
    Dict,
    Namespace,
    Loop,
    Macro,
    Function,
  };
  using Items = std::span<const Value>;

  Value() = default;
  /// `name` is what was looked for, for messages.
  static Value undefined(std::string_view name) { return {Kind::Undefined, name}; }
  static Value none() { return {Kind::None, nullptr, 0, 0}; }
  static Value boolean(bool truth) { return {Kind::Boolean, nullptr, 0, truth ? 1 : 0}; }
  static Value integer(std::int64_t number) { return {Kind::Integer, nullptr, 0, number}; }
  static Value real(double number);
  static Value string(std::string_view text) { return {Kind::String, text}; }
  /// A string that the `safe` filter has marked.
  static Value markup(std::string_view text) { return {Kind::String, text.data(), text.size(), 1}; }
  /// A list, a tuple, a generator, or a dict whose keys and values alternate.
  static Value collection(Kind kind, Items items) { return {kind, items.data(), items.size(), 0}; }
  static Value name_space(std::vector<Value>& fields) { return {Kind::Namespace, &fields, 0, 0}; }
  static Value loop(Items items, std::int64_t index) {
    return {Kind::Loop, items.data(), items.size(), index};
  }
  static Value macro(const Statement& definition) { return {Kind::Macro, &definition, 0, 0}; }
  static Value function(std::string_view name) { return {Kind::Function, name}; }

  Kind kind() const { return kind_; }
  bool is(Kind kind) const { return kind_ == kind; }
  bool is_whole() const { return is(Kind::Boolean) || is(Kind::Integer); }
  bool is_number() const { return is_whole() || is(Kind::Real); }
  bool is_array() const { return is(Kind::List) || is(Kind::Tuple); }
  bool is_markup() const { return is(Kind::String) && number_ != 0; }
  bool is_true() const;

  // Each of these fails on a value of another kind.
  std::int64_t as_integer() const;
  double as_real() const;
  std::string_view as_string() const;
  /// Of a collection, a namespace or a loop.
  Items items() const;
  std::vector<Value>& fields() const;
  std::int64_t loop_index() const;
  const Statement& definition() const;
  std::string_view function_name() const;

  /// For messages, such as `a list` or `the undefined "name"`.
  std::string description() const;
  /// Fails with a message that `wanted` was expected in place of this.
  [[noreturn]] void reject(std::string_view wanted) const;

 private:
  Value(Kind kind, const void* data, std::size_t size, std::int64_t number)
      : kind_(kind), data_(data), size_(size), number_(number) {}
  Value(Kind kind, std::string_view text) : Value(kind, text.data(), text.size(), 0) {}
  std::string_view text() const { return {static_cast<const char*>(data_), size_}; }

  Kind kind_ = Kind::Undefined;
  const void* data_ = nullptr;
  std::size_t size_ = 0;
  std::int64_t number_ = 0;
};

using Kind = Value::Kind;

}  // namespace tactus::detail::jinja
