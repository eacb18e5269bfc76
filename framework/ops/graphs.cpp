#include "ops/graphs.h"

#include <ATen/ATen.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>

#include <algorithm>
#include <utility>

#include "ops/autocast.h"
#include "ops/cuda/graph_pool.h"
#include "ops/cuda/operations.h"
#include "ops/generator.h"
#include "ops/gpu.h"
#include "ops/routing.h"
#include "tactus/core/errors.h"

namespace tactus::ops {

struct GraphCache::Shared {
  explicit Shared(const Call& call)
      : identity(identity_of(call.parameters)), pool(call.x.device()) {
    for (const at::Tensor& each : call.parameters) {
      if (!each.requires_grad()) continue;
      parameters.push_back(each);
      gradients.push_back(at::empty_like(each));
    }
  }

  // A graph holds addresses, and computes only the gradients that were wanted at its capture.
  static std::vector<std::pair<const void*, bool>> identity_of(at::TensorList parameters) {
    std::vector<std::pair<const void*, bool>> all;
    all.reserve(parameters.size());
    for (const at::Tensor& each : parameters) {
      all.emplace_back(each.const_data_ptr(), each.requires_grad());
    }
    return all;
  }

  // It would tie the parameters to the default stream, which a capture must not wait for.
  void expect_no_autograd_graph() const {
    for (const at::Tensor& each : parameters) {
      if (!torch::autograd::impl::try_get_grad_accumulator(each)) continue;
      throw Error("an output or a loss of an earlier pass has been kept without detach()");
    }
  }

  // An earlier microbatch may have left a parameter holding the very tensor that is written next.
  void take_back_gradients() const {
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      at::Tensor& gradient = parameters[i].mutable_grad();
      if (gradient.defined() && gradient.is_alias_of(gradients[i])) gradient = gradient.clone();
    }
  }

  std::vector<std::pair<const void*, bool>> identity;
  cuda::GraphPool pool;
  // Those that train.
  std::vector<at::Tensor> parameters;
  // Outside the pool, where another graph's scratch memory could lie over them.
  std::vector<at::Tensor> gradients;
  // How many graphs have been replayed.
  std::int64_t passes = 0;
  // The latest forward pass, as long as it may still get its backward pass, and otherwise 0.
  std::int64_t unfinished = 0;
};

struct GraphCache::Captured {
  Captured(const Call& call, const GraphLayout& layout, std::shared_ptr<Shared> given)
      : shared(std::move(given)),
        x(call.x.new_zeros({layout.tokens, call.x.size(1)})),
        keys(x.new_empty({layout.tokens}, at::kLong)),
        offsets(x.new_empty({std::ssize(layout.offsets)}, at::kInt)) {
    if (at::GradMode::is_enabled()) shared->expect_no_autograd_graph();
    upload_layout(call, layout);
    at::Tensor leaf;
    const auto forward_pass = [&] {
      leaf = x.detach().requires_grad_(call.x.requires_grad());
      out = call.layers(leaf, Sequences(offsets, layout.longest), DropoutSites(keys));
    };
    shared->pool.warm_up([&] {
      forward_pass();
      if (!out.requires_grad()) return;
      grad_out = at::zeros_like(out);
      backward_pass(std::exchange(leaf, {}));
    });
    // During a capture, the allocator cannot free what it has cached to make room.
    if (!x.is_cpu()) release_unused_gpu_memory();
    // A route that gave way now would leave half of its work in the graph.
    const NoFallback no_fallback;
    forward = shared->pool.capture(forward_pass);
    if (!out.requires_grad()) return;
    backward = shared->pool.capture([&] { backward_pass(std::exchange(leaf, {})); });
  }

  void backward_pass(const at::Tensor& leaf) {
    const NoAutocast own_types;
    std::vector<at::Tensor> inputs = shared->parameters;
    if (leaf.requires_grad()) inputs.push_back(leaf);
    // An adapter that is switched off is unused.
    std::vector<at::Tensor> found =
        torch::autograd::grad({out}, inputs, {grad_out}, /*retain_graph=*/false,
                              /*create_graph=*/false, /*allow_unused=*/true);
    if (leaf.requires_grad()) {
      grad_x = found.back();
      found.pop_back();
    }
    gradients = shared->gradients;
    std::vector<at::Tensor> written;
    for (std::size_t i = 0; i < found.size(); ++i) {
      found[i].defined() ? written.push_back(gradients[i]) : gradients[i].reset();
    }
    std::erase_if(found, [](const at::Tensor& each) { return !each.defined(); });
    if (!found.empty()) at::_foreach_copy_(written, found);
    // Dropping the autograd graph lets the parameters forget the stream that this ran on.
    out = out.detach();
  }

  void upload_layout(const Call& call, const GraphLayout& layout) const {
    const at::Tensor bits = bits_of(call.dropouts.rows());
    keys.copy_(upload(at::constant_pad_nd(bits, {0, layout.tokens - bits.size(0)}), x.device()));
    offsets.copy_(upload(at::tensor(layout.offsets), x.device()));
  }

  std::shared_ptr<Shared> shared;
  // What the graphs read, and what they write.
  at::Tensor x, keys, offsets, grad_out;
  at::Tensor out, grad_x;
  // The shared ones, but undefined for a parameter that is unused.
  std::vector<at::Tensor> gradients;
  // The second is empty if nothing needs a gradient.
  std::function<void()> forward, backward;
};

