#include <gtest/gtest.h>

#include "kinkbound/error.hpp"
#include "kinkbound/gains.hpp"
#include "kinkbound/gate.hpp"
#include "kinkbound/union.hpp"

namespace kinkbound {
namespace {

// relu(1 - 2 relu(x)) + 3 relu(x - 2), whose slopes are 0, -2, 0 and 3, with kinks at 0, 0.5 and 2.
Graph valley() {
  GraphBuilder builder(1);
  const auto first = builder.activate(
      builder.dense(GraphBuilder::input(), Matrix{{1}, {1}}, Vector{{0, -2}}), {Activation()});
  const auto second = builder.activate(
      builder.dense(first, Matrix{{-2, 0}, {0, 1}}, Vector{{1, 0}}), {Activation()});
  return builder.finish(builder.dense(second, Matrix{{1, 3}}));
}

TEST(Unions, HaveTheLargestConstantOfTheirParts) {
  CertifyOptions options;
  options.certificate = true;
  options.at_most = 2.5;
  const std::vector<Domain> boxes{Domain::box(-1, 1), Domain::box(2.5, 3)};
  const UnionResult result = certify_union(valley(), boxes, options);
  EXPECT_EQ(result.parts[0].verdict, Verdict::proved);
  EXPECT_EQ(result.verdict, Verdict::refuted);
  EXPECT_NEAR(result.lower, 3, 1e-9);
  EXPECT_GE(result.upper, 3);
  const std::vector<VerifyResult> checked = verify_union(valley(), result.certificate);
  options.question.domain = boxes[1];
  EXPECT_NO_THROW(require_same_question(valley(), checked[1].question, options.question));
  EXPECT_THROW(require_same_question(valley(), checked[0].question, options.question),
               CertificateRejected);
}

TEST(SignedGains, CloseOnTheSlopesOfOneInput) {
  GainsOptions options;
  options.certificate = true;
  options.question.domain = Domain::box(0.25, 3);
  const GainsResult result = gains(valley(), options);
  const Gains checked = verify_gains(valley(), result.certificate);
  EXPECT_EQ(result.status, Status::closed);
  EXPECT_TRUE(-2.003 <= checked.least(0, 0) && checked.least(0, 0) <= -2) << checked.least;
  EXPECT_TRUE(3 <= checked.most(0, 0) && checked.most(0, 0) <= 3.003) << checked.most;
}

}  // namespace
}  // namespace kinkbound
