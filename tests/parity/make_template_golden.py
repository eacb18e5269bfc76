"""Records how transformers renders small templates, and those in tests/fixtures/templates.

Usage: ./run peer tests/parity/make_template_golden.py
"""

import json
from datetime import datetime
from pathlib import Path
from unittest import mock

from transformers.utils import chat_template_utils

TESTS = Path(__file__).parent.parent
TOKENS = {"bos_token": "<s>", "eos_token": "</s>"}
TOOLS = [{"function": {"name": "add", "parameters": {"b": "float", "a": "<int> é"}}}]
CALL = {"function": {"name": "add", "arguments": {"b": 2.5, "a": [1, True, None, "it's"]}}}
CHATS = {
    "plain": [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": " Où est 東京?\n"},
        {"role": "assistant", "content": "<think>Hm.</think>Au Japon 😀"},
        {"role": "user", "content": "Sure?"},
        {"role": "assistant", "content": "<think>Yes.</think>Sure."},
    ],
    "tools": [
        {"role": "user", "content": "Add."},
        {"role": "assistant", "content": "", "tool_calls": [CALL]},
        {"role": "tool", "content": "3.5"},
        {"role": "assistant", "content": "3.5"},
    ],
}

# One on each line; each is printed by a template of its own.
EXPRESSIONS = r"""
1 + 2 * 3 - 4, 7 / 2, 4 / 2, -7 // 2, -7 % 3, 7 % -3, -2 * -3, true + 1, 1.5 * 2, +3
1e3, 1e-5, 1e16, 0.1 + 0.2, -0.0, 123456789.125, 1.5e+2
1 < 2, 2 <= 1, 'a' < 'b', [1, 2] > [1], 1 == 1.0, 1 == true, 'a' != 1, (1,) == [1]
{'a': 1, 'b': [2]} == {'b': [2], 'a': 1}, missing == absent, missing == none
0 or '' or 'x', 1 and [], not 0, not 'a' in 'b', 'a' not in ['a'], 'a' in {'a': 1}, 1 in missing
'a' if false else 'b' if true else 'c', ('x' if false) is undefined
1 ~ none ~ true ~ missing ~ [1], 'ab' * 2, 2 * [0], [1] + [2], 'a' 'b', 'a' * -1
'\n\t\\\'\x41\u00e9\U0001F600\101\q', "it's", 'both \' and "', '\x00\x7f\u00a0\u200b'
(), (1,), (1, 2), [1, [2, ], ], {'a': {'b': none}}, {1: 2, 1: 3}, [missing]
'héllo'[1], 'héllo'[-1], 'héllo'[1:3], 'héllo'[::-1], 'héllo'[9:], 'ab'[5] is defined
[0, 1, 2, 3][1:], [0, 1, 2, 3][:-1], [0, 1, 2, 3][3:0:-2], [0, 1][-9:9], [0, 1][1:0], [][::-1]
messages[0].role, messages.1['role'], [[1, 2]].0.1, messages[9] is defined, none.a is defined
{'items': 1}['items'], {'items': 1}.items == 1, {}['items'] is defined, 'a'.b is defined
' a\u3000\n'.strip(), ' a '.lstrip(), ' a '.rstrip(), 'éaéb'.strip('bé'), '\na\n'.lstrip('\n')
' a  b c '.split(), ' a  b c '.split(none, 1), 'a,,b'.split(','), 'a,b,c'.split(',', maxsplit=1)
'abc'.startswith('ab'), 'abc'.endswith(('x', 'c')), 'éab'.find('b'), 'a'.find('b')
'aaa'.replace('a', 'b', 2), 'aaa'.count('aa'), '-'.join(['a', 'b']), ''.split(','), ''.split()
'Éa ß'.upper(), 'ÉA'.lower(), 'éA b'.capitalize(), "it's a-b_c".title(), "it's a-b_c" | title
{'a': 1}.get('a'), {}.get('a'), {}.get('a', 2), {'a': 1}.items() | list, {'a': 1}.keys() | list
{'a': 1}.values() | list, {'a': 1} | items | list, missing | items | list, 'ab' | list
'é😀' | length, {'a': 1} | count, missing | length, 5 | trim, 'xax' | trim('x'), none | string
missing | default('a'), '' | d('a'), '' | default('a', true), none | default(1), missing | default
'12' | int, ' 1.9 ' | int, 'x' | int, 'x' | int(7), -1.9 | int, '2' | float, none | int
[1, 2] | first, 'ab' | last, [] | first is defined, [1, 2] | reverse | list, 'ab' | reverse
[1, 'a'] | join, messages | join('/', attribute='role'), 121 | replace(1, 3), 'aB' | capitalize
['b', 'C', 'a'] | sort, ['b', 'C'] | sort(case_sensitive=true), [1, 2] | sort(reverse=true)
{'b': 1, 'A': 2} | dictsort, {'b': 1, 'a': 2} | dictsort(by='value'), [2, 3, 1] | min, [2, 3] | max
['a', 'A', 'b'] | unique | list, ['a'] | map('upper') | list, none | map('upper') | list
messages | map(attribute='name', default='?') | join, [0, 1, 2] | select | list
[1, 2, 3] | reject('odd') | list, [1, 2] | select('>', 1) | list, 'y' if [] | select else 'n'
messages | selectattr('role', 'in', ['user']) | map(attribute='content') | list
'a\n\nb\n' | indent(2), 'a\n\nb' | indent('>', true, true), 'a\r\nb' | indent
['<a>' | e, '<' + '<' | safe, '<' ~ '<' | safe, -1 | string] | join(' ')
tools | tojson, [1.0, none, true, (1,), {1: 2}] | tojson, '"\\\n\x01\x7fé' | tojson
{'b': [], 'a': [1, {}]} | tojson(indent=2, sort_keys=true), 'é😀\x7f' | tojson(ensure_ascii=true)
{'a': [1, 2]} | tojson(separators=(',', ':')), [1] | tojson(indent=0)
1 is number, true is integer, 1.0 is float, 1 is boolean, 1 is true, false is false, {} is mapping
'a' is iterable, 1 is iterable, {} is sequence, missing is iterable, none is not none, 1 is string
4 is even, 9 is divisibleby 3, 1 is eq 1, 1 is in [1], 0 is sameas false, not 1 is defined
range(3) | list, range(1, 7, 2) | list, range(2, -1, -1) | list, dict(a=1), namespace({'a': 1}).a
strftime_now('%Y-%m-%d %H:%M:%S, %a %A %b %B %y %-d %-m %I %p %F %T %%'), strftime_now is defined
bos_token, pad_token is defined, documents, add_generation_prompt
missing.a
missing + 1
'a' + 1
'a' + none
1 / 0
1 < 'a'
1 in 'a'
5 | length
[1] | select | length
missing | tojson
[1][::0]
range(100001)
[1].append(2)
'a' | trim(1, 2)
raise_exception('No')
""".strip().splitlines()

