#include "tactus/algorithms/sample_mixing.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <format>
#include <random>

#include "data/partner_labels.h"
#include "ops/autocast.h"
#include "tactus/core/errors.h"
#include "tactus/train/model.h"
#include "tactus/train/model_features.h"

namespace tactus {
namespace {

// Apart from the streams that models and datasets take from a sample's key.
constexpr std::uint64_t kMixingStream = 0x1'0001;

double draw_beta(double alpha, RandomKey key) {
  std::mt19937_64 engine(key.bits());
  std::gamma_distribution<double> gamma(alpha);
  const double first = gamma(engine);
  const double sum = first + gamma(engine);
  return sum > 0 ? first / sum : 1;
}

double blend_samples(const at::Tensor& own, at::Tensor& partners, double alpha, RandomKey key) {
  if (!own.is_floating_point()) {
    throw InputError(
        std::format("MixUp blends real numbers, and its input is a {}", own.toString()));
  }
  const double own_share = draw_beta(alpha, key);
  partners.lerp_(own, own_share);
  return own_share;
}

// The rectangle's centre is anywhere in the image, so its edges may cut it.
double paste_rectangle(const at::Tensor& own, at::Tensor& partners, double alpha, RandomKey key) {
  if (own.dim() < 3) {
    throw InputError(c10::str("CutMix needs images, and its input has the shape ", own.sizes()));
  }
  const double half_side = std::sqrt(1 - draw_beta(alpha, key[0])) / 2;
  const at::Tensor inside = at::zeros({own.size(-2), own.size(-1)}, at::kBool);
  at::Tensor rectangle = inside;
  for (const std::int64_t axis : {0, 1}) {
    const std::int64_t side = inside.size(axis);
    const std::int64_t centre = key[1][axis].below(side);
    const auto reach = static_cast<std::int64_t>(half_side * static_cast<double>(side));
    rectangle = rectangle.slice(axis, std::max<std::int64_t>(centre - reach, 0), centre + reach);
  }
  rectangle.fill_(true);
  at::where_out(partners, inside.to(own.device()), partners, own);
  return 1 - (static_cast<double>(rectangle.numel()) / static_cast<double>(inside.numel()));
}

Option& add_alpha(OptionSet& options, std::string key, auto& alpha, std::string help) {
  return options.add(std::move(key), alpha, std::move(help)).at_least(0.01).at_most(1000);
}

const at::Tensor& tensor_of_samples(const Batch& batch, const std::string& name) {
  const at::Tensor& tensor = batch.at(name);
  if (batch.per_sample.contains(name)) return tensor;
  throw InputError(std::format("\"{}\" has a row for each token, which cannot be mixed", name));
}

/// The last sample of a process's share, which is the partner of the next share's first.
class LastSample {
 public:
  /// The bytes of its key, and of its row of each tensor.
  static std::string packed(const Batch& batch, std::initializer_list<std::string> names) {
    const std::uint64_t key = batch.key(batch.samples() - 1).bits();
    std::string bytes(reinterpret_cast<const char*>(&key), sizeof key);
    for (const std::string& name : names) {
      const at::Tensor row = tensor_of_samples(batch, name)[-1].cpu().contiguous();
      bytes.append(static_cast<const char*>(row.const_data_ptr()), row.nbytes());
    }
    return bytes;
  }

  explicit LastSample(std::string_view bytes) : rest_(bytes) { take(&key_, sizeof key_); }

  RandomKey key() const { return RandomKey(key_); }

  /// Moves the rows down by one, and puts its own first. Call it in the order of packed().
  at::Tensor shifted(const at::Tensor& rows) {
    const at::Tensor first = at::empty(rows.sizes().slice(1), rows.scalar_type());
    take(first.data_ptr(), first.nbytes());
    at::Tensor result = at::empty_like(rows, rows.options().pinned_memory(rows.is_pinned()));
    result[0].copy_(first);
    result.slice(0, 1).copy_(rows.slice(0, 0, -1));
    return result;
  }

 private:
  void take(void* target, std::size_t count) {
    rest_.remove_prefix(rest_.copy(static_cast<char*>(target), count));
  }

