#include "text/templates/chatml.h"

namespace tactus::detail {

// A turn is written alike wherever it stands, so no reasoning is dropped and a prompt is always the
// beginning of its chat.
std::string_view chatml_template() {
  return R"jinja({%- macro text_of(content) %}
  {%- if content is string %}
    {{- content }}
  {%- else %}
    {%- for part in content or [] %}
      {{- part.text }}
    {%- endfor %}
  {%- endif %}
{%- endmacro %}

{%- macro listing(title, tag, entries) %}
  {{- title + '\n<' + tag + '>\n' }}
  {%- for entry in entries %}
    {{- entry | tojson }}{{ '\n' }}
  {%- endfor %}
  {{- '</' + tag + '>' }}
{%- endmacro %}

{%- set turns = messages %}
{%- if tools or documents %}
  {{- '<|im_start|>system\n' }}
  {%- if messages and messages[0].role == 'system' %}
    {{- text_of(messages[0].content) + '\n\n' }}
    {%- set turns = messages[1:] %}
  {%- endif %}
  {%- if documents %}
    {{- listing('Answer from these documents.', 'documents', documents) }}
    {{- '\n\n' if tools else '' }}
  {%- endif %}
  {%- if tools %}
    {{- listing('These tools are at your disposal.', 'tools', tools) }}
    {{- '\nTo use one, write its "name" and "arguments" as JSON between <tool_call> and </tool_call>.' }}
  {%- endif %}
  {{- '<|im_end|>\n' }}
{%- endif %}

{%- for turn in turns %}
  {%- set text = text_of(turn.content) %}
  {{- '<|im_start|>' + turn.role + '\n' }}
  {%- if turn.role == 'assistant' %}
    {%- generation %}
      {%- set reasoning = turn.reasoning_content or turn.reasoning or turn.thinking %}
      {%- if reasoning %}
        {{- '<think>\n' + reasoning + '\n</think>\n\n' }}
      {%- endif %}
      {{- text }}
      {%- for entry in turn.tool_calls or [] %}
        {%- set used = entry.function or entry %}
        {{- '\n' if text or not loop.first else '' }}
        {{- '<tool_call>\n{"name": ' }}{{ used.name | tojson }}{{ ', "arguments": ' }}
        {{- used.arguments if used.arguments is string else (used.arguments or {}) | tojson }}
        {{- '}\n</tool_call>' }}
      {%- endfor %}
      {{- '<|im_end|>' }}
    {%- endgeneration %}
  {%- else %}
    {{- text + '<|im_end|>' }}
  {%- endif %}
  {{- '\n' }}
{%- endfor %}

{%- if add_generation_prompt %}
  {{- '<|im_start|>assistant\n' }}
{%- endif %}
)jinja";
}

}  // namespace tactus::detail
