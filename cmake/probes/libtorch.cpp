#include <c10/core/Device.h>

// The names of these two functions differ between the ABIs of std::string.
int main() { return c10::Device("cpu").str() == "cpu" ? 0 : 1; }
