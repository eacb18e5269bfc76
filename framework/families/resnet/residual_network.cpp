#include "families/resnet/residual_network.h"

#include <ATen/ATen.h>

#include <numeric>

#include "ops/activation_count.h"
#include "ops/gpu.h"

namespace tactus::resnet {
namespace {

using Shape = nn::Convolution::Shape;

std::vector<Shape> convolutions_of_layer(const ResNet& sizes, std::int64_t in, std::int64_t out,
                                         std::int64_t stride) {
  if (sizes.layer_type == ResNet::LayerType::Basic) return {{in, out, 3, stride}, {out, out, 3}};
  const std::int64_t inner = out / kReduction;
  const bool strides_first = sizes.downsample_in_bottleneck;
  return {{in, inner, 1, strides_first ? stride : 1},
          {inner, inner, 3, strides_first ? 1 : stride},
          {inner, out, 1}};
}

images::Size strided(images::Size size, std::int64_t stride) {
  return {(size.height + stride - 1) / stride, (size.width + stride - 1) / stride};
}

}  // namespace

ResidualNetwork::Unit::Unit(const nn::Scope& scope, const Shape& shape)
    : convolution(scope.add<nn::Convolution>("convolution", shape,
                                             scope.initializer().named(scope.name()))),
      norm(scope.add<nn::BatchNorm>("normalization", shape.out)) {}

at::Tensor ResidualNetwork::Unit::forward(const at::Tensor& x,
                                          const ops::BatchNormEpilogue& epilogue) const {
  return norm->normalize(convolution->forward(x), epilogue);
}

double ResidualNetwork::Unit::products(images::Size& size) const {
  const auto [in, out, side, stride] = convolution->shape();
  size = strided(size, stride);
  return static_cast<double>(size.height * size.width) *
         static_cast<double>(in * out * side * side);
}

// The norm saves the convolution's result, and whatever comes next saves the norm's.
double ResidualNetwork::Unit::count_activations(images::Size& size, std::int64_t images,
                                                detail::ActivationCount& count) const {
  const auto [in, out, side, stride] = convolution->shape();
  count.keep_only(images * size.height * size.width);
  const double input = count.narrow(in);
  size = strided(size, stride);
  count.keep_only(images * size.height * size.width);
  const double result = count.narrow(out);
  const double cast = count.is_mixed() ? 2 * static_cast<double>(in * out * side * side) : 0;
  count.add(
      {.kept = cast, .scratch = input + (2 * result), .parameters = convolution->parameters()});
  count.add({.kept = result, .scratch = 3 * result});
  return result;
}

ResidualNetwork::Layer::Layer(const nn::Scope& scope, const std::vector<Shape>& shapes)
    : name(scope.name()) {
  const Shape whole{shapes.front().in, shapes.back().out, 1,
                    std::ranges::max(shapes, {}, &Shape::stride).stride};
  if (whole.in != whole.out || whole.stride > 1) shortcut.emplace(scope / "shortcut", whole);
  for (const Shape& shape : shapes) units.emplace_back(scope / "layer" / std::ssize(units), shape);
}

at::Tensor ResidualNetwork::Layer::forward(const at::Tensor& x) const {
  at::Tensor hidden = x;
  for (const Unit& unit : std::span(units).first(units.size() - 1)) {
    hidden = unit.forward(hidden, {.relu = true});
  }
  return units.back().forward(hidden,
                              {.residual = shortcut ? shortcut->forward(x, {}) : x, .relu = true});
}

ResidualNetwork::ResidualNetwork(const nn::Scope& scope, const ResNet& sizes)
    : stem_name_((scope / "embedder").name()),
      stem_(scope / "embedder.embedder", {3, sizes.embedding_size, 7, 2}),
      width_(sizes.embedding_size) {
  for (std::int64_t stage = 0; stage < std::ssize(sizes.depths); ++stage) {
    for (std::int64_t i = 0; i < sizes.depths[stage]; ++i) {
      const bool halves = i == 0 && (stage > 0 || sizes.downsample_in_first_stage);
      const std::int64_t in = std::exchange(width_, sizes.hidden_sizes[stage]);
      layers_.emplace_back(scope / "encoder.stages" / stage / "layers" / i,
                           convolutions_of_layer(sizes, in, width_, halves ? 2 : 1));
    }
  }
}

at::Tensor ResidualNetwork::forward(const Batch& batch, const at::Tensor& wanted,
                                    nn::Observer observer) const {
  const auto observed = [&](const std::string& name, at::Tensor maps) {
    if (observer) observer(name, maps.detach().permute({0, 2, 3, 1}).flatten(0, 2).clone());
    return maps;
  };
  const at::Tensor pixels = nn::pixels_of(batch).contiguous(at::MemoryFormat::ChannelsLast);
  at::Tensor x =
      observed(stem_name_, at::max_pool2d(stem_.forward(pixels, {.relu = true}), 3, 2, 1));
  for (const Layer& layer : layers_) x = observed(layer.name, layer.forward(x));
  // With the channels last, so that the gradient has them there too.
  const at::Tensor means = x.permute({0, 2, 3, 1}).mean({1, 2}, /*keepdim=*/false, at::kFloat);
  return wanted.defined() ? means.index_select(0, ops::upload(wanted, means.device())) : means;
}

std::vector<std::int64_t> ResidualNetwork::offsets(const Batch& batch) const {
  std::vector<std::int64_t> starts(nn::pixels_of(batch).size(0) + 1);
  std::iota(starts.begin(), starts.end(), 0);
  return starts;
}

double ResidualNetwork::products(const Batch& batch) const {
  const at::Tensor& pixels = nn::pixels_of(batch);
  images::Size size{pixels.size(2), pixels.size(3)};
  double total = stem_.products(size);
  size = strided(size, 2);
  for (const Layer& layer : layers_) {
    if (images::Size beside = size; layer.shortcut) total += layer.shortcut->products(beside);
    for (const Unit& unit : layer.units) total += unit.products(size);
  }
  return total * static_cast<double>(pixels.size(0));
}

bool ResidualNetwork::count_activations(const Batch& batch, std::optional<std::int64_t> /*wanted*/,
                                        detail::ActivationCount& count) const {
  const at::Tensor& pixels = nn::pixels_of(batch);
  const std::int64_t images = pixels.size(0);
  images::Size size{pixels.size(2), pixels.size(3)};
  if (count.is_mixed()) count.add({.kept = 2 * static_cast<double>(pixels.numel())});
  const double of_stem = stem_.count_activations(size, images, count);
  size = strided(size, 2);
  // Pooling leaves a quarter, and saves an int64 for each.
  count.add({.kept = of_stem * (1.25 + (2 / count.element_bytes())), .scratch = 1.25 * of_stem});
  for (const Layer& layer : layers_) {
    if (images::Size beside = size; layer.shortcut) {
      layer.shortcut->count_activations(beside, images, count);
    }
    for (const Unit& unit : layer.units) {
      const double result = unit.count_activations(size, images, count);
      count.add({.kept = result, .scratch = 2 * result});
    }
  }
  return true;
}

}  // namespace tactus::resnet
