#include <gtest/gtest.h>

#include <atomic>
#include <cmath>
#include <limits>

#include "base/parallel.hpp"
#include "certify/ridge/witness/search.hpp"
#include "model/question.hpp"
#include "proof/witness/witness_slope.hpp"
#include "support/enumeration.hpp"
#include "support/networks.hpp"
#include "support/slopes.hpp"

namespace kinkbound {
namespace {

constexpr double kNeverEnough = std::numeric_limits<double>::infinity();

// A search with its network, whose result the checker judges.
class Hunt {
 public:
  Hunt(Network network, const Question& question, std::uint64_t seed = 0)
      : network_(std::move(network)),
        question_(checked_question(network_, question)),
        form_(ridge_form(network_, question_)),
        search_(form_, question.norm, question.metric, seed) {}

  RidgeWitnessSearch& search() { return search_; }

  double explore(int rounds = 1) {
    for (int round = 0; round < rounds; ++round) {
      search_.explore(kNeverEnough, [] { return false; });
    }
    return proved();
  }

  // Throws unless the pair is distinct and exactly in the domain.
  [[nodiscard]] double proved() const {
    const double slope = proof::witness_slope(network_, question_,
                                              {whole(search_.pair().x), whole(search_.pair().y)});
    const double estimate = std::ldexp(search_.slope(), form_.exponent);
    EXPECT_LE(estimate, slope * (1 + 1e-11)) << support::case_text(network_, question_);
    EXPECT_GE(estimate, slope * (1 - 1e-4) - 1e-13) << support::case_text(network_, question_);
    return slope;
  }

 private:
  [[nodiscard]] Vector whole(const Vector& free) const {
    const bool box = question_.domain.kind() == Domain::Kind::box;
    Vector point = box ? question_.domain.lower() : Vector::Zero(network_.inputs());
    for (Index k = 0; k < free.size(); ++k) {
      point[form_.free_inputs[k]] = free[k];
    }
    return point;
  }

