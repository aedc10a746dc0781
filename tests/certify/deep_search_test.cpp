// The tree of a deep network: its threads, its limits, and that it repeats itself.
#include <gtest/gtest.h>

#include "support/brackets.hpp"
#include "support/graphs.hpp"

namespace kinkbound::support {
namespace {

Graph seeded_chain(const std::vector<Index>& widths, const std::string& activation = "relu") {
  Random random(510);
  return make_chain(random_layers(random, widths), activation);
}

CertifyResult certified_and_verified(const Graph& graph, CertifyOptions options) {
  options.certificate = true;
  CertifyResult result = certify(graph, options);
  EXPECT_EQ(verify(graph, result.certificate, options.run).bracket.upper(), result.bracket.upper());
  return result;
}

TEST(DeepSearch, ThreadsCloseOnTheSameConstant) {
  for (const auto& [activation, domain] :
       {std::pair{"relu", Domain()}, {"relu", Domain::box(-1, 1)}, {"tanh", Domain::ball(1)}}) {
    const Graph graph = seeded_chain({3, 10, 8, 8, 2}, activation);
    CertifyOptions options = options_for(make_question(domain), 1e-3);
    options.time_limit = 300;
    const CertifyResult alone = certify(graph, options);
    options.run.threads = 4;
    const CertifyResult shared = certified_and_verified(graph, options);
    EXPECT_GT(shared.nodes, 20);
    EXPECT_TRUE(is_closed(shared, 1e-3));
    EXPECT_TRUE(overlap(alone, shared));
  }
}

TEST(DeepSearch, OneThreadRepeatsItselfWhateverTheTimeLimit) {
  Random random(511);
  for (const Graph& graph : {seeded_chain({4, 10, 10, 2}), Graph(grid_network(random, 5, 24, 2))}) {
    CertifyOptions options = options_for({}, 1e-4);
    options.certificate = true;
    options.time_limit = 100;
    const CertifyResult first = certify(graph, options);
    options.time_limit = 1e6;
    options.run.stop = [] { return false; };
    ASSERT_TRUE(is_closed(first, 1e-4));
    EXPECT_GT(first.nodes, 20);
    EXPECT_TRUE(certify(graph, options).certificate == first.certificate);
  }
}

TEST(DeepSearch, EveryLimitLeavesACertificate) {
  const Graph graph = seeded_chain({12, 32, 32, 32, 2});
  CertifyOptions options = options_for({});
  for (const double seconds : {1e-9, 0.1}) {
    options.time_limit = seconds;
    EXPECT_EQ(certified_and_verified(graph, options).status, Status::time_limit);
  }
  options.time_limit = 300;
  options.memory_limit = 20'000;
  EXPECT_EQ(certified_and_verified(graph, options).status, Status::memory_limit);
  options.run.stop = [] { return true; };
  options.certificate = true;
  const CertifyResult stopped = certify(graph, options);
  EXPECT_EQ(stopped.status, Status::interrupted);
  EXPECT_EQ(verify(graph, stopped.certificate).bracket.upper(), stopped.bracket.upper());
}

TEST(DeepSearch, OneEllipsoidBoundsTheManyTreesOfTwoLayers) {
  if (case_count(10) < 10) {
    GTEST_SKIP() << "too large for a sanitizer";
  }
  Random random(512);
  const Network network = grid_network(random, 200, 220, 200);
  CertifyOptions options = options_for(make_question({}, Norm::linf));
  options.quick = true;
  const CertifyResult result = certify(network, options);
  EXPECT_LT(result.bracket.upper(), 1.5 * result.bracket.lower());
  EXPECT_EQ(result.kinks, 220);
}

TEST(DeepSearch, AtMostIsDecidedOnBothSidesOfTheConstant) {
  const Graph graph = seeded_chain({3, 8, 8, 2});
  CertifyOptions options = options_for({});
  const Bracket truth = certify(graph, options).bracket;
  options.at_most = truth.upper() * 1.001;
  EXPECT_EQ(certify(graph, options).verdict, Verdict::proved);
  options.at_most = truth.lower() * 0.999;
  EXPECT_EQ(certify(graph, options).verdict, Verdict::refuted);
}

}  // namespace
}  // namespace kinkbound::support
