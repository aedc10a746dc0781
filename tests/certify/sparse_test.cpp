// The sparse products against the dense ones, on the same forms.
#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "base/narrow.hpp"
#include "certify/ridge/root_bound.hpp"
#include "certify/ridge/witness/search.hpp"
#include "model/question.hpp"
#include "proof/witness/witness_slope.hpp"
#include "support/brackets.hpp"

namespace kinkbound {
namespace {

/// Three filters of three taps over one row of inputs, some taps being 0.
Network tapped_network(Random& random, Index inputs, const std::string& activation) {
  constexpr Index kTaps = 3;
  const Index places = inputs - kTaps + 1;
  Network network = support::grid_network(random, inputs, 3 * places, 3, activation);
  network.hidden_weight.setZero();
  for (Index unit = 0; unit < network.width(); ++unit) {
    network.hidden_weight.block(unit, unit % places, 1, kTaps) =
        support::integer_matrix(random, 1, kTaps) / 3;
  }
  if (random.below(2) == 0) {
    network.skip = support::grid_matrix(random, 3, inputs);
  }
  return network;
}

RidgeForm without_sparse_rows(RidgeForm form) {
  form.sparse_rows.reset();
  return form;
}

/// The first task of a form, on a region where a few ridges are no longer free.
struct SplitRegion {
  SplitRegion(const RidgeForm& form, const Question& question)
      : task(proof::tasks_for(form, question)[0]), region(form), bound(region, 1) {
    for (std::int32_t j = 0; j < form.size(); j += 7) {
      if (const proof::Split split{0, j, 0}; region.allows(split)) {
        region.enter(split, j % 2);
      }
    }
    bound.use(task.factors);
  }

  double least_bound(proof::Claim claim, double high) {
    double low = 0;
    for (int step = 0; step < 30; ++step) {
      claim.bound = (low + high) / 2;
      (bound.by_relaxation(claim, {}) ? high : low) = claim.bound;
    }
    return high;
  }

  proof::Task task;
  proof::Region region;
  proof::NormBound bound;
  Relaxation relaxation;
};

void expect_equal_bounds(SplitRegion& sparse, SplitRegion& dense, Random& random) {
  const LowRank start = widened({}, dense.task.factors, kLanes * (1 + random.below(3)), random);
  sparse.relaxation.start(sparse.task.factors, sparse.region, start);
  dense.relaxation.start(dense.task.factors, dense.region, start);
  double value = 0;
  for (int step = 0; step < 10; ++step) {
    value = dense.relaxation.step();
    EXPECT_NEAR(sparse.relaxation.step() / value, 1, 1e-4);
  }
  EXPECT_NEAR(sparse.bound.by_triangle_inequality() / dense.bound.by_triangle_inequality(), 1,
              1e-12);
  proof::Claim claim;
  sparse.relaxation.propose(claim);
  const double least = dense.least_bound(claim, 10 * value);
  EXPECT_GT(least, value * (1 - 1e-5));
  EXPECT_LT(least, 5 * value);
  EXPECT_NEAR(sparse.least_bound(claim, 10 * value) / least, 1, 1e-7);
}

TEST(Sparse, RelaxationsAndProofsAgreeWithDenseOnes) {
  for (int seed = 0; seed < support::case_count(12); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Network network =
        tapped_network(random, 110, std::array{"relu", "hardtanh", "tanh"}[seed % 3]);
    const Domain domain = support::random_domain(
        random, seed % 4 < 2 ? Domain::Kind::all : Domain::Kind::box, network.inputs());
    const Question question =
        checked_question(network, support::make_question(domain, support::kNorms[seed % 2]));
    const RidgeForm form = ridge_form(network, question);
    const RidgeForm dense_form = without_sparse_rows(form);
    SplitRegion sparse(form, question);
    SplitRegion dense(dense_form, question);
    ASSERT_NE(sparse.task.factors.sparse_a, nullptr);
    ASSERT_EQ(dense.task.factors.sparse_a, nullptr);
    expect_equal_bounds(sparse, dense, random);
  }
}

double slope_found(const Network& network, const Question& question, const RidgeForm& form) {
  RidgeWitnessSearch search(form, question.norm, question.metric, 0);
  search.explore(std::numeric_limits<double>::infinity(), [] { return false; });
  const double proved = proof::witness_slope(network, question, search.pair());
  EXPECT_NEAR(std::ldexp(search.slope(), form.exponent) / proved, 1, 1e-4);
  return proved;
}

TEST(Sparse, WitnessesAreAsSteepAsDenseOnes) {
  constexpr Index kInputs = 260;
  const Vector widths = Vector::LinSpaced(kInputs, 0.5, 3);
  const std::array domains = {Domain::box(-widths, widths), Domain::ball(20), Domain()};
  for (int seed = 0; seed < support::case_count(6); ++seed) {
    Random random(seed);
    const Network network = tapped_network(random, kInputs, seed % 2 == 0 ? "relu" : "hardtanh");
    const Question question = checked_question(
        network, support::make_question(domains[seed % 3], support::kNorms[seed / 2]));
    const RidgeForm form = ridge_form(network, question);
    ASSERT_TRUE(form.sparse_rows);
    EXPECT_GT(slope_found(network, question, form),
              0.93 * slope_found(network, question, without_sparse_rows(form)))
        << seed;
  }
}

// Each pair of inputs adds relu(x + y) + relu(x - y), whose steepest gradient is (2, 0).
TEST(Sparse, IndependentPairsHaveTheirClosedForm) {
  constexpr Index kPairs = 144;
  Matrix hidden = Matrix::Zero(2 * kPairs, 2 * kPairs);
  for (Index k = 0; k < 2 * kPairs; k += 2) {
    hidden.block(k, k, 2, 2) << 1, 1, 1, -1;
  }
  const Network network =
      support::make_network(hidden, Vector::Zero(2 * kPairs), Matrix::Ones(1, 2 * kPairs));
  for (const auto& [norm, constant] : {std::pair(Norm::l2, 24.0), std::pair(Norm::linf, 288.0)}) {
    const Domain box = Domain::box(-Vector::Ones(2 * kPairs), Vector::Ones(2 * kPairs));
    CertifyOptions options = support::options_for(support::make_question(box, norm), 1e-2);
    options.quick = true;
    const CertifyResult result = certify(network, options);
    EXPECT_TRUE(support::contains(result, constant));
    EXPECT_GT(result.bracket.lower(), 0.95 * constant);
    EXPECT_LT(result.bracket.upper(), 1.25 * constant);
    EXPECT_NEAR(result.norm_product / constant, norm == Norm::l2 ? 1 : 2, 1e-3);
  }
}

}  // namespace
}  // namespace kinkbound
