tactus_layer(templates
  SOURCES access.cpp answers.cpp arena.cpp builtins.cpp chat_template.cpp chatml.cpp
          expression_parser.cpp filters.cpp functions.cpp interpreter.cpp lexer.cpp methods.cpp
          operators.cpp parser.cpp predicates.cpp printing.cpp template_files.cpp text.cpp value.cpp
  USES tactus_core
  HIDES utf8proc::utf8proc)
set_target_properties(tactus_templates PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
