// LibTorch for the tests. It must come before Catch2, since its logging has a CHECK of its own.
#ifndef TACTUS_TESTS_LIBTORCH_H
#define TACTUS_TESTS_LIBTORCH_H

#include <ATen/ATen.h>
#include <torch/nn/module.h>

#undef CHECK

#endif