  Network network_;
  Question question_;
  RidgeForm form_;
  RidgeWitnessSearch search_;
};

TEST(RidgeWitnessSearch, FindsTheSteepestCellOfSmallNetworks) {
  const int cases = support::case_count(315);
  int missed = 0;
  for (int seed = 0; seed < cases; ++seed) {
    Random random(seed);
    const Network network = random_network(random, static_cast<support::Family>(seed % 7));
    Question question =
        support::random_question(random, network, static_cast<Domain::Kind>(seed % 3));
    question.norm = support::kNorms[seed / 3 % 3];
    const double slope = Hunt(network, question, seed).explore(2);
    missed += support::Enumeration(network, question).compare(question.norm, slope * (1 + 1e-9)) > 0
                  ? 1
                  : 0;
  }
  EXPECT_LE(missed, 1 + cases / 100);
}

TEST(RidgeWitnessSearch, BeatsSamplingWithSmoothUnitsAndOnTheSphere) {
  constexpr std::array kNames = {"tanh", "gelu", "silu", "elu:2", "softplus", "relu", "hardtanh"};
  for (int seed = 0; seed < support::case_count(56); ++seed) {
    Random random(seed);
    const Network network =
        support::grid_network(random, 2 + seed % 5, 6, 1 + seed / 4 % 2, kNames[seed % 7]);
    const auto kind = static_cast<Domain::Kind>(seed % 4);
    Question question = support::random_question(random, network, kind);
    if (kind == Domain::Kind::sphere) {
      question.domain = Domain::sphere();
      question.metric = seed % 3 == 0 ? Metric::geodesic : Metric::chord;
    } else {
      question.norm = support::kNorms[seed % 3];
    }
    EXPECT_GE(Hunt(network, question).explore(3),
              0.999 * support::sampled_slope(random, network, question, 200))
        << seed << support::case_text(network, question);
  }
}

TEST(RidgeWitnessSearch, FindsASlabTooThinForSampling) {
  for (const Domain& domain : {Domain(), Domain::ball(3), Domain::box(-1, 1), Domain::sphere()}) {
    // A tilt makes the slab's two walls different ridges.
    for (const double tilt : {0.0, 1e-11}) {
      Random random(1);
      Network network = support::grid_network(random, 5, 12, 1);
      network.hidden_weight.topRows(2) = Matrix{{0.6, 0.8, 0, 0, 0}, {0.6, 0.8, tilt, 0, 0}};
      network.hidden_bias.head(2) = Vector{{-0.01, -0.01 - 1e-9}};
      network.output_weight.leftCols(2) = Matrix{{1e5, -1e5}};
      EXPECT_GT(Hunt(network, support::make_question(domain)).explore(), 0.999e5)
          << domain.describe(5) << tilt;
    }
  }
}

TEST(RidgeWitnessSearch, ReachesTheRimOfASmallCap) {
  const Network cap =
      support::make_network(Matrix{{0.6, 0, 0.8}}, Vector{{-0.999}}, Matrix::Ones(1, 1));
  const double rim = std::sqrt(1 - 0.999 * 0.999);
  const Question geodesic = support::make_question(Domain::sphere(), Norm::l2, Metric::geodesic);
  EXPECT_NEAR(Hunt(cap, geodesic).explore(), rim, 1e-5 * rim);
}

TEST(RidgeWitnessSearch, FindsTheSliverThatTwoCapsShare) {
  // Each cap alone has slope 0.72, and where both meet the gradient (1, -1, 0...) is tangent.
  const Network caps = support::make_network(Matrix::Identity(2, 40), Vector::Constant(2, -0.7),
                                             Matrix{{1.0, -1.0}});
  const Question geodesic = support::make_question(Domain::sphere(), Norm::l2, Metric::geodesic);
  EXPECT_NEAR(Hunt(caps, geodesic).explore(), std::sqrt(2.0), 1e-6);
}

TEST(RidgeWitnessSearch, ConvergesOnTheTopSingularVectorOfAWideJacobian) {
  // A reflection keeps the singular values 1, 0.995, 0.99... of the cell where all units are on.
  constexpr Index kSize = 60;
  Random random(2);
  const Vector normal = support::grid_matrix(random, kSize, 1).normalized();
  const Matrix mirror = Matrix::Identity(kSize, kSize) - 2 * normal.lazyProduct(normal.transpose());
  const Vector sizes = Vector::LinSpaced(kSize, 1, 1 - 0.005 * (kSize - 1));
  Network network = support::make_network(mirror, Vector::Ones(kSize), mirror * sizes.asDiagonal());
  EXPECT_NEAR(Hunt(network, {}).explore(), 1, 1e-8);
  EXPECT_NEAR(Hunt(network, support::make_question(Domain::ball(0.5))).explore(), 1, 1e-8);
}

TEST(RidgeWitnessSearch, KeepsToDomainsOfExtremeSize) {
  Random random(3);
  const Network network = support::grid_network(random, 3, 8, 2);
  const Vector far = Vector::Constant(3, 1e6);
  for (const Domain& domain :
       {Domain::ball(1e-50), Domain::ball(1e50), Domain::ball(1e-3, far), Domain::ball(2e-10, far),
        Domain::box(-1e50, 1e50), Domain::box(1, std::nextafter(1.0, 2.0))}) {
    EXPECT_GT(Hunt(network, support::make_question(domain)).explore(2), 0) << domain.describe(3);
  }
}

TEST(RidgeWitnessSearch, TakesAnOfferOnlyIfItIsSteeper) {
  const Network network = support::make_network(Matrix{{1.0, 0.0}, {0.0, 1.0}},
                                                Vector{{-5.0, -5.0}}, Matrix{{3.0, 4.0}});
  Hunt hunt(network, {});
  EXPECT_TRUE(hunt.search().offer(Vector{{6.0, 6.0}}));
  EXPECT_NEAR(hunt.proved(), 5, 1e-12);
  EXPECT_FALSE(hunt.search().offer(Vector{{7.0, 8.0}}));
  EXPECT_FALSE(hunt.search().offer(Vector{{6.0, 0.0}}));
  EXPECT_FALSE(hunt.search().offer(Vector{{kNeverEnough, 0.0}}));
}

TEST(RidgeWitnessSearch, LeavesAValidPairWhereverItIsStopped) {
  Random random(4);
  const Network network = support::grid_network(random, 6, 30, 2);
  for (const int polls : {0, 1, 30, 60, 70}) {
    Hunt hunt(network, support::make_question(Domain::ball(1)));
    std::atomic<int> polled = 0;
    hunt.search().explore(kNeverEnough, [&] { return polled++ >= polls; });
    EXPECT_GT(hunt.proved(), 0);
  }
}

TEST(RidgeWitnessSearch, DependsOnTheSeedAndNotOnTheThreads) {
  Random random(5);
  const Network network = support::grid_network(random, 12, 80, 3);
  const auto found = [&](std::uint64_t seed, int threads) {
    const ThreadBudget budget(threads);
    Hunt hunt(network, {}, seed);
    hunt.explore();
    return hunt.search().pair().x;
  };
  EXPECT_EQ(found(1, 1), found(1, 2));
  EXPECT_NE(found(1, 1), found(2, 1));
}

}  // namespace
}  // namespace kinkbound