  std::string_view rest_;
  std::uint64_t key_ = 0;
};

Batch with_partners_labels(Batch batch, const std::string& labels) {
  batch.per_sample[labels] = batch.at(detail::kPartnerLabels);
  if (batch.host_copy) {
    batch.host_copy = std::make_shared<Batch>(with_partners_labels(*batch.host_copy, labels));
  }
  return batch;
}

}  // namespace

void SampleMixingOptions::declare(OptionSet& options) {
  options.add("probability", probability, "The share of batches that are mixed.")
      .above(0)
      .at_most(1);
  options.add("input", input, "The batch's tensor to mix.");
  options.add("labels", labels, "The batch's tensor from which the loss takes its targets.");
}

void SampleMixing::check(const Model& model) const {
  if (dynamic_cast<const ContrastsSamples*>(&model) == nullptr) return;
  throw InputError("the model's loss compares samples with each other, and not with labels");
}

std::vector<std::string> SampleMixing::claims() const {
  return {"the mixing of samples (cutmix with mixup_alpha does both)"};
}

bool SampleMixing::matches(Event event, const State& state) const {
  return event == Event::AFTER_DATALOADER ||
         (event == Event::AFTER_LOSS && state.batch().per_sample.contains(detail::kPartnerLabels));
}

void SampleMixing::apply(Event event, State& state, Control& control) {
  if (event == Event::AFTER_LOSS) {
    mix_losses(state);
  } else {
    mix_batch(state.batch(), control);
  }
}

void SampleMixing::mix_batch(Batch& batch, Control& control) {
  const std::string own =
      batch.samples() > 0 ? LastSample::packed(batch, {options_.input, options_.labels}) : "";
  std::vector<std::string> all = control.gather_from_processes(own);
  if (own.empty()) return;
  std::erase(all, "");
  if (std::ranges::any_of(all, [&](const auto& each) { return each.size() != own.size(); })) {
    throw InputError("the processes' samples differ in shape, so they cannot be mixed");
  }
  const RandomKey key = LastSample(all.back()).key()[kMixingStream];
  if (key[0].uniform() >= options_.probability) return;

  const auto place = std::ranges::find(all, own);
  LastSample before(place == all.begin() ? all.back() : *std::prev(place));
  at::Tensor mixed = before.shifted(batch.at(options_.input));
  batch.per_sample[detail::kPartnerLabels] = before.shifted(batch.at(options_.labels));
  own_share_ = mix(batch.at(options_.input), mixed, key[1]);
  batch.per_sample[options_.input] = mixed;
}

// The partners have the batch's own labels in another order, so the loss's weights stay right.
void SampleMixing::mix_losses(State& state) const {
  const ops::AutocastScope autocast(state.device().type(), state.precision());
  TensorMap outputs = state.outputs();
  const std::vector<at::Tensor> of_partners =
      state.model().loss(with_partners_labels(state.batch(), options_.labels), outputs);
  std::vector<at::Tensor>& sums = state.loss_sums();
  for (std::size_t term = 0; term < sums.size(); ++term) {
    sums[term] = (own_share_ * sums[term]) + ((1 - own_share_) * of_partners.at(term));
  }
}

void MixUpOptions::declare(OptionSet& options) {
  add_alpha(options, "alpha", alpha, "The higher it is, the more evenly two samples are blended.");
  mixing.declare(options);
}

double MixUp::mix(const at::Tensor& own, at::Tensor& partners, RandomKey key) const {
  return blend_samples(own, partners, alpha_, key);
}

void CutMixOptions::declare(OptionSet& options) {
  add_alpha(options, "alpha", alpha, "The higher it is, the nearer the rectangle is to one size.");
  add_alpha(options, "mixup_alpha", mixup_alpha,
            "Half of the mixed batches get MixUp instead, with this alpha.")
      .by_default("none do");
  mixing.declare(options);
}

double CutMix::mix(const at::Tensor& own, at::Tensor& partners, RandomKey key) const {
  return mixup_alpha_ && key[0].below(2) == 0 ? blend_samples(own, partners, *mixup_alpha_, key[1])
                                              : paste_rectangle(own, partners, alpha_, key[1]);
}

}  // namespace tactus
