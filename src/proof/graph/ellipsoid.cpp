// Rounding is charged to each row's `error`, relative to the row's length, so that no bound here
// depends on how the units are scaled. `compress` moves the errors into F itself.
#include "proof/graph/ellipsoid.hpp"

#include "base/large_matrix.hpp"
#include "model/exact.hpp"
#include "proof/arithmetic/definite.hpp"
#include "proof/arithmetic/rounding.hpp"
#include "proof/arithmetic/spectral_norm.hpp"
#include "proof/tree/region_checker.hpp"

namespace kinkbound::proof {
namespace {

/// More than underflow can add to one entry.
constexpr double kLostEntry = 1e-290;
/// The share by which the ellipsoid grows to take in the errors.
constexpr double kRoomForErrors = 0x1p-28;
/// Errors grow from node to node. Beyond this share of the rows, they are taken in.
constexpr double kLargeError = 1e-10;
/// Its square must be finite.
constexpr double kLargestTestedNorm = 1e150;
constexpr Index kLargestCheapCompression = 2048;

bool is_usable_scale(double value) { return value >= 1e-100 && value <= 1e100; }

/// out += weight * rows. A triangular factor starts each block of columns with zeros.
void add_dense_product(View<double> out, const Matrix& weight, const Matrix& rows) {
  constexpr Index kBlock = 192;
  for (Index first = 0; first < rows.cols(); first += kBlock) {
    const Index last = smaller(first + kBlock, rows.cols());
    Index top = 0;
    while (top < rows.rows() && (rows.row(top).segment(first, last - first).array() == 0).all()) {
      ++top;
    }
    multiply(out.col_range(first, last), View<const double>(weight).col_range(top, rows.rows()),
             View<const double>(rows).row_range(top, rows.rows()).col_range(first, last), 1, 1);
  }
}

/// gram += rows * rows'. A convolution leaves columns that are nearly all zeros, which are cheaper
/// one by one.
void add_gram_of_columns(Matrix& gram, const Matrix& rows) {
  constexpr Index kLeastRowsToSift = 512;
  constexpr Index kRowsPerSparseEntry = 10;
  Index dense = rows.cols();
  if (rows.rows() >= kLeastRowsToSift) {
    // Such columns come last, and a dense one ends the run.
    Eigen::Array<Index, 1, -1> counts = Eigen::Array<Index, 1, -1>::Zero(rows.cols());
    for (const auto& row : rows.rowwise()) {
      counts += (row.array() != 0).cast<Index>();
    }
    while (dense > 0 && counts[dense - 1] * kRowsPerSparseEntry <= rows.rows()) {
      --dense;
    }
  }
  add_gram(gram, View<const double>(rows).col_range(0, dense));
  // Row by row, each column holds the entries above, so that one row of `gram` is written at a
  // time.
  std::vector<std::vector<std::pair<Index, double>>> columns(rows.cols() - dense);
  for (Index i = 0; i < rows.rows() && !columns.empty(); ++i) {
    for (Index k = next_nonzero(rows, i, dense); k < rows.cols();
         k = next_nonzero(rows, i, k + 1)) {
      const double entry = columns[k - dense].emplace_back(i, rows(i, k)).second;
      for (const auto& [j, other] : columns[k - dense]) {
        gram(i, j) += entry * other;
      }
    }
  }
}

}  // namespace

double root_of_sum(std::span<const double> weights) {
  return weights.empty() ? 1 : above(std::sqrt(sum_above(weights.data(), std::ssize(weights))));
}

std::optional<GroupWeights> group_weights(const GraphProblem& problem, const SidePart& inputs,
                                          const SidePart& outputs, const Claim& claim) {
  const std::span<const double> weights = claim.scales;
  const Index of_inputs = problem.slices.input_norm() == Norm::linf ? inputs.groups() : 0;
  const Index of_outputs = problem.slices.output_norm() == Norm::l1 ? outputs.groups() : 0;
  if (std::ssize(weights) != of_inputs + of_outputs ||
      !std::ranges::all_of(weights, is_usable_scale)) {
    return std::nullopt;
  }
  return GroupWeights{weights.first(of_inputs), weights.last(of_outputs)};
}

// Each group of inputs is a column of F. In the inf-norm |x_k| <= 1, so s_k = x_k sqrt(weight_k)
// has a squared length of at most the sum of the weights. The 1-norm's ball lies in the 2-norm's.
void EllipsoidBound::start(const SidePart& inputs, std::span<const double> weights) {
  pending_.clear();
  radii_.clear();
  exponent_ = owner_ = node_ = 0;
  shared_ = inputs.tied > 1 ? 1 : 0;
  live_ = {0};
  Tangents& made = tangents_[0];
  made.rows.setZero(problem_.inputs(), shared_);
  made.error.setZero(problem_.inputs());
  for (Index place = 0; place < std::ssize(inputs.entries); ++place) {
    const auto [entry, factor] = inputs.entries[place];
    const double value =
        weights.empty() ? factor : factor / std::sqrt(weights[inputs.group_of(place)]);
    if (place < inputs.tied * shared_) {
      made.rows(entry, 0) = value;
      made.error[entry] = chain_error(0) * std::abs(value);
    } else {
      pending_.emplace_back(entry, weights.empty() ? value : above(above(value)));
    }
  }
  growth_ = root_of_sum(weights);
  measure(0);
}

bool read_listed_units(const GraphProblem& problem, Index index, const Ranges& ranges,
                       std::span<const UnitRadius>& stated, Vector& middles,
                       std::vector<ListedUnit>& listed) {
  const GraphNode& node = problem.nodes[index];
  middles.setOnes(node.size());
  for (Index j = 0; j < node.size() && node.has_units(); ++j) {
    const Index unit = problem.first_unit[index] + j;
    const Interval& proved = ranges.units[unit].slopes;
    middles[j] = proved.low;
    if (stated.empty() || stated[0].unit != unit) {
      if (proved.low != proved.high) {
        return false;
      }
      continue;
    }
    const Interval slopes =
        stated[0].slopes ? *stated[0].slopes : inner_slopes(node.activation(j), kWholeLine);
    if (stated[0].slopes && !(slopes.low <= proved.low && proved.high <= slopes.high)) {
      return false;
    }
    middles[j] = slopes.low / 2 + slopes.high / 2;
    listed.push_back(
        {j, above(larger(slopes.high - middles[j], middles[j] - slopes.low)), stated[0].radius});
    stated = stated.subspan(1);
  }
  return middles.allFinite();
}

void EllipsoidBound::add_term(const GraphTerm& term, Matrix& rows) const {
  const Index source = term.source;
  const LinearOperator& step = term.step;
  const Matrix& given = tangents_[source].rows;
  const bool dense = step.kind() == LinearOperator::Kind::dense;
  if (dense) {
    add_dense_product(rows, step.weight(), given);
  } else if (given.cols() == rows.cols()) {
    step.apply<double>(rows, given, true);
  } else {
    Matrix mapped(rows.rows(), given.cols());
    step.apply<double>(mapped, given, false);
    rows.leftCols(given.cols()) += mapped;
  }
  if (source != owner_ || pending_.empty()) {
    return;
  }
  std::vector<Index> columns(dense ? 0 : step.cols(), -1);
  for (Index c = 0; c < std::ssize(pending_) && !dense; ++c) {
    columns[pending_[c].first] = c;
  }
  for_each_row(rows, [&](Index j) {
    double* row = &rows(j, shared_);
    if (dense) {
      const double* weights = &step.weight()(j, 0);
      for (const auto& [entry, value] : pending_) {
        *row++ += weights[entry] * value;
      }
      return;
    }
    step.for_each_in_row(j, [&](Index entry, double weight) {
      if (const Index c = columns[entry]; c >= 0) {
        row[c] += weight * pending_[c].second;
      }
    });
  });
}

// Computes the rows of the node's pre-activations, and lets go of the nodes that it reads last.
bool EllipsoidBound::map_sources() {
  const GraphNode& node = problem_.nodes[node_];
  Index width = shared_;
  for (const GraphTerm& term : node.terms) {
    width = larger(width, term.source == owner_ ? columns() : tangents_[term.source].rows.cols());
  }
  if (width * node.size() > kMostEllipsoidEntries) {
    return false;
  }
  Tangents& made = tangents_[node_];
  set_zero(made.rows, node.size(), width);
  made.error.setZero(node.size());
  const double share = safety_factor_ * chain_error(longest_sum(node));
  for (const GraphTerm& term : node.terms) {
    add_term(term, made.rows);
    const Tangents& given = tangents_[term.source];
    term.step.add_absolute(made.error, given.error + share * given.length);
  }
  if (node_ == 1 && first_errors_.size() > 0) {
    made.error += first_errors_ / growth_;
  }
  made.error = made.error.array() * (1 + share) + kLostEntry;
  std::erase_if(live_, [&](Index index) {
    const bool done = problem_.last_reader[index] <= node_;
    if (done) {
      tangents_[index] = {};
    }
    return done;
  });
  live_.push_back(node_);
  for (Index j = 0, next = 0; j < node.size(); ++j) {
    const bool stable = next == std::ssize(unstable_) || unstable_[next].entry != j;
    next += stable ? 0 : 1;
    if (stable && middles_[j] == 0) {
      made.rows.row(j).setZero();
      made.error[j] = 0;
    }
  }
  Vector sizes(node.size());
  for_each_row(made.rows, [&](Index j) { sizes[j] = made.rows.row(j).cwiseAbs().sum(); });
  if (!std::isfinite(sizes.sum() + made.error.sum())) {
    return false;
  }
  rescale(larger(largest_entry(sizes), largest_entry(made.error)));
  measure(node_);
  return true;
}

// Keeps squares far from overflow and underflow, however deep the graph.
void EllipsoidBound::rescale(double largest) {
  constexpr int kLargestDrift = 40;
  for (const Index index : live_) {
    largest = larger(largest, index == node_ ? 0 : largest_entry(tangents_[index].length));
  }
  if (largest == 0 || std::abs(std::ilogb(largest)) <= kLargestDrift) {
    return;
  }
  const int shift = std::clamp(std::ilogb(largest), -1000, 1000);
  const double factor = std::ldexp(1.0, -shift);
  exponent_ += shift;
  for (const Index index : live_) {
    Tangents& tangents = tangents_[index];
    const auto in_use = index == node_ ? tangents.error.array() : tangents.length.array();
    tangents.error = (in_use == 0).select(0, tangents.error.array() * factor + kLostEntry);
    tangents.rows *= factor;
  }
  for (auto& [entry, value] : pending_) {
    value *= factor;
  }
  for (const Index index : live_) {
    measure(index);
  }
}

void EllipsoidBound::measure(Index node) {
  Tangents& tangents = tangents_[node];
  Vector squares(tangents.rows.rows());
  for_each_row(tangents.rows, [&](Index j) { squares[j] = tangents.rows.row(j).squaredNorm(); });
  Eigen::Array<bool, -1, 1> in_use = tangents.error.array() != 0;
  if (node == owner_) {
    for (const auto& [entry, value] : pending_) {
      squares[entry] += value * value;
      in_use[entry] = true;
    }
  }
  tangents.length =
      in_use.select((squares.array() + kUnderflow).sqrt() * (1 + chain_error(columns())), 0);
}

void EllipsoidBound::write_out_pending() {
  for (const Index index : live_) {
    Matrix& rows = tangents_[index].rows;
    if (rows.cols() < columns()) {
      rows.conservativeResizeLike(Matrix::Zero(rows.rows(), columns()));
    }
    for (Index c = 0; index == owner_ && c < std::ssize(pending_); ++c) {
      rows(pending_[c].first, shared_ + c) = pending_[c].second;
    }
  }
  shared_ = columns();
  pending_.clear();
}

Index EllipsoidBound::live_rows() const {
  Index count = 0;
  for (const Index index : live_) {
    count += (tangents_[index].length.array() != 0).count();
  }
  return count;
}

// Replaces F by a square Cholesky factor of F F' plus a diagonal, and leaves no errors.
//
// For n rows, a symmetric matrix with entries of at most a_i a_j is at most n diag(a^2). That
// covers the rounding of F F' and of the factorisation, where a is a multiple of the rows' lengths.
// The errors lie in the ellipsoid of n diag(error^2), and the sum of the ellipsoids of A and B lies
// in that of (1 + t) (A + B / t).
bool EllipsoidBound::compress() {
  const Index size = live_rows();
  // If the owner's rows are all there is, its pending columns add only to the diagonal.
  const bool diagonal = live_.size() == 1 && live_[0] == owner_;
  if (size * larger(size, columns()) > kMostEllipsoidEntries) {
    return false;
  }
  const auto count = static_cast<double>(size);
  const double share = count * safety_factor_ * chain_error(columns() + size + 16);
  Vector own = Vector::Zero(diagonal ? tangents_[owner_].length.size() : 0);
  if (diagonal) {
    for (const auto& [entry, value] : pending_) {
      own[entry] = value * value;
    }
    pending_.clear();
  }
  write_out_pending();
  std::vector<std::pair<Tangents*, Index>> sources;
  for (const Index index : live_) {
    for (Index j = 0; j < tangents_[index].length.size(); ++j) {
      if (tangents_[index].length[j] != 0) {
        sources.emplace_back(&tangents_[index], j);
      }
    }
  }
  Matrix stacked;
  Matrix gram;
  set_zero(gram, size, size);
  fill_rows(stacked, size, shared_, [&](Index place) {
    const auto [tangents, j] = sources[place];
    const double length = tangents->length[j];
    const double added = count * tangents->error[j] * tangents->error[j] / kRoomForErrors;
    stacked.row(place) = tangents->rows.row(j);
    gram(place, place) =
        (diagonal ? own[j] : 0) + added + share * (length * length + added) + kUnderflow;
  });
  add_gram_of_columns(gram, stacked);
  if (!(share < 0.01) || problem_.stop() || !cholesky(gram)) {
    return false;
  }
  for (const Index index : live_) {
    set_zero(tangents_[index].rows, tangents_[index].length.size(), size);
  }
  for_each_row(gram, [&](Index place) {
    const auto [tangents, j] = sources[place];
    tangents->rows.row(j).head(place + 1) = gram.row(place).head(place + 1);
    tangents->error[j] = kLostEntry;
  });
  shared_ = size;
  growth_ = above(growth_ * (1 + kRoomForErrors / 2));
  for (const Index index : live_) {
    measure(index);
  }
  return true;
}

// The true u / r is within some d of U s, so the sum of the (e / (h r))^2 is at most (|U s| + d)^2,
// and the new s has a squared length of at most 1 + 2 d + d^2.
bool EllipsoidBound::test_unstable_units(const RadiusChooser& choose) {
  const Tangents& made = tangents_[node_];
  const Index count = std::ssize(unstable_);
  Matrix rows;
  fill_rows(rows, count, shared_,
            [&](Index i) { rows.row(i) = made.rows.row(unstable_[i].entry); });
  Vector radii(count);
  for (Index i = 0; i < count; ++i) {
    radii[i] = std::ldexp(unstable_[i].radius, static_cast<int>(-exponent_));
  }
  if (choose) {
    choose(rows, radii);
  }
  Vector distances(count);
  for (Index i = 0; i < count; ++i) {
    if (!(radii[i] >= 1e-150 && radii[i] <= 1e150)) {
      return false;
    }
    const Index j = unstable_[i].entry;
    unstable_[i].radius = radii[i];
    radii_.push_back(std::ldexp(radii[i], static_cast<int>(exponent_)));
    distances[i] = (made.error[j] + chain_error(2) * made.length[j]) / radii[i];
  }
  growth_ = above(growth_ * above(1 + 2 * norm_above(distances.data(), count)));

  Vector squares(count);
  for_each_row(rows, [&](Index i) { squares[i] = (rows.row(i) *= 1 / radii[i]).squaredNorm(); });
  Matrix factor;
  set_zero(factor, shared_, shared_);
  factor.diagonal().setOnes();
  add_gram(factor, transposed(rows), -1);
  const double error = chain_error(count + 2) * (squares.sum() + 1);
  if (problem_.stop() || !proves_definite(factor, error, safety_factor_) || problem_.stop()) {
    return false;
  }
  // A solved row X has X L' = F + E with |E| <= share |X| |L'|, and the rows of L are at most 1
  // long.
  const double share = safety_factor_ * chain_error(shared_ + 4) * std::sqrt(shared_ + 1.0);
  for (const Index index : live_) {
    Tangents& tangents = tangents_[index];
    solve_right(tangents.rows, transposed(factor));
    tangents.error = (tangents.length.array() == 0).select(0, tangents.error.array() + kLostEntry);
    measure(index);
    tangents.error = (tangents.error + share * tangents.length) * (1 + chain_error(0));
  }
  return true;
}

bool EllipsoidBound::pass_units(const RadiusChooser& choose) {
  if (!unstable_.empty()) {
    const bool too_wide = columns() > live_rows();
    if (too_wide ? !compress() : live_rows() * columns() > kMostEllipsoidEntries) {
      return false;
    }
    write_out_pending();
    if (problem_.stop() || !test_unstable_units(choose)) {
      return false;
    }
    owner_ = node_;
    for (const auto& [entry, half_width, radius] : unstable_) {
      pending_.emplace_back(entry, above(half_width * radius));
    }
  }
  Tangents& made = tangents_[node_];
  for_each_row(made.rows, [&](Index j) { made.rows.row(j) *= middles_[j]; });
  const Vector errors =
      (made.error + chain_error(0) * made.length).cwiseProduct(middles_.cwiseAbs());
  made.error =
      (made.length.array() == 0).select(0, errors.array() * (1 + chain_error(0)) + kLostEntry);
  measure(node_);
  return made.length.allFinite();
}

// In the 1-norm, |t| <= sqrt(the sum of the weights) * the length of t / sqrt(weights), where the
// tied outputs count as their signed sum.
double EllipsoidBound::finish(const SidePart& outputs, std::span<const double> weights,
                              double stated) {
  Tangents& made = tangents_[node_];
  const double growth = above(growth_ * root_of_sum(weights));
  const auto true_bound = [&](double bound) {
    const double grown = above(growth * above(bound));
    return std::isfinite(grown) ? round_up(scaled(grown, exponent_)) : kUnproved;
  };
  if (problem_.slices.output_norm() == Norm::linf) {
    const Vector sizes = made.length + made.error;
    return true_bound(largest_entry(sizes.segment(outputs.entries[0].index, outputs.groups())));
  }
  made.error += chain_error(outputs.tied + 2) * made.length;
  // The sum is gathered in the last tied row, so that the groups are the last rows.
  const Index first = outputs.tied - 1;
  made.rows.row(first) *= outputs.entries[first].factor;
  for (Index k = 0; k < first; ++k) {
    made.rows.row(first) += outputs.entries[k].factor * made.rows.row(k);
    made.error[first] = above(made.error[first] + made.error[k]);
  }
  for (Index k = 0; k < std::ssize(weights); ++k) {
    made.rows.row(first + k) /= std::sqrt(weights[k]);
    made.error[first + k] /= std::sqrt(weights[k]);
  }
  const double error = above(norm_above(&made.error[first], outputs.groups()) * (1 + 0x1p-48));
  SpectralNorm norm(View<const double>(made.rows).row_range(first, made.rows.rows()),
                    safety_factor_);
  if (stated == 0) {
    return true_bound((norm.tight_bound() + error) * (1 + 0x1p-44));
  }
  if (!std::isfinite(stated)) {
    return kUnproved;
  }
  const double allowed = below(round_down(scaled(stated, -exponent_)) / growth);
  return norm.at_most(smaller(below(allowed - error), kLargestTestedNorm)) ? stated : kUnproved;
}

double EllipsoidBound::slice_bound(Index output) const {
  const Tangents& made = tangents_[node_];
  const double grown = above(growth_ * above(made.length[output] + made.error[output]));
  return std::isfinite(grown) ? round_up(scaled(grown, exponent_)) : kUnproved;
}

// Taking the errors in changes the bound, for better or worse, and the finder's errors are larger.
// So a claim that fails here is tried again with the errors taken in where the finder took them in.
double EllipsoidBound::prove(const Ranges& ranges, SliceRange slices, const Claim& claim,
                             const RadiusChooser& choose) {
  const double bound = pass(ranges, slices, claim, choose, nullptr);
  if (bound < kUnproved || safety_factor_ >= kSafetyFactorWhenFinding) {
    return bound;
  }
  EllipsoidBound finder(problem_, kSafetyFactorWhenFinding,
                        kSafetyFactorWhenFinding / safety_factor_ * first_errors_);
  const double found = finder.pass(ranges, slices, claim, choose, nullptr);
  if (found < kUnproved) {
    // For `slice_bound`.
    tangents_ = std::move(finder.tangents_);
    std::tie(node_, exponent_, growth_) = std::tie(finder.node_, finder.exponent_, finder.growth_);
    return found;
  }
  return finder.blurred_ == blurred_ ? found
                                     : pass(ranges, slices, claim, choose, &finder.blurred_);
}

double EllipsoidBound::pass(const Ranges& ranges, SliceRange slices, const Claim& claim,
                            const RadiusChooser& choose, const std::vector<Index>* planned) {
  blurred_.clear();
  const SidePart inputs = problem_.slices.inputs(slices);
  const SidePart outputs = problem_.slices.outputs(slices);
  const std::optional<GroupWeights> weights = group_weights(problem_, inputs, outputs, claim);
  if (!weights) {
    return kUnproved;
  }
  start(inputs, weights->inputs);
  std::span<const UnitRadius> stated = claim.radii;
  for (node_ = 1; node_ < problem_.size(); ++node_) {
    const GraphNode& node = problem_.nodes[node_];
    unstable_.clear();
    // Compressing is cheapest on the narrower side of a step.
    const Index rows = live_rows();
    const bool narrower = columns() > rows && 4 * rows <= 5 * node.size();
    const Tangents& last = tangents_[node_ - 1];
    const bool blurred = planned != nullptr
                             ? std::ranges::binary_search(*planned, node_)
                             : rows <= kLargestCheapCompression && last.length.size() > 0 &&
                                   last.error.sum() > kLargeError * last.length.sum();
    if (blurred) {
      blurred_.push_back(node_);
    }
    if (((narrower || blurred) && !compress()) ||
        !read_listed_units(problem_, node_, ranges, stated, middles_, unstable_) ||
        !map_sources() || (node.has_units() && !pass_units(choose)) || problem_.stop()) {
      return kUnproved;
    }
  }
  --node_;
  return stated.empty() && std::isfinite(growth_) ? finish(outputs, weights->outputs, claim.bound)
                                                  : kUnproved;
}

}  // namespace kinkbound::proof
