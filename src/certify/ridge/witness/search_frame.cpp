#include "certify/ridge/witness/search_frame.hpp"

#include <algorithm>
#include <cmath>

#include "base/parallel.hpp"
#include "certify/vectors.hpp"

namespace kinkbound::witness {
namespace {

constexpr Index kWhitenBlock = 512;
// Heights are cut off here, far outside any smoothing, so that their squares fit a float.
constexpr double kFarHeight = 1e6;

double gram_work(Index side, Index depth) {
  return static_cast<double>(side * side) * static_cast<double>(depth + side);
}

float cut_off(double height) {
  return static_cast<float>(std::clamp(height, -kFarHeight, kFarHeight));
}

Vector solve_lower(const Matrix& factor, Vector vector) {
  for (Index i = 0; i < vector.size(); ++i) {
    vector[i] = (vector[i] - factor.row(i).head(i).dot(vector.head(i))) / factor(i, i);
  }
  return vector;
}

Vector solve_upper(const Matrix& factor, Vector vector) {
  for (Index i = vector.size() - 1; i >= 0; --i) {
    vector[i] /= factor(i, i);
    vector.head(i) -= vector[i] * factor.row(i).head(i).transpose();
  }
  return vector;
}

Vector coordinate_units(const SearchProblem& problem) {
  const FeasibleSet& region = problem.region;
  if (region.kind() == Domain::Kind::box) {
    return region.reach();
  }
  const auto inputs = static_cast<double>(problem.form.input_count());
  return region.reach() * (region.bounded() ? 1 / std::sqrt(inputs) : problem.scale);
}

template <typename Task>
void for_each_ridge(const RidgeForm& form, const Task& task) {
  const auto work = static_cast<double>(form.rows.size() + form.outputs.size());
  parallel_ranges(form.size(), work, [&](Index begin, Index end) {
    for (Index j = begin; j < end; ++j) {
      task(j);
    }
  });
}

}  // namespace

SearchFrame::SearchFrame(const SearchProblem& problem, double work)
    : outputs(problem.form.size(), problem.form.output_count()),
      skip(problem.form.skip.cast<float>()),
      middle_slopes(problem.form.size()),
      half_jumps(FloatVector::Zero(problem.form.size())),
      problem_(problem),
      units_(coordinate_units(problem)) {
  const RidgeForm& form = problem.form;
  for_each_ridge(form, [&](Index j) {
    // Tiny weights would make denormal products, which are slow.
    const double size = problem.output_lengths[j] > 1e-15 ? problem.row_lengths[j] : 0;
    outputs.row(j) = (form.outputs.row(j) * size).cast<float>();
  });
  free_ = factor_rows(work);
  const bool whitens =
      !problem.region.bounded() && gram_work(form.input_count() + 1, form.size()) <= work;
  if (form.sparse_rows && !free_ && !whitens && !problem.walkable()) {
    describe_kinks(place_sparse_planes());
    return;
  }
  place_normals();
  if (free_) {
    describe_free_ridges();
    return;
  }
  Vector height_scales = place_planes();
  if (whitens) {
    whiten(height_scales);
  }
  describe_kinks(height_scales);
}

bool SearchFrame::factor_rows(double work) {
  const RidgeForm& form = problem_.form;
  if (problem_.region.bounded() || form.size() > form.input_count() ||
      gram_work(form.size(), form.input_count()) > work) {
    return false;
  }
  Matrix gram = Matrix::Zero(form.size(), form.size());
  add_gram(gram, form.rows);
  if (!cholesky(gram) || (gram.diagonal().array() < 1e-6 * problem_.row_lengths.array()).any()) {
    return false;
  }
  factor_ = std::move(gram);
  return true;
}

void SearchFrame::describe_free_ridges() {
  for (Index j = 0; j < problem_.form.size(); ++j) {
    const std::span<const Kink> kinks = problem_.kinks_of(j);
    const double first = first_threshold(j);
    const double last = kinks.empty() ? first : kinks.back().threshold;
    const double margin =
        std::max({problem_.scale * problem_.row_lengths[j], last - first, 1e-3 * std::abs(first)});
    double slope = problem_.first_slopes[j];
    Span slopes{slope, slope};
    Span places{first - margin, first - margin};
    for (std::size_t k = 0; k < kinks.size(); ++k) {
      slope += kinks[k].jump;
      const double place =
          k + 1 < kinks.size() ? (kinks[k].threshold + kinks[k + 1].threshold) / 2 : last + margin;
      places = {slope < slopes.low ? place : places.low, slope > slopes.high ? place : places.high};
      slopes = {std::min(slopes.low, slope), std::max(slopes.high, slope)};
    }
    middle_slopes[j] = static_cast<float>((slopes.low + slopes.high) / 2);
    half_jumps[j] = static_cast<float>((slopes.high - slopes.low) / 2);
    extremes_.push_back(places);
  }
}

double SearchFrame::first_threshold(Index ridge) const {
  return problem_.kinks_of(ridge).empty() ? 0 : problem_.kinks_of(ridge)[0].threshold;
}

void SearchFrame::place_normals() {
  const RidgeForm& form = problem_.form;
  normals_.resize(form.size(), form.input_count() + 1);
  for_each_ridge(form, [&](Index j) {
    normals_.row(j).head(form.input_count()) =
        (form.rows.row(j) * (1 / problem_.row_lengths[j])).cast<float>();
  });
}

// Returns the height that a unit of <row, x> makes, at h = 1.
Vector SearchFrame::place_planes() {
  const RidgeForm& form = problem_.form;
  const FeasibleSet& region = problem_.region;
  const Index inputs = form.input_count();
  const bool even = (units_.array() == units_[0]).all();
  planes_.resize(even ? 0 : form.size(), inputs + 1);
  const Vector at_center = times_rows(form, region.center());
  Vector height_scales(form.size());
  for_each_ridge(form, [&](Index j) {
    if (even) {
      height_scales[j] = 1 / (problem_.row_lengths[j] * units_[0]);
    } else {
      const Vector row = units_.cwiseProduct(form.rows.row(j).transpose());
      height_scales[j] = 1 / length(row);
      planes_.row(j).head(inputs) = steepest(row).cast<float>();
    }
    (even ? normals_ : planes_)(j, inputs) =
        cut_off((at_center[j] - first_threshold(j)) * height_scales[j]);
  });
  return height_scales;
}

Vector SearchFrame::place_sparse_planes() {
  const RidgeForm& form = problem_.form;
  const Vector at_center = times_rows(form, problem_.region.center());
  Vector height_scales(form.size());
  sparse_normals.reset(form.input_count());
  sparse_planes.reset(form.input_count() + 1);
  for (Index j = 0; j < form.size(); ++j) {
    const SparseRow row = form.sparse_rows->row(j);
    double size = 0;
    for (const auto& [column, value] : row) {
      size = std::hypot(size, units_[column] * value);
    }
    height_scales[j] = 1 / size;
    for (const auto& [column, value] : row) {
      sparse_normals.add(column, static_cast<float>(value / problem_.row_lengths[j]));
      sparse_planes.add(column, static_cast<float>(units_[column] * value / size));
    }
    sparse_planes.add(form.input_count(), cut_off((at_center[j] - first_threshold(j)) / size));
    sparse_normals.end_row();
    sparse_planes.end_row();
  }
  return height_scales;
}

// The best cell may lie far out in a direction in which the rows nearly cancel.
void SearchFrame::whiten(Vector& height_scales) {
  const RidgeForm& form = problem_.form;
  const Index inputs = form.input_count();
  Matrix block;
  const auto load = [&](Index begin) {
    block.resize(std::min(kWhitenBlock, form.size() - begin), inputs + 1);
    for (Index i = 0; i < block.rows(); ++i) {
      const Index j = begin + i;
      block.row(i).head(inputs) = form.rows.row(j) * (height_scales[j] * units_[0]);
      block(i, inputs) = -first_threshold(j) * height_scales[j];
    }
  };
  Matrix gram = Matrix::Zero(inputs + 1, inputs + 1);
  for (Index j = 0; j < form.size(); ++j) {
    height_scales[j] /= std::hypot(1.0, first_threshold(j) * height_scales[j]);
    if (!problem_.kinks_of(j).empty()) {
      const double spread = problem_.kinks_of(j).back().threshold - first_threshold(j);
      gram(inputs, inputs) += std::pow(std::min(spread * height_scales[j] / 2, 10.0), 2);
    }
  }
  for (Index begin = 0; begin < form.size(); begin += kWhitenBlock) {
    load(begin);
    add_gram(gram, transposed(block));
  }
  gram.diagonal().array() += 1e-11 * gram.diagonal().maxCoeff();
  if (!cholesky(gram)) {
    height_scales = place_planes();
    return;
  }
  factor_ = std::move(gram);
  planes_.resize(form.size(), inputs + 1);
  for (Index begin = 0; begin < form.size(); begin += kWhitenBlock) {
    load(begin);
    solve_right(block, transposed(factor_));
    for (Index i = 0; i < block.rows(); ++i) {
      const double size = block.row(i).norm();
      planes_.row(begin + i) = (block.row(i) * (1 / size)).cast<float>();
      height_scales[begin + i] /= size * factor_(inputs, inputs);
    }
  }
}

void SearchFrame::describe_kinks(const Vector& height_scales) {
  for (Index j = 0; j < problem_.form.size(); ++j) {
    double middle = problem_.first_slopes[j];
    for (const Kink& kink : problem_.kinks_of(j)) {
      middle += kink.jump / 2;
      const auto half_jump = static_cast<float>(kink.jump / 2);
      if (&kink == problem_.kinks_of(j).data()) {
        half_jumps[j] = half_jump;
      } else {
        const double offset = (kink.threshold - first_threshold(j)) * height_scales[j];
        later_kinks.push_back({j, cut_off(offset), half_jump});
      }
    }
    middle_slopes[j] = static_cast<float>(middle);
  }
}

Vector SearchFrame::realise(const FloatVector& sides) const {
  const Matrix& rows = problem_.form.rows;
  Vector z(rows.rows());
  for (Index j = 0; j < z.size(); ++j) {
    z[j] = sides[j] > 0 ? extremes_[j].high : extremes_[j].low;
  }
  Vector point = combine(rows, solve_upper(factor_, solve_lower(factor_, z)));
  // The second solve matters for thin slabs, and for rows that are nearly dependent.
  point += combine(rows, solve_upper(factor_, solve_lower(factor_, z - times(rows, point))));
  return point;
}

Vector SearchFrame::point_at(const Vector& position) const {
  const Index inputs = units_.size();
  const Vector plain = factor_.size() > 0 ? solve_upper(factor_, position) : position;
  return problem_.region.nearest(problem_.region.center() +
                                 units_.cwiseProduct(plain.head(inputs)) / plain[inputs]);
}

Vector SearchFrame::position_of(const Vector& point) const {
  const Index inputs = units_.size();
  Vector position = Vector::Ones(inputs + 1);
  for (Index i = 0; i < inputs; ++i) {
    position[i] = units_[i] > 0 ? (point[i] - problem_.region.center()[i]) / units_[i] : 0;
  }
  if (problem_.region.bounded()) {
    return position;
  }
  // The factor's upper triangle is zero.
  return std::sqrt(static_cast<double>(inputs + 1)) *
         steepest(factor_.size() > 0 ? combine(factor_, position) : position);
}

}  // namespace kinkbound::witness
