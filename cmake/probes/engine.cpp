#include "tactus/core/version.h"

// To link this, the linker looks for all that the engine needs of other libraries.
int main() { return tactus::version().empty() ? 1 : 0; }
