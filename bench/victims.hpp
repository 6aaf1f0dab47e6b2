#pragma once

#include <algorithm>
#include <array>
#include <numeric>
#include <random>
#include <span>
#include <vector>

/// Jobs that really compute, each on data of its own.
namespace bench {

inline std::vector<float> random_floats(std::size_t count) {
  std::mt19937 random{1};
  std::vector<float> values(count);
  std::ranges::generate(values, [&] { return std::uniform_real_distribution<float>{}(random); });
  return values;
}

/// A Kalman filter's prediction for 72 states: P = F P F' + Q.
class MatrixFilter {
 public:
  void operator()() {
    multiply(transition_, covariance_, scratch_);
    multiply(transition_, scratch_, covariance_);
    for (float& value : covariance_) value = value / (kSize * kSize) + 0.01F;
  }

 private:
  static constexpr std::size_t kSize = 72;

  /// a times the transpose of b.
  static void multiply(const std::vector<float>& a, const std::vector<float>& b,
                       std::vector<float>& product) {
    for (std::size_t i = 0; i < product.size(); ++i) {
      const float* row = &a[i / kSize * kSize];
      product[i] = std::inner_product(row, row + kSize, &b[i % kSize * kSize], 0.0F);
    }
  }

  std::vector<float> transition_ = random_floats(kSize * kSize);
  std::vector<float> covariance_ = transition_;
  std::vector<float> scratch_ = transition_;
};

/// The nearest of 60,000 points to each of 600, in a k-d tree.
class CloudSearch {
 public:
  CloudSearch() {
    const std::vector<float> values = random_floats(3 * (points_.size() + queries_.size()));
    for (std::size_t i = 0; i < values.size(); ++i)
      (i / 3 < points_.size() ? points_[i / 3] : queries_[i / 3 - points_.size()])[i % 3] = values[i];
    build(points_, 0);
  }

  void operator()() {
    for (const Point& query : queries_) total_ = total_ + nearest(points_, 0, query, 3);
  }

 private:
  using Point = std::array<float, 3>;

  static void build(std::span<Point> points, std::size_t axis) {
    if (points.size() < 2) return;
    std::ranges::nth_element(points, points.begin() + std::ssize(points) / 2, {},
                             [&](const Point& point) { return point[axis]; });
    build(points.first(points.size() / 2), (axis + 1) % 3);
    build(points.subspan(points.size() / 2 + 1), (axis + 1) % 3);
  }

  static float nearest(std::span<const Point> points, std::size_t axis, const Point& query, float best) {
    if (points.empty()) return best;
    const Point& middle = points[points.size() / 2];
    float distance = 0;
    for (std::size_t i = 0; i < 3; ++i) distance += (middle[i] - query[i]) * (middle[i] - query[i]);
    const float gap = query[axis] - middle[axis];
    auto near = points.first(points.size() / 2);
    auto far = points.subspan(points.size() / 2 + 1);
    if (gap > 0) std::swap(near, far);
    best = nearest(near, (axis + 1) % 3, query, std::min(best, distance));
    return gap * gap < best ? nearest(far, (axis + 1) % 3, query, best) : best;
  }

  std::vector<Point> points_{60'000};
  std::vector<Point> queries_{600};
  volatile float total_ = 0;
};

/// A 3 by 3 blur of a VGA image.
class Convolution {
 public:
  void operator()() {
    for (std::size_t i = kWidth + 1; i + kWidth + 1 < image_.size(); ++i) {
      const auto row = [&](std::size_t at) { return image_[at - 1] + 2 * image_[at] + image_[at + 1]; };
      blurred_[i] = (row(i - kWidth) + 2 * row(i) + row(i + kWidth)) / 16;
    }
  }

 private:
  static constexpr std::size_t kWidth = 640;

  std::vector<float> image_ = random_floats(kWidth * 480);
  std::vector<float> blurred_ = image_;
};

}  // namespace bench
