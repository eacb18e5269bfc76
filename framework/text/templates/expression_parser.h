#pragma once

#include "text/templates/syntax.h"
#include "text/templates/token_stream.h"

namespace tactus::detail::jinja {

Expression parse_expression(TokenStream& tokens);
/// Stops at an `if`, which in a `for` tag begins the filter.
Expression parse_unconditional(TokenStream& tokens);
/// One expression, or a tuple without brackets.
Expression parse_expressions(TokenStream& tokens);

}  // namespace tactus::detail::jinja
