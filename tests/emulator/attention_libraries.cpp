// Stand-ins on the CPU for the attention kernels that LibTorch has only for CUDA. They refuse
// what those refuse, and LibTorch's own autograd formulas call them.
#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>
#include <torch/library.h>

#include <cmath>
#include <limits>

#include "emulator/emulated_gpu.h"

namespace tactus::test {
namespace {

// By name, since each version of LibTorch adds some.
class Arguments {
 public:
  Arguments(const c10::OperatorHandle& op, torch::jit::Stack& stack)
      : schema_(op.schema()), values_(torch::jit::pop(stack, schema_.arguments().size())) {}

  const c10::IValue& operator[](const char* name) const {
    return values_.at(schema_.argumentIndexWithName(name).value_or(-1));
  }
  at::Tensor tensor(const char* name) const { return (*this)[name].toTensor(); }
  double dropout() const { return (*this)["dropout_p"].toDouble(); }

  /// Flash attention's, which is the same to both sides here.
  std::optional<std::int64_t> window() const {
    if (!schema_.argumentIndexWithName("window_size_left") ||
        (*this)["window_size_left"].isNone()) {
      return {};
    }
    TORCH_CHECK((*this)["window_size_right"] == (*this)["window_size_left"],
                "the stand-in's window is symmetric");
    return (*this)["window_size_left"].toInt();
  }

  /// Undefined if there is none.
  at::Tensor bias() const {
    const bool has_one =
        schema_.argumentIndexWithName("attn_bias") && !(*this)["attn_bias"].isNone();
    return has_one ? tensor("attn_bias") : at::Tensor();
  }

  /// The queries, the keys and the values.
  std::vector<at::Tensor> inputs() const {
    std::vector<at::Tensor> all = {tensor("query"), tensor("key"), tensor("value")};
    for (const at::Tensor& each : all) {
      TORCH_CHECK(each.element_size() == 2, "attention takes only bf16 and fp16");
      TORCH_CHECK(each.stride(-1) == 1 && each.size(-1) % 8 == 0 && each.size(-1) <= 256,
                  "a head must be contiguous, and a multiple of 8 up to 256 wide");
    }

    return all;
  }

