#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "text/templates/value.h"

namespace tactus::detail::jinja {

struct Expression {
  enum class Type : std::uint8_t {
    Constant,    // `constant`
    String,      // `text`
    Variable,    // `text`
    Collection,  // the operands, as a collection of the kind of `constant`
    Attribute,   // 0.text
    Item,        // 0[1]
    Slice,       // 0[1:2:3]
    Call,        // 0(1, ...)
    Method,      // 0.text(1, ...)
    Filter,      // 0 | text(1, ...)
    Test,        // 0 is text(1, ...)
    Not,         // not 0
    And,         // 0 and 1
    Or,          // 0 or 1
    Binary,      // 0 text 1
    Choice,      // 0 if 1 else 2
  };

  Type type = Type::Constant;
  std::size_t offset = 0;
  std::string text;
  Value constant;
  std::vector<Expression> operands;
  /// The names of the last arguments of a call.
  std::vector<std::string> keywords;
  int height = 1;
};

using Block = std::vector<Statement>;

struct Statement {
  enum class Type : std::uint8_t {
    Print,       // expression 0
    If,          // a block for each expression, and perhaps one for `else`
    For,         // `names` in expression 0, if expression 1; block 0, or else block 1
    Set,         // `names` = expression 0, or the output of block 0
    SetField,    // the same for the field names[1] of the namespace names[0]
    Macro,       // names[0], with the other names as parameters and the expressions as defaults
    Generation,  // block 0
    Break,
    Continue,
  };

  Type type = Type::Print;
  std::size_t offset = 0;
  std::vector<std::string> names;
  std::vector<Expression> expressions;
  std::vector<Block> blocks;
};

struct Program {
  Block body;
  /// Whether it has a `{% generation %}` block.
  bool marks_answers = false;
};

}  // namespace tactus::detail::jinja
