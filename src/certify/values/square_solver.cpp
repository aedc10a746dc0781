// Given its adjoint, a variable's best vector points that way and is as long as its source. A tied
// pair has the Gram matrix A of its two sources, and with B for that of its adjoints, its vectors
// are Y^-1 times those, where Y A Y = B. The tilts follow the constraints that they price.
#include "certify/values/square_solver.hpp"

#include "base/narrow.hpp"

namespace kinkbound {
namespace {

constexpr Index kMostVariablesForLowRank = 400;
/// Keeps Gram matrices away from singular ones.
constexpr float kGramRoom = 1e-3F;
/// The noise that brings back the directions which a start has lost.
constexpr double kDither = 0.03;
constexpr int kIterationsPerLook = 4;
constexpr float kTinySquare = 1e-18F;
constexpr int kInputIterations = 6;
constexpr int kInputIterationsForMany = 60;
constexpr double kBallRoom = 1.01;
constexpr double kMarginPerCaution = 0.4;
constexpr Index kMostUnguardedInputs = 100;
constexpr double kLargestShear = 100;

/// Ranks are multiples of this.
constexpr Index kBlock = 16;
using Block = Eigen::Map<Eigen::Array<float, kBlock, 1>>;

struct Gram {
  double first;
  double mixed;
  double second;
};

Gram gram_of(FloatMatrix& rows, Index first, Index second) {
  Gram gram{};
  for (Index start = 0; start < rows.cols(); start += kBlock) {
    const Block one(&rows(first, start));
    const Block other(&rows(second, start));
    gram = {gram.first + one.square().sum(), gram.mixed + (one * other).sum(),
            gram.second + other.square().sum()};
  }
  return gram;
}

/// What a source's squared length is taken to be.
double with_floor(double square, const proof::SquareForm::Variable& variable) {
  return square + variable.error * variable.error + kTinySquare;
}

}  // namespace

SquareSolver::SquareSolver(const proof::ValueProblem& problem, const proof::SquareForm& form,
                           Index goal, const SquareState& start, Random& random)
    : problem_(problem), form_(form), is_base_(form.variables.size()) {
  const Index count = std::ssize(form.variables);
  const bool squared = problem.graph().norm() == Norm::l2;
  Matrix outputs =
      squared ? form.outputs.leftCols(count)
              : Matrix(proof::ValueGraph::sign_of(goal) * form.outputs.row(goal / 2).head(count));
  const double length = outputs.rightCols(squared ? count : count - 1).norm() + 1e-150;
  outputs_ = (outputs / length).cast<float>();
  scale_ = squared ? length * length : length;
  for (const proof::SquareForm::Stage& stage : form.stages) {
    sources_.emplace_back(stage.sources.leftCols(stage.first).cast<float>());
  }
  const Index rank = start.adjoints.size() > 0
                         ? start.adjoints.cols()
                         : (count <= kMostVariablesForLowRank ? 1 : 2) * kBlock;
  vectors_ = given_ = adjoints_ = pulls_ = FloatMatrix::Zero(count, rank);
  vectors_(0, 0) = 1;
  tilts_.setZero(count, 2);
  shears_ = weights_ = FloatVector::Zero(count);
  for (Index j = 1; j < count; ++j) {
    const auto& [name, base, size, kinked, error] = form.variables[j];
    is_base_[base] = is_base_[base] || kinked;
    if (start.adjoints.size() > 0) {
      const double factor = (j <= free_inputs() ? form.halves[name] : size) / scale_;
      adjoints_.row(j) = (factor * start.adjoints.row(name)).cast<float>();
      tilts_.row(j) = ((base > 0 ? 0 : factor) * start.tilts.row(name)).cast<float>();
    }
    const float norm = adjoints_.row(j).norm();
    const auto noise = static_cast<float>((norm > 0 ? kDither * norm : 1e-3) / std::sqrt(rank));
    std::uint64_t bits = random.bits();
    for (Index k = 0; k < rank; ++k, bits >>= 1) {
      adjoints_(j, k) += noise * (static_cast<float>(2 * (bits & 1)) - 1);
    }
  }
}

void SquareSolver::save(SquareState& state) const {
  const Index names = problem_.joint().inputs() + problem_.joint().units();
  state.adjoints.setZero(names, adjoints_.cols());
  state.tilts.setZero(names, 2);
  for (Index j = 1;
       j < adjoints_.rows() && std::isfinite(adjoints_.row(j).sum() + tilts_.row(j).sum()); ++j) {
    const proof::SquareForm::Variable& variable = form_.variables[j];
    const double factor =
        scale_ / (j <= free_inputs() ? form_.halves[variable.name] : variable.size);
    state.adjoints.row(variable.name) = factor * adjoints_.row(j).cast<double>();
    state.tilts.row(variable.name) = factor * tilts_.row(j).cast<double>();
  }
}

// On a ball, the weight is changed until the vectors fill it.
void SquareSolver::place_inputs() {
  constexpr int kWeightSteps = 12;
  const Index count = free_inputs();
  auto vectors = vectors_.middleRows(1, count);
  vectors = adjoints_.middleRows(1, count);
  Eigen::ArrayXf lengths = vectors.rowwise().squaredNorm().array() + kTinySquare;
  if (!problem_.region().is_round()) {
    vectors = lengths.rsqrt().matrix().asDiagonal() * vectors;
    return;
  }
  const double radius = problem_.region().domain().radius();
  Eigen::ArrayXf middle(count);
  Eigen::ArrayXf halves(count);
  for (Index k = 0; k < count; ++k) {
    middle[k] = static_cast<float>(form_.middle[form_.variables[k + 1].name] / radius);
    halves[k] = static_cast<float>(form_.halves[form_.variables[k + 1].name] / radius);
  }
  const Eigen::ArrayXf firsts = vectors.col(0);
  const Eigen::ArrayXf across = vectors.rightCols(vectors.cols() - 1).rowwise().squaredNorm();
  const float scale = std::sqrt((lengths / halves.square()).sum()) / 2;
  ball_weight_ = ball_weight_ > 0 ? std::max(ball_weight_, 0.01F * scale) : scale;
  for (int step = 0; step < kWeightSteps; ++step) {
    const auto along = vectors.col(0).array() = firsts - 2 * ball_weight_ * middle * halves;
    lengths =
        (along.square() + across + kTinySquare).sqrt().max(2 * ball_weight_ * halves.square());
    const float filled =
        ((middle + halves * along / lengths).square() + across * (halves / lengths).square()).sum();
    ball_weight_ *= std::sqrt(filled);
    if (std::abs(filled - 1) < 1e-3F) {
      break;
    }
  }
  vectors = lengths.inverse().matrix().asDiagonal() * vectors;
}

void SquareSolver::move_tilts(Index j, float step) {
  const float size = vectors_(j, 0);
  const float source = given_(j, 0);
  pulls_(j, 0) += tilts_(j, 0) - tilts_(j, 1);
  tilts_(j, 0) = std::max(tilts_(j, 0) - step * (size + source), 0.0F);
  tilts_(j, 1) = std::max(tilts_(j, 1) - step * (size - source), 0.0F);
}

void SquareSolver::solve_alone(Index j) {
  auto vector = vectors_.row(j);
  vector = adjoints_.row(j);
  const float plain = vector.squaredNorm();
  vector[0] += tilts_.row(j).sum();
  const float source =
      static_cast<float>(with_floor(given_.row(j).squaredNorm(), form_.variables[j]));
  const float adjoint = vector.squaredNorm() + kTinySquare;
  const float weight = std::sqrt((adjoint + kGramRoom * plain) / source);
  weights_[j] = weight;
  vector /= weight;
  pulls_.row(j) = weight * given_.row(j);
  if (form_.variables[j].kinked) {
    move_tilts(j, tilt_step_ * std::sqrt(std::max(adjoint, plain) / source));
  }
}

void SquareSolver::solve_pair(Index base, Index j) {
  const Gram sources = gram_of(given_, base, j);
  const double a11 = with_floor(sources.first * (1 + kGramRoom), form_.variables[base]);
  const double a22 = with_floor(sources.second * (1 + kGramRoom), form_.variables[j]);
  const double a12 = sources.mixed;
  const Gram adjoints = gram_of(adjoints_, base, j);
  const float tilt = tilts_(base, 0) + tilts_(base, 1);
  const double tilted = std::max(adjoints.first + tilt * (2.0 * adjoints_(base, 0) + tilt), 0.0);
  const double b22 = adjoints.second * (1 + kGramRoom) + kTinySquare;
  const double carried = b22 * a22 / a11;
  const double b11 = tilted + kGramRoom * (tilted + carried + kGramRoom * adjoints.first);
  const double b12 = adjoints.mixed + tilt * adjoints_(j, 0);
  const double det_a = a11 * a22 - a12 * a12;
  const double ratio = std::sqrt(std::max(b11 * b22 - b12 * b12, kGramRoom * b11 * b22) / det_a);
  const double value = std::sqrt(a11 * b11 + 2 * a12 * b12 + a22 * b22 + 2 * ratio * det_a);
  const double most_shear =
      std::min(form_.variables[base].size / form_.variables[j].size, kLargestShear);
  double y22 = (b22 + ratio * a11) / value;
  double shear = (b12 - ratio * a12) / (b22 + ratio * a11);
  // The determinant of Y is `ratio`.
  double y_base = ratio / y22;
  if (shear > most_shear || shear < -kLargestShear) {
    shear = std::clamp(shear, -kLargestShear, most_shear);
    y22 = std::sqrt(b22 / (a22 + shear * (2 * a12 + shear * a11)));
    y_base = std::sqrt((b11 - shear * (2 * b12 - shear * b22)) / a11);
  }
  const auto q = shears_[j] = static_cast<float>(shear);
  const Eigen::Array2f weights(static_cast<float>(y_base), static_cast<float>(y22));
  weights_[base] = weights[0];
  weights_[j] = weights[1];
  const Eigen::Array2f inverses = weights.inverse();
  for (Index start = 0; start < given_.cols(); start += kBlock) {
    const auto of = [&](FloatMatrix& rows, Index row) { return Block(&rows(row, start)); };
    of(vectors_, base) = (of(adjoints_, base) - q * of(adjoints_, j)) * inverses[0];
    of(vectors_, j) = of(adjoints_, j) * inverses[1] - q * of(vectors_, base);
    of(pulls_, j) = weights[1] * (of(given_, j) + q * of(given_, base));
    of(pulls_, base) = weights[0] * of(given_, base) + q * of(pulls_, j);
  }
  vectors_(base, 0) += tilt * inverses[0];
  vectors_(j, 0) -= q * tilt * inverses[0];
  move_tilts(base, tilt_step_ * static_cast<float>(std::sqrt((b11 + carried) / a11)));
}

void SquareSolver::solve_stage(const proof::SquareForm::Stage& stage) {
  for (Index j = stage.first; j < stage.first + stage.count(); ++j) {
    if (const proof::SquareForm::Variable& variable = form_.variables[j];
        variable.kinked && variable.base > 0) {
      solve_pair(variable.base, j);
    } else if (!is_base_[j]) {
      solve_alone(j);
    }
  }
}

double SquareSolver::iteration_once() {
  place_inputs();
  for (size_t index = 1; index < form_.stages.size(); ++index) {
    const proof::SquareForm::Stage& stage = form_.stages[index];
    narrow_multiply(given_.middleRows(stage.first, stage.count()), sources_[index],
                    vectors_.topRows(stage.first));
    solve_stage(stage);
  }
  double value = (tilts_.col(0).dot(vectors_.col(0) + given_.col(0))) +
                 (tilts_.col(1).dot(vectors_.col(0) - given_.col(0)));
  if (problem_.graph().norm() == Norm::l2) {
    FloatMatrix outputs(outputs_.rows(), vectors_.cols());
    narrow_multiply(outputs, outputs_, vectors_);
    value += outputs.squaredNorm();
    outputs *= 2;
    narrow_multiply(adjoints_, transposed(outputs_), outputs);
  } else {
    const Index rest = vectors_.rows() - 1;
    value += static_cast<double>(outputs_(0, 0)) +
             outputs_.row(0).tail(rest).dot(vectors_.col(0).tail(rest));
    adjoints_.setZero();
    adjoints_.col(0) = outputs_.row(0).transpose();
  }
  for (size_t index = form_.stages.size() - 1; index > 0; --index) {
    const proof::SquareForm::Stage& stage = form_.stages[index];
    solve_stage(stage);
    narrow_multiply(adjoints_.topRows(stage.first), transposed(sources_[index]),
                    pulls_.middleRows(stage.first, stage.count()), true);
  }
  return value * scale_;
}

double SquareSolver::iterate(int count, double tilt_step, const std::function<bool()>& stop) {
  tilt_step_ = static_cast<float>(tilt_step);
  double value = iteration_once();
  while (--count > 0 && (count % kIterationsPerLook != 0 || !stop())) {
    value = iteration_once();
  }
  return value;
}

Vector SquareSolver::point() const {
  Vector point = form_.middle;
  for (Index j = 1; j <= free_inputs(); ++j) {
    const Index k = form_.variables[j].name;
    point[k] += form_.halves[k] * vectors_(j, 0);
  }
  return point;
}

Vector SquareSolver::input_costs() const {
  Vector costs = Vector::Zero(form_.middle.size());
  for (Index j = 1; j <= free_inputs(); ++j) {
    costs[form_.variables[j].name] = adjoints_.row(j).norm();
  }
  return costs;
}

void SquareSolver::propose(double caution, proof::Claim& claim) {
  caution_ = caution;
  claim.reset(proof::Claim::Kind::tilts);
  sheared_ = vectors_.cast<double>();
  squares_.setZero(sheared_.rows());
  for (Index j = 1; j < sheared_.rows(); ++j) {
    const auto& [name, base, size, kinked, error] = form_.variables[j];
    const auto unit = static_cast<std::int32_t>(name - problem_.joint().inputs());
    sheared_.row(j) += shears_[j] * sheared_.row(base);
    squares_[j] = j <= free_inputs()
                      ? sheared_.row(j).squaredNorm()
                      : (given_.row(j) + shears_[j] * given_.row(base)).squaredNorm();
    if (const double weight = tilts_.row(j).sum(); weight > 0) {
      const double slope = std::clamp((tilts_(j, 1) - tilts_(j, 0)) / weight, -1.0, 1.0);
      claim.tilts.push_back({unit, slope, weight * scale_ / size});
    } else if (shears_[j] != 0) {
      claim.tilts.push_back(
          {unit, std::min(shears_[j] * size / form_.variables[base].size, 1.0), 0});
    }
  }
}

void SquareSolver::begin(const Matrix& rows) {
  rows_ = rows.leftCols(sheared_.rows()).transpose();
  row_vectors_ = product(transposed(rows_), sheared_);
  row_spread_ = product(transposed(rows_), Matrix(squares_.asDiagonal() * rows_));
  sum_.resize(sheared_.cols());
}

// The pivot that costs the least at the vectors is |m| / |source|.
double SquareSolver::pivot(Index variable, std::span<const double> products, double own) {
  const Eigen::Map<const Vector> m(products.data(), std::ssize(products));
  double unseen = 0;
  if (variable >= form_.stages.back().first) {
    const auto column = rows_.row(variable).transpose();
    row_vectors_.noalias() -= column.lazyProduct(sheared_.row(variable));
    row_spread_.noalias() -= squares_[variable] * column.lazyProduct(column.transpose());
    sum_.noalias() = row_vectors_.transpose().lazyProduct(m);
    unseen = std::max(m.dot(row_spread_.lazyProduct(m)), 0.0);
  } else {
    narrow_multiply({sum_.data(), 1, sum_.size(), sum_.size()},
                    View<const double>(m.data(), 1, m.size(), m.size()),
                    sheared_.topRows(m.size()));
    unseen = m.cwiseAbs2().dot(squares_.head(m.size()));
  }
  // The squares of outputs, and many inputs, feed on each pivot that is too small. So these keep a
  // margin over the iterations' own y.
  const bool guarded = variable <= free_inputs()
                           ? free_inputs() > kMostUnguardedInputs && !problem_.region().is_round()
                           : variable >= form_.stages.back().first && rows_.cols() > 2;
  const double y = (1 + kMarginPerCaution * caution_) * weights_[variable] * scale_ / 2;
  const double least = std::max(guarded ? y - own : 0, 1e-14 * scale_);
  const double room =
      variable <= free_inputs() ? 1 : with_floor(squares_[variable], form_.variables[variable]);
  return std::max(std::sqrt((sum_.squaredNorm() + caution_ * unseen) / room), least);
}

// What is left is not quite what the iterations expected, so the inputs climb on it.
double SquareSolver::reach_inputs(View<const double> quadratic) {
  const Index count = quadratic.rows;
  const Eigen::Map<const Matrix, 0, Eigen::OuterStride<>> lower(quadratic.data, count, count,
                                                                quadratic.stride);
  Matrix whole = lower.selfadjointView<Eigen::Lower>();
  whole(0, 0) = 0;
  const FloatMatrix doubled = (whole * (2 / scale_)).cast<float>();
  const bool round = problem_.region().is_round();
  const FloatMatrix adjoints = adjoints_.topRows(count);
  for (int step = 0;
       step < (round || free_inputs() > 2 * kBlock ? kInputIterationsForMany : kInputIterations);
       ++step) {
    narrow_multiply(adjoints_.topRows(count), doubled, vectors_.topRows(count));
    place_inputs();
  }
  weights_.head(count) = adjoints_.topRows(count).rowwise().norm();
  adjoints_.topRows(count) = adjoints;
  sheared_.topRows(count) = vectors_.topRows(count).cast<double>();
  squares_.segment(1, count - 1) = sheared_.middleRows(1, count - 1).rowwise().squaredNorm();
  const double radius = problem_.region().domain().radius();
  return round ? kBallRoom * ball_weight_ * scale_ / (radius * radius) : 0;
}

}  // namespace kinkbound
