#include "text/templates/parser.h"

#include <utility>

#include "text/templates/expression_parser.h"

namespace tactus::detail::jinja {
namespace {

class Parser {
 public:
  explicit Parser(std::string_view source) : tokens_(source) {}

  Program run() && {
    program_.body = block({});
    return std::move(program_);
  }

 private:
  using Type = Statement::Type;
  using Names = std::initializer_list<std::string_view>;

  /// What a statement is inside of.
  struct Context {
    bool is_global = true;
    bool can_break = false;
  };

  /// Stops at the name of a tag among `ends`, the last of which closes the block.
  Block block(Names ends) {
    tokens_.descend();
    Block statements;
    while (!tokens_.at(Token::Type::End)) {
      if (!tokens_.accept("{%")) {
        statements.push_back(print());
      } else if (tokens_.at_any(ends)) {
        tokens_.ascend();
        return statements;
      } else {
        statements.push_back(tag());
        tokens_.expect("%}");
      }
    }
    if (!std::empty(ends)) tokens_.reject(in_quotes(*std::rbegin(ends)));
    return statements;
  }

  /// Reads the end of the current tag, and the block that it opens.
  Block body(Names ends, Context context) {
    tokens_.accept(":");
    tokens_.expect("%}");
    const Context outer = std::exchange(context_, context);
    Block statements = block(ends);
    context_ = outer;
    return statements;
  }

  void add_last_body(Statement& statement, std::string_view end, Context context) {
    statement.blocks.push_back(body({end}, context));
    tokens_.expect(end);
  }

  Statement print() {
    const Token& first = tokens_.take();
    Statement statement{.type = Type::Print, .offset = first.offset};
    if (first.type == Token::Type::Text) {
      statement.expressions.push_back(
          {.type = Expression::Type::String, .offset = first.offset, .text = first.text});
    } else {
      statement.expressions.push_back(parse_expressions(tokens_));
      tokens_.expect("}}");
    }
    return statement;
  }

  Statement tag() {
    Statement statement{.offset = tokens_.peek().offset};
    const std::string& name = tokens_.take_name();
    if (name == "if") {
      read_if(statement);
    } else if (name == "for") {
      read_for(statement);
    } else if (name == "set") {
      read_set(statement);
    } else if (name == "macro") {
      read_macro(statement);
    } else if (name == "generation") {
      statement.type = Type::Generation;
      program_.marks_answers = true;
      add_last_body(statement, "endgeneration", {.is_global = false});
    } else if (name == "break" || name == "continue") {
      if (!context_.can_break) {
        throw Failure(in_quotes(name) + " is not directly in a loop", statement.offset);
      }
      statement.type = name == "break" ? Type::Break : Type::Continue;
    } else if (name.starts_with("end") || name == "else" || name == "elif") {
      throw Failure("unexpected " + in_quotes(name), statement.offset);
    } else {
      throw unsupported("the tag " + in_quotes(name), statement.offset);
    }
    return statement;
  }

  void read_if(Statement& statement) {
    statement.type = Type::If;
    do {
      statement.expressions.push_back(parse_expression(tokens_));
      statement.blocks.push_back(body({"elif", "else", "endif"}, context_));
    } while (tokens_.accept("elif"));
    if (tokens_.accept("else")) statement.blocks.push_back(body({"endif"}, context_));
    tokens_.expect("endif");
  }

  void read_targets(Statement& statement) {
    const bool in_brackets = tokens_.accept("(");
    do {
      statement.names.push_back(tokens_.take_name());
    } while (tokens_.accept(","));
    if (in_brackets) tokens_.expect(")");
  }

  void read_for(Statement& statement) {
    statement.type = Type::For;
    read_targets(statement);
    tokens_.expect("in");
    statement.expressions.push_back(parse_unconditional(tokens_));
    if (tokens_.accept("if")) statement.expressions.push_back(parse_expression(tokens_));
    if (tokens_.at("recursive")) throw unsupported("a recursive loop", tokens_.peek().offset);
    statement.blocks.push_back(body({"else", "endfor"}, {.is_global = false, .can_break = true}));
    if (tokens_.accept("else")) statement.blocks.push_back(body({"endfor"}, {.is_global = false}));
    tokens_.expect("endfor");
  }

  void read_set(Statement& statement) {
    statement.type = Type::Set;
    read_targets(statement);
    if (statement.names.size() == 1 && tokens_.accept(".")) {
      statement.type = Type::SetField;
      statement.names.push_back(tokens_.take_name());
    }
    if (tokens_.at("|")) throw unsupported("a filter on a set block", tokens_.peek().offset);
    if (tokens_.accept("=")) {
      statement.expressions.push_back(parse_expressions(tokens_));
    } else {
      add_last_body(statement, "endset", {.is_global = false});
    }
  }

  void read_macro(Statement& statement) {
    // It would have to capture the variables around it.
    if (!context_.is_global) throw unsupported("a macro in a loop or a block", statement.offset);
    statement.type = Type::Macro;
    statement.names.push_back(tokens_.take_name());
    tokens_.expect("(");
    while (!tokens_.at(")")) {
      statement.names.push_back(tokens_.take_name());
      statement.expressions.push_back(tokens_.accept("=") ? parse_expression(tokens_)
                                                          : Expression{.offset = statement.offset});
      if (!tokens_.accept(",")) break;
    }
    tokens_.expect(")");
    add_last_body(statement, "endmacro", {.is_global = false});
  }

  TokenStream tokens_;
  Context context_;
  Program program_;
};

}  // namespace

Program parse(std::string_view source) { return Parser(source).run(); }

}  // namespace tactus::detail::jinja
