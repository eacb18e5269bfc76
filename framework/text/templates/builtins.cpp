#include "text/templates/builtins.h"

#include <algorithm>

#include "text/templates/failure.h"

namespace tactus::detail::jinja {

Call::Bound Call::bind(std::initializer_list<std::string_view> parameters,
                       std::size_t required) const {
  const Value::Items unnamed = positional();
  if (unnamed.size() > parameters.size()) throw Failure("too many arguments of " + in_quotes(name));
  Bound bound;
  bound.fill(Value::none());
  std::size_t missing = required - std::min(required, unnamed.size());
  std::ranges::copy(unnamed, bound.begin());
  for (std::size_t i = 0; i < keywords.size(); ++i) {
    const std::size_t index = std::ranges::find(parameters, keywords[i]) - parameters.begin();
    if (index == parameters.size() || index < unnamed.size()) {
      throw Failure("unexpected argument " + in_quotes(keywords[i]) + " of " + in_quotes(name));
    }
    bound.at(index) = arguments[unnamed.size() + i];
    if (index < required) --missing;
  }
  if (missing != 0) throw Failure("too few arguments of " + in_quotes(name));
  return bound;
}

Value Call::only_argument() const { return bind({"value"}, 1)[0]; }

const Value& Call::only_self() const {
  bind({});
  return self;
}

Value dispatch(std::span<const Builtin> table, std::string_view what, const Call& call) {
  const auto found = std::ranges::find(table, call.name, &Builtin::name);
  if (found == table.end()) throw unsupported(std::string(what) + ' ' + in_quotes(call.name));
  call.arena.spend(4);
  return found->run(call);
}

}  // namespace tactus::detail::jinja
