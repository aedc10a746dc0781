#include "proof/tree/input_region.hpp"

#include <algorithm>
#include <cmath>

#include "proof/arithmetic/rounding.hpp"

namespace kinkbound::proof {

bool is_chart_size(double value) {
  return value >= 0x1p-100 && value <= 0x1p100 && value == std::ldexp(1.0, std::ilogb(value));
}

Interval bounds_of_input(const Domain& domain, Index input) {
  if (domain.kind() == Domain::Kind::box) {
    return {domain.lower()[input], domain.upper()[input]};
  }
  return domain.kind() == Domain::Kind::all
             ? kWholeLine
             : Interval{below(domain.center()[input] - domain.radius()),
                        above(domain.center()[input] + domain.radius())};
}

InputRegion::InputRegion(const Domain& domain, Index inputs)
    : domain_(domain), box_(inputs + 1, kWholeLine) {
  if (domain.kind() != Domain::Kind::all) {
    pivot_ = inputs;
    box_[pivot_] = {1, 1};
    for (Index k = 0; k < pivot_; ++k) {
      box_[k] = bounds_of_input(domain, k);
    }
  }
}

bool InputRegion::allows_box_split(const Split& split) const {
  if (split.kind == Split::Kind::coordinate) {
    return boxed() && split.index >= 0 && split.index < std::ssize(box_) &&
           strictly_inside(split.value, box_[split.index]) &&
           (split.value == 0 || std::abs(split.value) > 0x1p-900);
  }
  return split.kind == Split::Kind::chart && !boxed() && input_count() <= kMostChartInputs &&
         (charts_passed_ == 0 ? is_chart_size(split.value) : split.value == chart_size_);
}

void InputRegion::enter_box(const Split& split, int side) {
  const bool on_coordinate = split.kind == Split::Kind::coordinate;
  box_steps_.push_back({split, box_[on_coordinate ? split.index : 0], charts_passed_});
  if (on_coordinate) {
    box_[split.index] = box_[split.index].side_of(split.value, side);
    return;
  }
  chart_size_ = split.value;
  charts_passed_ += side;
  if (side == 0 || charts_passed_ == 2 * input_count()) {
    enter_chart(charts_passed_);
  }
}

void InputRegion::leave_box() {
  const Step& step = box_steps_.back();
  if (step.split.kind == Split::Kind::coordinate) {
    box_[step.split.index] = step.side_of_box;
  } else {
    charts_passed_ = step.charts_passed;
    pivot_ = -1;
    std::ranges::fill(box_, kWholeLine);
  }
  box_steps_.pop_back();
}

// Charts 2k and 2k + 1 hold the points outside the cube whose largest coordinate is k, negative and
// positive. The last chart is the cube itself.
void InputRegion::enter_chart(Index chart) {
  std::ranges::fill(box_, Interval{-chart_size_, chart_size_});
  box_.back() = {0, 1};
  pivot_ = chart / 2;
  const double face = chart % 2 == 0 ? -chart_size_ : chart_size_;
  box_[pivot_] = pivot_ == input_count() ? Interval{1, 1} : Interval{face, face};
}

bool InputRegion::has_face(Index number) const {
  return number >= 0 && number < face_count() &&
         (number == face_count() - 2 || (boxed() && number / 2 != pivot_));
}

void InputRegion::face(Index number, double* g) const {
  std::fill_n(g, box_.size(), 0.0);
  const Index k = number / 2;
  const double sign = number % 2 == 0 ? 1 : -1;
  g[k] = sign;
  if (boxed() && k != pivot_) {
    // The pivot's value is a power of two, so this quotient is exact.
    g[pivot_] = -sign * (sign > 0 ? box_[k].low : box_[k].high) / box_[pivot_].low;
  }
}

}  // namespace kinkbound::proof
