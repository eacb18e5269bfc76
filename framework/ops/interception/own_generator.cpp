#include "ops/interception/own_generator.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include <algorithm>
#include <utility>

namespace tactus::ops {
namespace {

thread_local std::optional<at::Generator> own_generator;

bool is_generator(const c10::Argument& argument) { return argument.name() == "generator"; }

// One that makes a tensor has no device among its keys. It fills that through another such call.
void pass_own_generator(const c10::OperatorHandle& operation, c10::DispatchKeySet keys,
                        torch::jit::Stack* stack) {
  if (own_generator && keys.highestBackendKey() == c10::BackendComponent::CPUBit) {
    const std::vector<c10::Argument>& arguments = operation.schema().arguments();
    const auto from_end = arguments.end() - std::ranges::find_if(arguments, is_generator);
    c10::IValue& given = *(stack->end() - from_end);
    if (given.isNone()) given = *own_generator;
  }
  operation.redispatchBoxed(after_interception(keys), stack);
}

}  // namespace

void intercept_random_functions(torch::Library& aten) {
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    const std::optional<c10::OperatorHandle> operation = dispatcher.findSchema(name);
    if (!operation || !name.name.starts_with("aten::")) continue;
    const std::string text = c10::toString(name);
    // Dropout's masks are made by this one, which intercept_dropout() takes.
    if (text == "aten::bernoulli_.float") continue;
    if (std::ranges::none_of(operation->schema().arguments(), is_generator)) continue;
    aten.impl(text.c_str(), torch::CppFunction::makeFromBoxedFunction<&pass_own_generator>());
  }
}

OwnGenerator::OwnGenerator(at::Generator generator)
    : outer_(std::exchange(own_generator, std::move(generator))) {}

OwnGenerator::OwnGenerator(std::uint64_t seed)
    : OwnGenerator(at::detail::createCPUGenerator(seed)) {}

OwnGenerator::~OwnGenerator() { own_generator = std::move(outer_); }

const std::optional<at::Generator>& OwnGenerator::current() { return own_generator; }

}  // namespace tactus::ops
