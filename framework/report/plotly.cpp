#include "report/plotly.h"

#ifdef TACTUS_PLOTLY_JS
// The assembler takes in megabytes at once, where a string literal would slow the compiler.
asm(".pushsection .rodata\n"
    "tactus_plotly_js:\n"
    ".incbin \"" TACTUS_PLOTLY_JS
    "\"\n"
    ".byte 0\n"
    ".popsection");
extern "C" [[gnu::visibility("hidden")]] const char tactus_plotly_js[];

std::string_view tactus::detail::plotly_script() { return tactus_plotly_js; }
#else
std::string_view tactus::detail::plotly_script() { return {}; }
#endif
