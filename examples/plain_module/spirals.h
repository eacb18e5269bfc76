#pragma once

#include <ATen/ATen.h>

#include <cmath>
#include <format>
#include <numbers>

#include "tactus/config/options.h"
#include "tactus/data/batch.h"
#include "tactus/data/dataset.h"

struct SpiralsOptions {
  std::int64_t points = 3000;
  std::int64_t arms = 3;

  void declare(tactus::OptionSet& options) {
    options.add("points", points, "How many points to make.").at_least(1);
    options.add("arms", arms, "How many spirals they lie on.").at_least(2);
  }
};

/// Points on spirals that wind around each other, each labelled with its arm.
class Spirals : public tactus::Dataset {
 public:
  using Options = SpiralsOptions;

  explicit Spirals(const Options& options) : options_(options) {}

  std::int64_t size() const override { return options_.points; }

  tactus::Batch load(std::span<const std::int64_t> indices) const override {
    std::vector<double> points;
    std::vector<std::int64_t> arms;
    for (const std::int64_t index : indices) {
      const std::int64_t arm = arms.emplace_back(index % options_.arms);
      const double radius = 0.1 + tactus::RandomKey(0)[index].uniform();
      const double turns = radius + (static_cast<double>(arm) / static_cast<double>(options_.arms));
      points.push_back(radius * std::cos(2 * std::numbers::pi * turns));
      points.push_back(radius * std::sin(2 * std::numbers::pi * turns));
    }
    return {.per_sample = {{"points", at::tensor(points).to(at::kFloat).view({-1, 2})},
                           {"arms", at::tensor(arms)}}};
  }

  std::string fingerprint() const override {
    return std::format("{} on {}", options_.points, options_.arms);
  }

 private:
  Options options_;
};