TEMPLATES = [
    "a\n  {% if true %}\n  b\n  {% endif %}\nc\n",
    "  {% if true %} a {% endif %} {% if true %}b{% endif %}\n\n",
    "a \n {%- if true -%} \n b \n {{- 1 -}} \n c {#- x -#} d{% endif %}",
    "a\n  {%+ if true +%}\nb{% endif %}\n  {# x #}\n  {{ 1 }}\n  {#+ x +#}\nc",
    "a\r\nb\rc{{ '\r\n' }}{ {{ {'a': {'b': '}}'}} }} %} {#-#} x\r\n",
    "{% if 0 %}a{% elif none %}b{% elif 1 %}c{% else %}d{% endif %}",
    "{% for x in 'abc' if x != 'b' %}{{ loop.index, loop.revindex0, loop.length }}{% endfor %}",
    "{% for x in [1, 2] %}{{ loop.first, loop.last, loop.previtem, loop.nextitem }}{% endfor %}",
    "{% for x in [1, 2] %}{% for y in [3] %}{{ loop.last }}{% endfor %}{{ loop.last }}{% endfor %}",
    "{% for k, v in {'a': 1}.items() %}{{ k }}{{ v }}{% endfor %}{% for k in {'b': 1} %}{{ k }}"
    "{% endfor %}{% for x in missing %}a{% else %}b{% endfor %}",
    "{% for x in range(9) %}{% if x == 1 %}{% continue %}{% elif x > 2 %}{% break %}{% endif %}"
    "{{ x }}{% endfor %}",
    "{% for x in [1] %}{% break %}{% else %}else{% endfor %}",
    "{% set a = 1 %}{% for x in [1, 2] %}{{ a }}{% set a = a + 1 %}{{ a }}{% endfor %}"
    "{{ a }}{{ x }}",
    "{% set n = namespace(a=0) %}{% for x in [1, 2] %}{% set n.a = n.a + x %}{% set n.b = x %}"
    "{% endfor %}{{ n.a, n['b'] }}",
    "{% set a, b = 1, 2 %}{% if a %}{% set c = 3 %}{% endif %}{{ a, b, c }}",
    "{% set a %} x{% set b = 1 %}{{ b }} {% endset %}{{ a | trim }}{{ b }}",
    "{% macro m(a, b=a + 1, c=0) %}{{ a, b, c, g, x }}{% endmacro %}{% set g = 5 %}"
    "{% for x in [1] %}{{ m(1) }}{{ m(1, c=3) | length }}{% endfor %}",
    "{% macro m(n) %}{{ n }}{{ m(n - 1) if n }}{% endmacro %}{{ m(3) }}",
    "{% if false %}{{ 1 | no_such_filter }}{% endif %}ok",
    "{% macro m(a) %}{% endmacro %}{{ m(1, 2) }}",
    "{% set a, b = [1] %}",
    "{% set a = {} %}{% set a.b = 1 %}",
    "{% for x in none %}{% endfor %}",
    "{% if true %}",
    "{% endif %}",
    "{% break %}",
    "{{ 1 + }}",
    "{{ 'a }}",
    "a {# b",
]


def render(template: str, chat: str, prompt: bool) -> dict:
    """The text and its marked answers, or a text of None if transformers fails."""
    try:
        (text,), (ranges,) = chat_template_utils.render_jinja_template(
            [CHATS[chat]],
            tools=TOOLS,
            chat_template=template,
            add_generation_prompt=prompt,
            return_assistant_tokens_mask=True,
            **TOKENS,
        )
    except Exception:
        return {"text": None}
    return {"text": text, "marked": [text[start:end] for start, end in ranges]}


def main() -> None:
    snippets = ["{{ " + expression + " }}" for expression in EXPRESSIONS] + TEMPLATES
    golden = {
        "tokens": TOKENS,
        "tools": TOOLS,
        "chats": CHATS,
        "snippets": {snippet: render(snippet, "plain", True)["text"] for snippet in snippets},
        "files": [
            {
                "file": file.name,
                "chat": chat,
                "prompt": render(file.read_text(), chat, True)["text"],
                **render(file.read_text(), chat, False),
            }
            for file in sorted((TESTS / "fixtures/templates").glob("*.jinja"))
            for chat in CHATS
        ],
    }
    text = json.dumps(golden, ensure_ascii=False, indent=1)
    (TESTS / "parity/golden/templates.json").write_text(text + "\n")


if __name__ == "__main__":
    with mock.patch.object(chat_template_utils, "datetime") as clock:
        clock.now.return_value = datetime(2024, 7, 26)
        main()
