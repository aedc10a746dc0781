#include <gtest/gtest.h>

#include "base/random.hpp"
#include "kinkbound/error.hpp"
#include "kinkbound/gains.hpp"
#include "kinkbound/gate.hpp"
#include "kinkbound/union.hpp"
#include "proof/certificate/bundle.hpp"
#include "proof/certificate/certificate.hpp"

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

TEST(Unions, ShareOneBoundOnceTheyAreStopped) {
  std::vector<Domain> boxes{Domain::box(-2, -1)};
  for (int k = 0; k < 50; ++k) {
    boxes.push_back(Domain::box(0.1 * k, 0.1 * k + 0.05));
  }
  CertifyOptions options;
  options.certificate = true;
  options.at_most = 2.5;
  options.run.stop = [] { return true; };
  const UnionResult result = certify_union(valley(), boxes, options);
  EXPECT_EQ(result.verdict, Verdict::undecided);
  EXPECT_EQ(result.parts.back().status, Status::interrupted);
  const std::vector<VerifyResult> checked = verify_union(valley(), result.certificate);
  ASSERT_EQ(checked.size(), boxes.size());
  for (size_t k = 1; k < boxes.size(); ++k) {
    EXPECT_EQ(checked[k].question.domain.lower(), boxes[k].lower());
    EXPECT_EQ(checked[k].bracket.lower(), 0);
    EXPECT_EQ(checked[k].bracket.upper(), result.upper);
  }
  EXPECT_GE(result.upper, 3);

  proof::Bundle forged = proof::read_bundle(result.certificate, proof::Bundle::Kind::domains);
  EXPECT_EQ(forged.parts.size(), 1);
  for (const Domain& outside : {Domain::box(4, 6), Domain::box(-1, 1), Domain::ball(1), Domain()}) {
    Question question;
    question.domain = outside.in_dimension(1);
    forged.indirect.back().certificate = proof::bare_header(proof::fingerprint(valley()), question);
    EXPECT_THROW(verify_union(valley(), proof::write_bundle(forged)), CertificateRejected);
  }
}

// On [-1, 1]^3 the slopes of this network are from 0.5 to 1.5 in x, from -1.5 to -0.5 in y, and of
// both signs in z. Units that cancel hide that from interval arithmetic.
GraphBuilder::Value add_policy(GraphBuilder& builder, GraphBuilder::Value inputs) {
  const Matrix rows{{1, 1, 1}, {1, 1, 1}, {1, -1, 0}};
  auto hidden = builder.activate(builder.dense(inputs, rows, Vector{{0, 0, 9}}), {Activation()});
  hidden = builder.activate(builder.dense(hidden, Matrix{{5, -4, 0}, {0, 0, 1}, {1, 0, 0}}),
                            {Activation()});
  const auto linear = builder.dense(inputs, Matrix{{-0.5, -0.5, -0.5}}, Vector{{-9}});
  return builder.add(builder.dense(hidden, Matrix{{3, 1, -2}}), linear);
}

TEST(SignedGains, KeepTheirSignThroughClipsAndHeads) {
  for (const char* head : {"hardtanh", "relu"}) {
    for (const double turn : {1, -1}) {
      SCOPED_TRACE(head);
      GraphBuilder builder(3);
      const Vector scales{{2, 2 * turn, 2}};
      const auto scaled = builder.dense(GraphBuilder::input(), Matrix(scales.asDiagonal()));
      const auto action =
          add_policy(builder, builder.activate(scaled, {Activation::named("hardtanh")}));
      const Graph policy = builder.finish(
          builder.dense(builder.activate(action, {Activation::named(head)}), Matrix{{3}}));
      GainsOptions options;
      options.certificate = true;
      options.gap = 0.05;
      options.time_limit = 300;
      options.question.domain = Domain::box(-1, 1);
      options.question.inputs = {0, 1};
      const GainsResult result = gains(policy, options);
      for (const Gains& found : {result.gains, verify_gains(policy, result.certificate)}) {
        EXPECT_EQ(found.least(0, 0), 0);
        EXPECT_EQ((turn > 0 ? found.most : found.least)(0, 1), 0);
        EXPECT_TRUE(found.least(0, 2) < 0 && found.most(0, 2) > 0);
        Random random(5);
        for (int trial = 0; trial < 600; ++trial) {
          Matrix pair = Matrix::NullaryExpr(1, 3, [&] { return 1.9 * random.uniform() - 1; })
                            .eval()
                            .replicate(2, 1);
          pair(1, trial % 3) += 0.01;
          const Matrix values = evaluate(policy, pair);
          const double slope = (values(1, 0) - values(0, 0)) / 0.01;
          EXPECT_TRUE(found.least(0, trial % 3) - 1e-9 <= slope &&
                      slope <= found.most(0, trial % 3) + 1e-9);
        }
      }
      // What holds of the core does not hold of the network.
      proof::Bundle forged = proof::read_bundle(result.certificate, proof::Bundle::Kind::gains);
      ASSERT_FALSE(forged.indirect.empty());
      forged.parts.push_back(forged.indirect[0]);
      EXPECT_THROW(verify_gains(policy, proof::write_bundle(forged)), CertificateRejected);
    }
  }
}

TEST(SignedGains, OfALargeNetworkHoldWithNoTime) {
  Random random(3);
  const Matrix first = Matrix::NullaryExpr(300, 300, [&] { return random.uniform(); });
  GraphBuilder builder(300);
  const auto hidden = builder.activate(builder.dense(GraphBuilder::input(), first), {Activation()});
  GainsOptions options;
  options.time_limit = 0;
  const Gains found = gains(builder.finish(builder.dense(hidden, first)), options).gains;
  EXPECT_TRUE((found.least.array() == 0).all());
  EXPECT_TRUE((found.most.array() >= (first * first).array()).all());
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
