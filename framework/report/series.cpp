#include "report/series.h"

#include <algorithm>
#include <cstdlib>
#include <format>
#include <nlohmann/json.hpp>

namespace tactus::detail {
namespace {

// More digits would only make the page larger.
double rounded(double value) { return std::strtod(std::format("{:.7g}", value).c_str(), nullptr); }

}  // namespace

void Series::Point::absorb(const Point& other) {
  count += other.count;
  place_sum.batch += other.place_sum.batch;
  place_sum.token += other.place_sum.token;
  place_sum.seconds += other.place_sum.seconds;
  weight += other.weight;
  weighted_sum += other.weighted_sum;
  least = std::min(least, other.least);
  greatest = std::max(greatest, other.greatest);
}

void Series::add(const Place& place, double value, double weight) {
  const Point point{1, place, weight, weight * value, value, value};
  if (!points_.empty() && points_.back().count < values_per_point_) {
    points_.back().absorb(point);
    return;
  }
  if (points_.size() == most_points_) halve();
  points_.push_back(point);
}

void Series::halve() {
  for (std::size_t i = 0; i < points_.size() / 2; ++i) {
    points_[i] = points_[2 * i];
    points_[i].absorb(points_[(2 * i) + 1]);
  }
  points_.resize(points_.size() / 2);
  values_per_point_ *= 2;
}

nlohmann::json Series::to_json() const {
  nlohmann::json lists;
  for (const Point& point : points_) {
    const auto count = static_cast<double>(point.count);
    lists["batch"].push_back(rounded(point.place_sum.batch / count));
    lists["token"].push_back(rounded(point.place_sum.token / count));
    lists["seconds"].push_back(rounded(point.place_sum.seconds / count));
    lists["mean"].push_back(rounded(point.weighted_sum / point.weight));
    lists["least"].push_back(rounded(point.least));
    lists["greatest"].push_back(rounded(point.greatest));
  }
  return lists;
}

}  // namespace tactus::detail
