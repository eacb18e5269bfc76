#include "text/templates/expression_parser.h"

#include "core/strings.h"

namespace tactus::detail::jinja {
namespace {

/// One function for each level of precedence, from the loosest to the tightest.
class ExpressionParser {
 public:
  explicit ExpressionParser(TokenStream& tokens) : tokens_(tokens) {}

  Expression expressions() {
    Expression first = choice();
    if (!tokens_.at(",")) return first;
    Expression tuple = constant(Value::collection(Kind::Tuple, {}));
    tuple.type = Type::Collection;
    add(tuple, std::move(first));
    while (tokens_.accept(",") && !tokens_.at_any({")", "}}", "%}"})) add(tuple, choice());
    return tuple;
  }

  Expression choice() {
    tokens_.descend();
    Expression left = disjunction();
    while (tokens_.at("if")) {
      wrap(left, Type::Choice, tokens_.take());
      add(left, disjunction());
      add(left, tokens_.accept("else") ? choice() : constant({}));
    }
    tokens_.ascend();
    return left;
  }

  Expression disjunction() { return chain(Type::Or, {"or"}, &ExpressionParser::conjunction); }

 private:
  using Type = Expression::Type;

  Expression conjunction() { return chain(Type::And, {"and"}, &ExpressionParser::negation); }

  Expression negation() {
    if (!tokens_.at("not")) return comparison();
    const Token& token = tokens_.take();
    tokens_.descend();
    Expression operand = negation();
    tokens_.ascend();
    wrap(operand, Type::Not, token);
    return operand;
  }

  bool at_comparison() const {
    return tokens_.at_any({"==", "!=", "<", "<=", ">", ">=", "in"}) ||
           (tokens_.at("not") && tokens_.at("in", 1));
  }

  Expression comparison() {
    Expression left = sum();
    if (!at_comparison()) return left;
    const bool negated = tokens_.accept("not");
    const Token& token = tokens_.take();
    wrap(left, Type::Binary, token);
    add(left, sum());
    if (negated) wrap(left, Type::Not, token);
    if (at_comparison()) throw unsupported("a chain of comparisons", tokens_.peek().offset);
    return left;
  }

  Expression sum() { return chain(Type::Binary, {"+", "-"}, &ExpressionParser::concatenation); }
  Expression concatenation() { return chain(Type::Binary, {"~"}, &ExpressionParser::product); }
  Expression product() {
    return chain(Type::Binary, {"*", "/", "//", "%", "**"}, &ExpressionParser::filtered);
  }

  Expression filtered() {
    Expression left = signed_term();
    while (tokens_.at_any({"|", "is"})) {
      if (tokens_.take().text == "is") {
        test(left);
      } else {
        wrap_in_name(left, Type::Filter);
        if (tokens_.at("(")) arguments(left);
      }
    }
    return left;
  }

  void test(Expression& left) {
    const Token& first = tokens_.peek();
    const bool negated = tokens_.accept("not");
    wrap_in_name(left, Type::Test);
    const bool at_value = tokens_.at(Token::Type::Name) || tokens_.at(Token::Type::String) ||
                          tokens_.at(Token::Type::Number) || tokens_.at_any({"[", "{"});
    if (tokens_.at("(")) {
      arguments(left);
    } else if (at_value && !tokens_.at_any({"else", "or", "and"})) {
      add(left, term());
    }
    if (negated) wrap(left, Type::Not, first);
  }

  Expression signed_term() {
    if (!tokens_.at_any({"-", "+"})) return term();
    Expression product = constant(Value::integer(tokens_.at("-") ? -1 : 1));
    wrap(product, Type::Binary, {Token::Type::Symbol, "sign", tokens_.take().offset});
    tokens_.descend();
    add(product, signed_term());
    tokens_.ascend();
    return product;
  }

  Expression term() {
    Expression left = primary();
    while (tokens_.at_any({".", "[", "("})) {
      if (tokens_.at("[")) {
        subscript(left);
      } else if (tokens_.at("(")) {
        wrap(left, Type::Call, tokens_.peek());
        arguments(left);
      } else {
        member(left);
      }
    }
    return left;
  }

  void member(Expression& left) {
    const Token& dot = tokens_.take();
    if (tokens_.at(Token::Type::Number)) {
      wrap(left, Type::Item, dot);
      add(left, number());
      return;
    }
    wrap_in_name(left, tokens_.at("(", 1) ? Type::Method : Type::Attribute);
    if (tokens_.at("(")) arguments(left);
  }