 private:
  const c10::FunctionSchema& schema_;
  std::vector<c10::IValue> values_;
};

// Each tensor is [..., heads, length, width]. Given the output's gradient as a fourth, it returns
// the gradients of the first three; otherwise the output.
std::vector<at::Tensor> attend(std::vector<at::Tensor> in, const Arguments& arguments,
                               const at::Generator& generator) {
  for (at::Tensor& each : in) each = each.to(at::kFloat);
  const std::int64_t group = in[0].size(-3) / in[1].size(-3);
  for (const int shared : {1, 2}) in[shared] = in[shared].repeat_interleave(group, -3);
  const auto by_group = [&](const at::Tensor& each) {
    return each.unflatten(-3, {each.size(-3) / group, group}).sum(-3);
  };
  const double scale =
      arguments["scale"].toOptional<double>().value_or(1 / std::sqrt(in[0].size(-1)));
  at::Tensor scores = in[0].matmul(in[1].mT()) * scale;
  if (const at::Tensor bias = arguments.bias(); bias.defined()) scores = scores + bias;
  if (const std::optional<std::int64_t> window = arguments.window()) {
    const at::Tensor seen = at::ones_like(scores, at::kBool).tril(*window).triu(-*window);
    scores = scores.masked_fill(~seen, -INFINITY);
  }
  if (arguments["is_causal"].toBool()) {
    scores = scores.masked_fill(at::ones_like(scores, at::kBool).triu(1), -INFINITY);
  }
  const at::Tensor weights = at::_safe_softmax(scores, -1);
  const double dropout = arguments.dropout();
  const at::Tensor kept = at::rand(weights.sizes(), generator).ge(dropout) / (1 - dropout);
  if (in.size() == 3) return {(weights * kept).matmul(in[2])};

  const at::Tensor of_weights = in[3].matmul(in[2].mT()) * kept;
  const at::Tensor of_scores =
      weights * (of_weights - (of_weights * weights).sum(-1, true)) * scale;
  return {of_scores.matmul(in[1]), by_group(of_scores.mT().matmul(in[0])),
          by_group((weights * kept).mT().matmul(in[3]))};
}

// Each tensor is [tokens, heads, width]. Rows outside every sequence are left unwritten.
std::vector<at::Tensor> attend_ragged(const std::vector<at::Tensor>& in, const Arguments& arguments,
                                      const at::Generator& generator) {
  const at::Tensor offsets = arguments.tensor("cum_seq_q");
  TORCH_CHECK(offsets.scalar_type() == at::kInt && offsets.is_contiguous(),
              "offsets must be int32");
  std::vector<at::Tensor> out(in.size() == 3 ? 1 : 3);
  for (std::size_t i = 0; i < out.size(); ++i) {
    out[i] = in[0].new_full(in[i].sizes(), std::numeric_limits<double>::quiet_NaN());
  }
  for (std::int64_t i = 0; i + 1 < offsets.numel(); ++i) {
    const auto first = offsets[i].item<std::int64_t>();
    const std::int64_t length = offsets[i + 1].item<std::int64_t>() - first;
    TORCH_CHECK(length <= arguments["max_q"].toInt(), "a sequence is longer than max_q");
    const auto own = [&](const at::Tensor& all) {
      return all.narrow(0, first, length).transpose(0, 1);
    };
    std::vector<at::Tensor> sequence(in.size());
    std::ranges::transform(in, sequence.begin(), own);
    const std::vector<at::Tensor> results = attend(sequence, arguments, generator);
    for (std::size_t j = 0; j < out.size(); ++j) own(out[j]).copy_(results[j]);
  }
  return out;
}

// As on a GPU, dropout draws on the device's generator, and the backward pass is told what it drew.
at::Tensor draw_seed(double dropout) {
  return dropout > 0 ? at::randint(std::int64_t{1} << 32, {}, at::kLong) : at::zeros({}, at::kLong);
}

at::Generator generator_of(const at::Tensor& seed) {
  return at::detail::createCPUGenerator(seed.item<std::int64_t>());
}

at::Tensor with_fault(const char* name, const at::Tensor& out) {
  return EmulatedGpu::current().fault_of(name) == EmulatedGpu::Fault::None ? out : out * 1.25;
}

// Nothing here reads it, but it takes its share of a device's memory.
at::Tensor log_sum_exp_for(const at::Tensor& out) {
  return at::empty({out.numel() / out.size(-1)}, at::kFloat);
}

void flash_forward(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const Arguments arguments(op, *stack);
  const at::Tensor seed = draw_seed(arguments.dropout());
  const at::Tensor out = attend_ragged(arguments.inputs(), arguments, generator_of(seed))[0];
  torch::jit::push(*stack, with_fault("flash", out), log_sum_exp_for(out), seed, at::empty({0}),
                   at::empty({0}));
}

void flash_backward(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const Arguments arguments(op, *stack);
  std::vector<at::Tensor> in = arguments.inputs();
  in.push_back(arguments.tensor("grad_out"));
  for (const at::Tensor& gradient :
       attend_ragged(in, arguments, generator_of(arguments.tensor("rng_state")))) {
    stack->emplace_back(gradient);
  }
}

void cudnn_forward(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const Arguments arguments(op, *stack);
  const std::vector<at::Tensor> in = arguments.inputs();
  const at::Tensor seed = draw_seed(arguments.dropout());
  // Its output is laid out as the queries are.
  const at::Tensor out = at::empty_like(in[0]).copy_(attend(in, arguments, generator_of(seed))[0]);
  const std::int64_t length = in[0].size(2);
  torch::jit::push(*stack, with_fault("cudnn", out), log_sum_exp_for(out), at::Tensor(),
                   at::Tensor(), length, length, seed, at::empty({0}), at::Tensor());
}

void cudnn_backward(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const Arguments arguments(op, *stack);
  std::vector<at::Tensor> in = arguments.inputs();
  in.push_back(arguments.tensor("grad_out"));
  for (const at::Tensor& gradient :
       attend(in, arguments, generator_of(arguments.tensor("philox_seed")))) {
    stack->emplace_back(gradient.to(in[0].scalar_type()));
  }
}

// What scaled_dot_product_attention() takes for fp32, or with a bias.
void efficient_forward(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const Arguments arguments(op, *stack);
  const std::vector<at::Tensor> in = {arguments.tensor("query"), arguments.tensor("key"),
                                      arguments.tensor("value")};
  const at::Tensor seed = draw_seed(arguments.dropout());
  const at::Tensor out = attend(in, arguments, generator_of(seed))[0].to(in[0].scalar_type());
  // A token's heads lie together.
  torch::jit::push(*stack, out.transpose(1, 2).contiguous().transpose(1, 2), log_sum_exp_for(out),
                   seed, at::empty({0}));
}

void efficient_backward(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const Arguments arguments(op, *stack);
  const std::vector<at::Tensor> in = {arguments.tensor("query"), arguments.tensor("key"),
                                      arguments.tensor("value"), arguments.tensor("grad_out_")};
  for (const at::Tensor& gradient :
       attend(in, arguments, generator_of(arguments.tensor("philox_seed")))) {
    stack->emplace_back(gradient.to(in[0].scalar_type()));
  }
  stack->emplace_back(at::Tensor());
}

}  // namespace

// NOLINTNEXTLINE(bugprone-throwing-static-initialization, readability-identifier-naming)
TORCH_LIBRARY_IMPL(aten, CPU, library) {
  using torch::CppFunction;
  library.impl("_flash_attention_forward", CppFunction::makeFromBoxedFunction<flash_forward>());
  library.impl("_flash_attention_backward", CppFunction::makeFromBoxedFunction<flash_backward>());
  library.impl("_scaled_dot_product_cudnn_attention",
               CppFunction::makeFromBoxedFunction<cudnn_forward>());
  library.impl("_scaled_dot_product_cudnn_attention_backward",
               CppFunction::makeFromBoxedFunction<cudnn_backward>());
  library.impl("_scaled_dot_product_efficient_attention",
               CppFunction::makeFromBoxedFunction<efficient_forward>());
  library.impl("_scaled_dot_product_efficient_attention_backward",
               CppFunction::makeFromBoxedFunction<efficient_backward>());
}

}  // namespace tactus::test
