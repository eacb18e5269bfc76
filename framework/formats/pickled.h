#pragma once

#include <cstdint>
#include <initializer_list>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace tactus::detail {

/// A Python value as a pickle describes it. An instance of a class is only the record of how
/// Python would make it. Values may refer to one another in circles.
struct Pickled {
  enum class Kind : std::uint8_t {
    None,
    Boolean,
    Integer,
    Real,
    Text,
    Opaque,      ///< bytes, or an integer beyond 64 bits
    List,        ///< or a tuple, or a set
    Dict,        ///< `items` has keys and values in turn
    Global,      ///< a class or function: `text` is its name
    Object,      ///< `text` names what would be called with `arguments`
    Persistent,  ///< stands for something outside the pickle, which `arguments` describes
  };
  using Member = std::pair<const Pickled*, const Pickled*>;

  static const Pickled& none();

  /// A dict's value, or None. So lookups can be chained.
  const Pickled& operator[](std::string_view key) const;
  /// The value of the first of the keys that a dict has.
  const Pickled& first_of(std::initializer_list<std::string_view> keys) const;
  /// A list's item, or None.
  const Pickled& item(std::size_t index) const;
  const Pickled& argument(std::size_t index) const;
  /// Empty unless it is a dict.
  std::vector<Member> members() const;
  /// A list's items, or any other value but None alone.
  std::vector<const Pickled*> as_list() const;

  bool is_none() const { return kind == Kind::None; }
  std::optional<std::int64_t> whole_number() const;
  /// Of a list or a torch.Size. Throws Malformed.
  std::vector<std::int64_t> whole_numbers() const;
  /// An object becomes its class's name in angle brackets. What lies beyond a million values, 16 MB
  /// of text or 32 levels becomes null.
  nlohmann::json to_json() const;

  Kind kind = Kind::None;
  std::int64_t integer = 0;
  double real = 0;
  std::string_view text;
  std::vector<const Pickled*> items;
  const Pickled* arguments = nullptr;
};

}  // namespace tactus::detail
