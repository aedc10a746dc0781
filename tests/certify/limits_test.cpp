// However the search ends, its bracket is valid.
#include <gtest/gtest.h>

#include <thread>

#include "kinkbound/error.hpp"
#include "support/brackets.hpp"
#include "support/enumeration.hpp"
#include "support/slopes.hpp"

namespace kinkbound::support {
namespace {

/// Far too many cells for any search to close.
class EndlessSearch : public testing::Test {
 protected:
  EndlessSearch() { options_.time_limit = 60; }

  CertifyResult expect_ends_with(Status status) {
    options_.certificate = true;
    CertifyResult result = certify(network_, options_);
    EXPECT_EQ(result.status, status) << bracket_text(result);
    EXPECT_LE(result.bracket.lower(), result.bracket.upper());
    EXPECT_GE(result.bracket.upper(), sampled_slope(random_, network_, {}, 50));
    const auto& [x, y] = result.bracket.witness();
    EXPECT_LE(result.bracket.lower(), slope_between(network_, {}, x, y) * (1 + 1e-6));
    EXPECT_EQ(verify(network_, result.certificate).bracket.upper(), result.bracket.upper());
    return result;
  }

  Random random_{500};
  Network network_ = grid_network(random_, 16, 160, 2);
  CertifyOptions options_ = options_for({});
};

TEST_F(EndlessSearch, QuickDoesNotBranchAndRepeatsItself) {
  options_.quick = true;
  const CertifyResult first = expect_ends_with(Status::quick);
  EXPECT_LE(first.nodes, 1);
  options_.time_limit = 1e-9;
  EXPECT_EQ(expect_ends_with(Status::quick).certificate, first.certificate);
}

TEST_F(EndlessSearch, EndsAtTheTimeLimit) {
  for (const auto& [threads, seconds] : {std::pair{1, 1e-9}, {1, 0.1}, {2, 0.1}}) {
    options_.run.threads = threads;
    options_.time_limit = seconds;
    expect_ends_with(Status::time_limit);
  }
}

TEST_F(EndlessSearch, EndsAtTheMemoryLimit) {
  options_.memory_limit = 100'000;
  for (const int threads : {1, 2}) {
    options_.run.threads = threads;
    expect_ends_with(Status::memory_limit);
  }
}

TEST_F(EndlessSearch, EndsWhenAskedAtOnce) {
  options_.run.stop = [] { return true; };
  expect_ends_with(Status::interrupted);
}

TEST_F(EndlessSearch, CallsBackOnlyOnTheCallingThread) {
  const std::thread::id caller = std::this_thread::get_id();
  int lines = 0;
  options_.run.threads = 2;
  options_.run.progress = [&](const std::string& line) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    lines += line.empty() ? 0 : 1;
  };
  options_.run.stop = [&] {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    return lines > 0;
  };
  expect_ends_with(Status::interrupted);
}

TEST_F(EndlessSearch, PassesOnAnExceptionFromACallback) {
  options_.run.threads = 2;
  options_.run.progress = [](const std::string& /*line*/) { throw std::domain_error("closed"); };
  EXPECT_THROW(certify(network_, options_), std::domain_error);
}

TEST_F(EndlessSearch, EndsOnceAtMostIsDecided) {
  options_.at_most = 1e6;
  EXPECT_LE(expect_ends_with(Status::decided).bracket.upper(), 1e6);
  options_.at_most = 1;
  EXPECT_GT(expect_ends_with(Status::decided).bracket.lower(), 1);
}

TEST(SearchLimits, AtMostIsDecidedInsideTheGap) {
  for (int seed = 0; seed < case_count(20); ++seed) {
    Random random(seed, 501);
    const Network network = grid_network(random, 3, 12, 1 + seed % 2);
    CertifyOptions options = options_for({});
    const double constant = certify(network, options).bracket.lower();
    options.gap = 0.5;
    options.at_most = constant * (1 + 1e-5);
    const CertifyResult above = certify(network, options);
    ASSERT_EQ(above.status, Status::decided) << case_text(network, {});
    ASSERT_LE(above.bracket.upper(), options.at_most);
    options.at_most = constant * (1 - 1e-5);
    const CertifyResult below = certify(network, options);
    ASSERT_EQ(below.status, Status::decided) << case_text(network, {});
    ASSERT_GT(below.bracket.lower(), options.at_most);
  }
}

TEST(SearchLimits, ATreeCutShortStillHoldsTheTrueConstant) {
  for (int seed = 0; seed < case_count(30); ++seed) {
    Random random(seed, 502);
    const Network network = grid_network(random, 2, 12, 2);
    const Enumeration truth(network, {});
    CertifyOptions options = options_for({});
    options.memory_limit = std::int64_t{500} << (seed % 6);
    const Bracket bracket = certify(network, options).bracket;
    ASSERT_LE(truth.compare(Norm::l2, bracket.upper()), 0) << case_text(network, {});
    ASSERT_GE(truth.compare(Norm::l2, bracket.lower()), 0) << case_text(network, {});
  }
}

TEST(SearchThreads, OneAndTwoCloseOnTheSameConstant) {
  constexpr std::array kKinds = {Domain::Kind::all, Domain::Kind::ball, Domain::Kind::box};
  for (int seed = 0; seed < 9; ++seed) {
    Random random(seed, 503);
    const Network network = grid_network(random, 3 + seed % 2, 24, 2);
    Question question = random_question(random, network, kKinds[seed % 3]);
    question.norm = kNorms[seed / 3];
    SCOPED_TRACE(case_text(network, question));
    CertifyOptions options = options_for(question);
    options.time_limit = 60;
    const CertifyResult one = certify(network, options);
    options.run.threads = 2;
    const CertifyResult two = certify(network, options);
    ASSERT_TRUE(overlap(one, two));
    ASSERT_TRUE(is_closed(one));
    ASSERT_TRUE(is_closed(two));
  }
}

TEST(SearchLimits, SenselessOptionsAreRefused) {
  Random random(504);
  const Network network = grid_network(random, 2, 3, 1);
  const auto expect_refused = [&](void (*spoil)(CertifyOptions&)) {
    CertifyOptions options;
    spoil(options);
    EXPECT_THROW(certify(network, options), InputError);
  };
  expect_refused([](CertifyOptions& options) { options.gap = -1; });
  expect_refused([](CertifyOptions& options) { options.gap = std::nan(""); });
  expect_refused([](CertifyOptions& options) { options.time_limit = -1; });
  expect_refused([](CertifyOptions& options) { options.time_limit = std::nan(""); });
  expect_refused([](CertifyOptions& options) { options.memory_limit = -1; });
  expect_refused([](CertifyOptions& options) { options.at_most = std::nan(""); });
  expect_refused([](CertifyOptions& options) { options.run.threads = -1; });
  expect_refused([](CertifyOptions& options) { options.question.output = 1; });
}

}  // namespace
}  // namespace kinkbound::support
