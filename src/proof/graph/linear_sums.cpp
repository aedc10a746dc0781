#include "proof/graph/linear_sums.hpp"

#include "base/simd.hpp"

namespace kinkbound::proof {
namespace {

KINKBOUND_VECTORISED void pass_rows(LinearSums& sums, CoefficientRows block,
                                    const UnitBounds* units, NodeTerms terms) {
  double* row = block.rows;
  for (const Index j : block.entries) {
    const Line lower = units != nullptr ? units[j].lower : Line{1, 0};
    const Line upper = units != nullptr ? units[j].upper : Line{1, 0};
    sums.pass_row(row, terms.bias[j], terms.absolute_sums[j], [=](Index /*column*/, bool rises) {
      return Line{rises ? upper.slope : lower.slope, rises ? upper.offset : lower.offset};
    });
    row += sums.width();
  }
}

KINKBOUND_VECTORISED void add_box_maxima(CoefficientRows block, const Interval* box, Index width,
                                         double* __restrict maxima, double* __restrict sizes) {
  const double* row = block.rows;
  for (const Index k : block.entries) {
    const double low = box[k].low;
    const double high = box[k].high;
    for (Index c = 0; c < padded(width); ++c) {
      const double term = row[c] * (row[c] > 0 ? high : low);
      maxima[c] += term;
      sizes[c] += std::abs(term);
    }
    row += width;
  }
}

/// Adds the values at the ball's centre, their sizes, and the slopes' dual norms: squared, in the
/// 2-norm. Around a row, a slope does not count if it points out of the box.
KINKBOUND_VECTORISED void add_ball_sums(CoefficientRows block, const InputSet& region, Index width,
                                        double* __restrict values, double* __restrict sizes,
                                        double* __restrict duals) {
  const BallShape* shape = region.shape;
  const bool squares = shape == nullptr || shape->norm == Norm::l2;
  const double at_a_wall = shape != nullptr ? 0 : 1;
  const double* row = block.rows;
  for (const Index k : block.entries) {
    const double center = region.center[k];
    const double scale = shape != nullptr ? shape->scale[k] : 1;
    const double fall = region.box[k].low < center ? scale : at_a_wall;
    const double rise = region.box[k].high > center ? scale : at_a_wall;
    const auto add = [&](auto join) __attribute__((always_inline)) {
      for (Index c = 0; c < padded(width); ++c) {
        const double slope = row[c];
        values[c] += slope * center;
        sizes[c] += std::abs(slope * center);
        duals[c] = join(duals[c], slope * (slope > 0 ? rise : -fall));
      }
    };
    // A slope that is NaN may be lost from the largest, but not from the values.
    if (squares) {
      add([](double sum, double scaled) { return sum + scaled * scaled; });
    } else {
      add([](double largest, double scaled) { return scaled > largest ? scaled : largest; });
    }
    row += width;
  }
}

}  // namespace

void LinearSums::start(Index width) {
  width_ = width;
  sums_.zeros(3 * width);
}

void LinearSums::pass(CoefficientRows rows, const UnitBounds* units, NodeTerms terms) {
  pass_rows(*this, rows, units, terms);
}

void LinearSums::end_at(CoefficientRows rows, const Interval* values) {
  add_box_maxima(rows, values, width_, offsets(), sizes());
}

// Apart from its seeds, no sum has more than half of the longest chain.
void LinearSums::finish(Index seeds, double largest_sum) {
  const Index chain = problem_.longest_chain;
  const double share = chain_error(larger(chain, chain / 2 + seeds));
  const double underflow = problem_.underflow * (1 + largest_sum);
  for (double& size : std::span(sizes(), width_)) {
    size = safety_factor_ * (share * size + underflow);
  }
}

// With no box, only a bound with no slopes has a maximum.
void LinearSums::find_maxima(CoefficientRows inputs, const InputSet& region,
                             std::vector<double>& maxima) {
  maxima.resize(width_);
  double* on_box = scratch_.zeros(5 * width_);
  double* box_sizes = on_box + width_;
  double* at_center = box_sizes + width_;
  double* center_sizes = at_center + width_;
  double* duals = center_sizes + width_;
  if (region.boxed) {
    constexpr std::int32_t kOnly = 0;
    add_box_maxima(inputs, region.box.data(), width_, on_box, box_sizes);
    add_box_maxima({biases(), {&kOnly, 1}}, &region.box.back(), width_, on_box, box_sizes);
  }
  if (region.radius > 0) {
    add_ball_sums(inputs, region, width_, at_center, center_sizes, duals);
  }
  const Eigen::Map<const Matrix> slopes(inputs.rows, std::ssize(inputs.entries), width_);
  const double share = safety_factor_ * chain_error(problem_.inputs() + 8);
  const bool squares = region.shape == nullptr || region.shape->norm == Norm::l2;
  for (Index c = 0; c < width_; ++c) {
    double largest = on_box[c] + share * box_sizes[c];
    if (!region.boxed) {
      largest = (slopes.col(c).array() == 0).all() ? bias(c) : kUnproved;
    } else if (region.radius > 0) {
      const double dual = duals[c] + kUnderflow;
      const double spread = region.radius * (squares ? std::sqrt(dual) : dual);
      largest = std::fmin(largest, at_center[c] + spread + bias(c) +
                                       share * (center_sizes[c] + spread + std::abs(bias(c))));
    }
    maxima[c] = above(above(largest + offset(c)) + error(c));
  }
}

}  // namespace kinkbound::proof