namespace {

struct PendingBackward : torch::CustomClassHolder {
  explicit PendingBackward(std::shared_ptr<GraphCache::Captured> given)
      : graphs(std::move(given)), pass(++graphs->shared->passes) {
    graphs->shared->unfinished = pass;
  }
  PendingBackward(const PendingBackward&) = delete;
  PendingBackward& operator=(const PendingBackward&) = delete;
  ~PendingBackward() override {
    if (graphs->shared->unfinished == pass) graphs->shared->unfinished = 0;
  }

  std::shared_ptr<GraphCache::Captured> graphs;
  std::int64_t pass;
};

void copy_padded(const at::Tensor& from, const at::Tensor& to) {
  to.slice(0, 0, from.size(0)).copy_(from);
  to.slice(0, from.size(0)).zero_();
}

// Results are copied out of the pool, since the next graph may write over them.
struct Replayed : torch::autograd::Function<Replayed> {
  static at::Tensor forward(torch::autograd::AutogradContext* context, const at::Tensor& x,
                            at::TensorList /*parameters*/,
                            const std::shared_ptr<GraphCache::Captured>& graphs) {
    context->saved_data["pending"] =
        c10::IValue::make_capsule(c10::make_intrusive<PendingBackward>(graphs));
    copy_padded(x, graphs->x);
    graphs->forward();
    return graphs->out.slice(0, 0, x.size(0)).clone();
  }

  static torch::autograd::variable_list backward(torch::autograd::AutogradContext* context,
                                                 const torch::autograd::variable_list& grads) {
    const auto capsule = context->saved_data["pending"].toCapsule();
    const auto& pending = dynamic_cast<const PendingBackward&>(*capsule);
    const GraphCache::Captured& graphs = *pending.graphs;
    if (pending.pass != graphs.shared->passes++) {
      throw Error(
          "with run.cuda_graphs, each forward pass must have one backward pass before the next");
    }
    graphs.shared->unfinished = 0;
    copy_padded(grads[0], graphs.grad_out);
    graphs.backward();

    torch::autograd::variable_list results(1);
    if (graphs.grad_x.defined()) results[0] = graphs.grad_x.slice(0, 0, grads[0].size(0)).clone();
    for (const at::Tensor& gradient : graphs.gradients) {
      results.push_back(gradient.defined() ? gradient.tensor_data() : gradient);
    }
    results.emplace_back();
    return results;
  }
};

}  // namespace

bool GraphCache::applies(const at::Tensor& x, std::int64_t head_width) {
  // By its profile, up to about here the host is slower than an H100, whatever the number of
  // layers.
  constexpr std::int64_t kMostProducts = std::int64_t{12'288} * 768 * 768;
  constexpr std::int64_t kMostTokens = 32'768;
  const auto is_open = [&](Operation operation) { return route_for(operation, {x}) == Route::Gpu; };
  return GraphScope::is_on() && x.size(0) > 0 && x.size(0) <= kMostTokens &&
         x.numel() * x.size(1) <= kMostProducts && is_open(Operation::Graphs) &&
         is_open(Operation::Dropout) && is_open(Operation::Attention) &&
         cuda::takes_flash(
             {x.device(), scalar_type_of(AutocastScope::current(x.device().type())), head_width});
}

at::Tensor GraphCache::run(const Call& call) {
  if (!at::GradMode::is_enabled() && shared_ && shared_->unfinished != 0) return {};
  const GeneratorScope restores(call.x.device());
  const GraphLayout layout(call.sequences);
  const auto graphs = try_gpu_route(Operation::Graphs, [&] { return graphs_for(call, layout); });
  if (!graphs) return {};
  (*graphs)->upload_layout(call, layout);
  seed_generator(call.x.device(), call.seed);
  const at::AutoGradMode records((*graphs)->backward != nullptr);
  return Replayed::apply(call.x, at::TensorList(shared_->parameters), *graphs);
}

std::shared_ptr<GraphCache::Captured> GraphCache::graphs_for(const Call& call,
                                                             const GraphLayout& layout) {
  // Each pair holds four activations of its own.
  constexpr std::size_t kMostPairs = 64;
  std::vector<std::int64_t> key = call.variant;
  key.insert(key.end(),
             {layout.tokens, layout.longest, std::ssize(layout.offsets),
              at::GradMode::is_enabled() ? 1 : 0, call.x.requires_grad() ? 1 : 0,
              static_cast<std::int64_t>(call.x.scalar_type()),
              static_cast<std::int64_t>(AutocastScope::current(call.x.device().type()))});
  if (!shared_ || shared_->identity != Shared::identity_of(call.parameters) ||
      (captured_.size() == kMostPairs && !captured_.contains(key))) {
    captured_.clear();
    shared_ = std::make_shared<Shared>(call);
  }
  shared_->take_back_gradients();
  if (const auto found = captured_.find(key); found != captured_.end()) return found->second;
  try {
    return captured_[key] = std::make_shared<Captured>(call, layout, shared_);
  } catch (...) {
    captured_.clear();
    shared_.reset();
    throw;
  }
}

}  // namespace tactus::ops
