#include "text/templates/interpreter.h"

#include <algorithm>

#include "text/templates/access.h"
#include "text/templates/builtins.h"
#include "text/templates/failure.h"
#include "text/templates/operators.h"
#include "text/templates/printing.h"

namespace tactus::detail::jinja {
namespace {

/// The variables of the template, of one turn of a loop, or of a macro or a block.
class Scope {
 public:
  Scope(Arena& arena, const Scope* outer) : arena_(arena), outer_(outer) {}

  Value get(std::string_view name) const {
    if (const std::size_t index = find(name); index < variables_.size()) {
      return variables_[index].value;
    }
    if (outer_ != nullptr) return outer_->get(name);
    return is_function(name) ? Value::function(name) : Value::undefined(name);
  }

  void set(std::string_view name, const Value& value) {
    const std::size_t index = find(name);
    if (index == variables_.size()) variables_.push_back({name, {}});
    variables_[index].value = value;
  }

  /// Several names take the value apart.
  void unpack(const std::vector<std::string>& names, const Value& value) {
    const Value::Items parts =
        names.size() == 1 ? Value::Items(&value, 1) : elements_of(arena_, value);
    if (parts.size() != names.size()) value.reject(std::to_string(names.size()) + " values");
    for (std::size_t i = 0; i < names.size(); ++i) set(names[i], parts[i]);
  }

  void clear() { variables_.clear(); }

 private:
  std::size_t find(std::string_view name) const {
    arena_.spend(1 + (variables_.size() * (name.size() + 16) / 128));
    return std::ranges::find(variables_, name, &Variable::name) - variables_.begin();
  }

  Arena& arena_;
  const Scope* outer_;
  std::vector<Variable> variables_;
};

class Interpreter {
 public:
  Interpreter(const Limits& limits, const std::tm& now)
      : arena_(limits), globals_(arena_, nullptr), now_(now) {}

  Output run(const Program& program, std::span<const Variable> variables) && {
    try {
      for (const auto& [name, value] : variables) globals_.set(name, value);
      execute(program.body, globals_);
    } catch (Failure& failure) {
      failure.offset = offset_;
      throw;
    }
    output_.steps = arena_.steps();
    return std::move(output_);
  }

 private:
  enum class Flow : std::uint8_t { Next, Break, Continue };

  /// Returns the place to go back to. A failure skips `leave`, and so keeps its own.
  std::size_t enter(std::size_t offset) {
    const std::size_t outer = std::exchange(offset_, offset);
    arena_.spend(1);
    if (++depth_ > kDeepestEvaluation) throw Failure("the template recurses too deeply");
    return outer;
  }

  void leave(std::size_t outer) {
    offset_ = outer;
    --depth_;
  }

  Flow execute(const Block& block, Scope& scope) {
    for (const Statement& statement : block) {
      const std::size_t outer = enter(statement.offset);
      const Flow flow = execute(statement, scope);
      leave(outer);
      if (flow != Flow::Next) return flow;
    }
    return Flow::Next;
  }

  Flow execute(const Statement& statement, Scope& scope) {
    using enum Statement::Type;
    switch (statement.type) {
      case Print:
        arena_.append(*sink_, to_text(arena_, evaluate(statement.expressions[0], scope)));
        break;
      case If:
        return execute_if(statement, scope);
      case For:
        execute_for(statement, scope);
        break;
      case Set:
        scope.unpack(statement.names, assigned_value(statement, scope));
        break;
      case SetField:
        set_entry(arena_, scope.get(statement.names[0]).fields(), Value::string(statement.names[1]),
                  assigned_value(statement, scope));
        break;
      case Macro:
        scope.set(statement.names[0], Value::macro(statement));
        break;
      case Generation:
        execute_generation(statement, scope);
        break;
      case Break:
        return Flow::Break;
      case Continue:
        return Flow::Continue;
    }
    return Flow::Next;
  }

  Flow execute_if(const Statement& statement, Scope& scope) {
    for (std::size_t i = 0; i < statement.blocks.size(); ++i) {
      if (i == statement.expressions.size() ||
          evaluate(statement.expressions[i], scope).is_true()) {
        return execute(statement.blocks[i], scope);
      }
    }
    return Flow::Next;
  }

  Value::Items loop_items(const Statement& loop, const Scope& scope) {
    const Value::Items items = elements_of(arena_, evaluate(loop.expressions[0], scope));
    if (loop.expressions.size() == 1) return items;
    std::vector<Value> kept;
    Scope inner(arena_, &scope);
    for (const Value& item : items) {
      inner.unpack(loop.names, item);
      if (evaluate(loop.expressions[1], inner).is_true()) arena_.append(kept, item);
    }
    return arena_.collection(Kind::List, kept).items();
  }

  void execute_for(const Statement& loop, const Scope& scope) {
    const Value::Items items = loop_items(loop, scope);
    Scope inner(arena_, &scope);
    // Jinja takes the `else` unless some turn has reached the end of the body.
    bool finished_a_turn = false;
    for (std::int64_t i = 0; i < std::ssize(items); ++i) {
      inner.unpack(loop.names, items[i]);
      inner.set("loop", Value::loop(items, i));
      const Flow flow = execute(loop.blocks[0], inner);
      inner.clear();
      if (flow == Flow::Break) break;
      finished_a_turn = finished_a_turn || flow == Flow::Next;
    }
    if (!finished_a_turn && loop.blocks.size() > 1) execute(loop.blocks[1], inner);
  }