  void subscript(Expression& left) {
    const auto bound = [&] {
      return tokens_.at_any({":", "]"}) ? constant(Value::none()) : choice();
    };
    wrap(left, Type::Item, tokens_.take());
    add(left, tokens_.at(":") ? bound() : choice());
    if (tokens_.accept(":")) {
      left.type = Type::Slice;
      add(left, bound());
      add(left, tokens_.accept(":") ? bound() : constant(Value::none()));
    }
    tokens_.expect("]");
  }

  void arguments(Expression& call) {
    tokens_.expect("(");
    while (!tokens_.at(")")) {
      if (tokens_.at_any({"*", "**"})) {
        throw unsupported("unpacking arguments", tokens_.peek().offset);
      }
      if (tokens_.at("=", 1) || !call.keywords.empty()) {
        call.keywords.push_back(tokens_.take_name());
        tokens_.expect("=");
      }
      add(call, choice());
      if (!tokens_.accept(",")) break;
    }
    tokens_.expect(")");
  }

  Expression primary() {
    if (tokens_.at(Token::Type::Number)) return number();
    if (tokens_.at(Token::Type::Name)) return name();
    if (tokens_.at(Token::Type::String)) {
      Expression string{.type = Type::String, .offset = tokens_.peek().offset};
      while (tokens_.at(Token::Type::String)) string.text += tokens_.take().text;
      return string;
    }
    if (tokens_.accept("[")) return collection(Kind::List, "]");
    if (tokens_.accept("{")) return collection(Kind::Dict, "}");
    if (!tokens_.accept("(")) tokens_.reject("an expression");
    if (tokens_.at(")")) return collection(Kind::Tuple, ")");
    Expression inner = expressions();
    tokens_.expect(")");
    return inner;
  }

  Expression name() {
    const Token& token = tokens_.take();
    if (token.text == "true" || token.text == "True") return constant(Value::boolean(true));
    if (token.text == "false" || token.text == "False") return constant(Value::boolean(false));
    if (token.text == "none" || token.text == "None") return constant(Value::none());
    return {.type = Type::Variable, .offset = token.offset, .text = token.text};
  }

  Expression number() {
    const Token& token = tokens_.take();
    if (const auto whole = parse_integer(token.text)) return constant(Value::integer(*whole));
    const auto real = parse_real(token.text);
    if (!real || token.text.find_first_of(".eE") == std::string::npos) {
      throw unsupported("the number " + in_quotes(token.text), token.offset);
    }
    return constant(Value::real(*real));
  }

  Expression collection(Kind kind, std::string_view end) {
    Expression items = constant(Value::collection(kind, {}));
    items.type = Type::Collection;
    while (!tokens_.at(end)) {
      add(items, choice());
      if (kind == Kind::Dict) {
        tokens_.expect(":");
        add(items, choice());
      }
      if (!tokens_.accept(",")) break;
    }
    tokens_.expect(end);
    return items;
  }

  Expression chain(Type type, std::initializer_list<std::string_view> operators,
                   Expression (ExpressionParser::*operand)()) {
    Expression left = (this->*operand)();
    while (tokens_.at_any(operators)) {
      wrap(left, type, tokens_.take());
      add(left, (this->*operand)());
    }
    return left;
  }

  Expression constant(const Value& value) const {
    return {.offset = tokens_.peek().offset, .constant = value};
  }

  /// A long chain grows the tree without any recursion here, so the height is checked too.
  static void add(Expression& parent, Expression operand) {
    parent.height = std::max(parent.height, operand.height + 1);
    if (parent.height > kDeepestEvaluation) {
      throw Failure("the expression is too long", parent.offset);
    }
    parent.operands.push_back(std::move(operand));
  }

  /// Makes `left` the first operand of a new expression, which takes its place.
  static void wrap(Expression& left, Type type, const Token& token) {
    Expression parent{.type = type, .offset = token.offset, .text = token.text};
    add(parent, std::move(left));
    left = std::move(parent);
  }

  void wrap_in_name(Expression& left, Type type) {
    if (!tokens_.at(Token::Type::Name)) tokens_.reject("a name");
    wrap(left, type, tokens_.take());
  }

  TokenStream& tokens_;
};

}  // namespace

Expression parse_expression(TokenStream& tokens) { return ExpressionParser(tokens).choice(); }

Expression parse_unconditional(TokenStream& tokens) {
  return ExpressionParser(tokens).disjunction();
}

Expression parse_expressions(TokenStream& tokens) { return ExpressionParser(tokens).expressions(); }

}  // namespace tactus::detail::jinja
