#include <algorithm>
#include <utility>

#include "text/templates/access.h"
#include "text/templates/builtins.h"
#include "text/templates/failure.h"
#include "text/templates/printing.h"
#include "text/templates/text.h"

// The global functions of Jinja and of transformers.
namespace tactus::detail::jinja {
namespace {
namespace functions {

Value range(const Call& call) {
  constexpr std::size_t kLongest = 100'000;  // as in Jinja's sandbox
  const Call::Bound given = call.bind({"start", "stop", "step"}, 1);
  const bool has_start = !given[1].is(Kind::None);
  const std::int64_t stop = given[has_start ? 1 : 0].as_integer();
  const std::int64_t step = given[2].is(Kind::None) ? 1 : given[2].as_integer();
  if (step == 0) throw Failure("the step of a range is zero");
  std::vector<Value> numbers;
  for (std::int64_t i = has_start ? given[0].as_integer() : 0; step > 0 ? i < stop : i > stop;) {
    if (numbers.size() == kLongest) throw Failure("a range has more than 100000 numbers");
    call.arena.append(numbers, Value::integer(i));
    if (__builtin_add_overflow(i, step, &i)) break;
  }
  return call.arena.collection(Kind::List, numbers);
}

Value dict_or_namespace(const Call& call) {
  const Value::Items bases = call.positional();
  if (bases.size() > 1) throw Failure("too many arguments of " + in_quotes(call.name));
  std::vector<Value> entries;
  for (const Value& base : bases) {
    if (!base.is(Kind::Dict)) base.reject("a dict");
    for (const Value& item : base.items()) call.arena.append(entries, item);
  }
  for (std::size_t i = 0; i < call.keywords.size(); ++i) {
    set_entry(call.arena, entries, Value::string(call.keywords[i]),
              call.arguments[bases.size() + i]);
  }
  return call.name == "dict" ? call.arena.collection(Kind::Dict, entries)
                             : call.arena.name_space(entries);
}

Value raise_exception(const Call& call) {
  throw Failure(std::string(to_text(call.arena, call.bind({"message"}, 1)[0])));
}

constexpr std::string_view kStrftimeNow = "strftime_now";

Value strftime_now(const Call& call, const std::tm& now) {
  std::string_view rest = call.bind({"format"}, 1)[0].as_string();
  call.arena.spend(rest.size());
  std::string date;
  while (!rest.empty()) {
    if (!rest.starts_with('%')) {
      call.arena.append(date, take_character(rest));
      continue;
    }
    // Those that Python hands to the C library as they are.
    constexpr std::string_view kFields = "aAbBcCdDeFGhHIjklmMnprRStTuUVwWxXyY%";
    const std::string field(rest.substr(0, rest.starts_with("%-") ? 3 : 2));
    if (field.size() < 2 || kFields.find(field.back()) == std::string_view::npos) {
      throw unsupported("the date format " + in_quotes(rest));
    }
    std::array<char, 64> written{};
    call.arena.append(
        date, {written.data(), std::strftime(written.data(), written.size(), field.c_str(), &now)});
    rest.remove_prefix(field.size());
  }
  return call.arena.string(date);
}

constexpr auto kAll = std::to_array<Builtin>({
    {"dict", dict_or_namespace},
    {"namespace", dict_or_namespace},
    {"raise_exception", raise_exception},
    {"range", range},
});

}  // namespace functions
}  // namespace

bool is_function(std::string_view name) {
  return name == functions::kStrftimeNow ||
         std::ranges::find(functions::kAll, name, &Builtin::name) != functions::kAll.end();
}

Value call_function(const Call& call, const std::tm& now) {
  if (call.name == functions::kStrftimeNow) return functions::strftime_now(call, now);
  return dispatch(functions::kAll, "the function", call);
}

}  // namespace tactus::detail::jinja
