#pragma once

#include <cstddef>
#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <vector>

namespace tactus::detail {

/// Where a value lies on each axis that the page offers.
struct Place {
  double batch = 0;
  double token = 0;
  double seconds = 0;
};

/// A curve of any length in a bounded number of points. Each point stands for equally many values,
/// and keeps their least and greatest so that no spike is lost.
class Series {
 public:
  /// `most_points` must be even.
  explicit Series(std::size_t most_points) : most_points_(most_points) {}

  void add(const Place& place, double value, double weight = 1);
  /// Equally long lists: batch, token, seconds, mean, least and greatest.
  nlohmann::json to_json() const;

 private:
  struct Point {
    std::int64_t count;
    Place place_sum;
    double weight;
    double weighted_sum;
    double least;
    double greatest;

    void absorb(const Point& other);
  };

  void halve();

  std::size_t most_points_;
  std::int64_t values_per_point_ = 1;
  std::vector<Point> points_;
};

}  // namespace tactus::detail