  void execute_generation(const Statement& statement, const Scope& scope) {
    if (sink_ != &output_.text) output_.lost_block = statement.offset;
    const std::size_t start = output_.text.size();
    const std::size_t earlier = output_.generated.size();
    Scope inner(arena_, &scope);
    execute(statement.blocks[0], inner);
    output_.generated.resize(earlier);  // this block covers any inside it
    if (output_.text.size() == start) return;
    arena_.claim(2, sizeof(std::size_t));
    output_.generated.emplace_back(start, output_.text.size());
  }

  Value assigned_value(const Statement& statement, const Scope& scope) {
    if (statement.blocks.empty()) return evaluate(statement.expressions[0], scope);
    Scope inner(arena_, &scope);
    return capture(statement.blocks[0], inner);
  }

  Value capture(const Block& block, Scope& scope) {
    std::string text;
    std::string* const outer = std::exchange(sink_, &text);
    execute(block, scope);
    sink_ = outer;
    return arena_.string(text);
  }

  Value evaluate(const Expression& expression, const Scope& scope) {
    const std::size_t outer = enter(expression.offset);
    const Value value = compute(expression, scope);
    leave(outer);
    return value;
  }

  Value compute(const Expression& expression, const Scope& scope) {
    using Type = Expression::Type;
    if (expression.type == Type::Constant) return expression.constant;
    if (expression.type == Type::String) return Value::string(expression.text);
    if (expression.type == Type::Variable) return scope.get(expression.text);
    if (expression.type == Type::Collection) return collect(expression, scope);
    const auto operand = [&](std::size_t i) { return evaluate(expression.operands[i], scope); };
    if (expression.type == Type::Choice) return operand(operand(1).is_true() ? 0 : 2);
    const Value first = operand(0);
    switch (expression.type) {
      case Type::Attribute:
        return attribute_of(arena_, first, expression.text);
      case Type::Item:
        return item_of(arena_, first, operand(1));
      case Type::Not:
        return Value::boolean(!first.is_true());
      case Type::And:
        return first.is_true() ? operand(1) : first;
      case Type::Or:
        return first.is_true() ? first : operand(1);
      case Type::Binary:
        return apply_operator(arena_, expression.text, first, operand(1));
      default:
        return invoke(expression, first, scope);
    }
  }

  std::vector<Value> operands_from(std::size_t first, const Expression& expression,
                                   const Scope& scope) {
    std::vector<Value> values;
    for (std::size_t i = first; i < expression.operands.size(); ++i) {
      arena_.append(values, evaluate(expression.operands[i], scope));
    }
    return values;
  }

  Value collect(const Expression& expression, const Scope& scope) {
    const std::vector<Value> items = operands_from(0, expression, scope);
    const Kind kind = expression.constant.kind();
    if (kind != Kind::Dict) return arena_.collection(kind, items);
    std::vector<Value> entries;
    for (std::size_t i = 0; i < items.size(); i += 2) {
      set_entry(arena_, entries, items[i], items[i + 1]);
    }
    return arena_.collection(kind, entries);
  }

  Value invoke(const Expression& expression, const Value& self, const Scope& scope) {
    using Type = Expression::Type;
    const std::vector<Value> given = operands_from(1, expression, scope);
    if (expression.type == Type::Slice) return slice_of(arena_, self, given[0], given[1], given[2]);
    Call call{arena_, expression.text, self, given, expression.keywords};
    if (expression.type == Type::Filter) return call_filter(call);
    if (expression.type == Type::Test) return Value::boolean(call_test(call));
    if (expression.type == Type::Method) return call_method(call);
    if (self.is(Kind::Macro)) return call_macro(self.definition(), call);
    call.name = self.function_name();
    return call_function(call, now_);
  }

  Value call_macro(const Statement& macro, const Call& call) {
    const auto parameters = std::span(macro.names).subspan(1);
    const Value::Items positional = call.positional();
    Scope scope(arena_, &globals_);
    std::size_t used = 0;
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      arena_.spend(call.keywords.size() * (1 + (parameters[i].size() / 16)));
      const std::size_t keyword =
          std::ranges::find(call.keywords, parameters[i]) - call.keywords.begin();
      const std::size_t index = i < positional.size() ? i : positional.size() + keyword;
      const bool is_given = index < call.arguments.size();
      scope.set(parameters[i],
                is_given ? call.arguments[index] : evaluate(macro.expressions[i], scope));
      if (is_given) ++used;
    }
    if (used < call.arguments.size()) {
      throw Failure("unexpected argument of the macro " + in_quotes(macro.names[0]));
    }
    return capture(macro.blocks[0], scope);
  }

  Arena arena_;
  Scope globals_;
  const std::tm& now_;
  Output output_;
  /// The output, or the value of the macro or `set` block that is under way.
  std::string* sink_ = &output_.text;
  std::size_t offset_ = 0;
  int depth_ = 0;
};

}  // namespace

Output run(const Program& program, std::span<const Variable> variables, const Limits& limits,
           const std::tm& now) {
  return Interpreter(limits, now).run(program, variables);
}

}  // namespace tactus::detail::jinja
