// canon and diff past the width at which they compare all pairs of units.
#include <gtest/gtest.h>

#include <numeric>
#include <thread>

#include "base/interrupt.hpp"
#include "base/random.hpp"
#include "certify/values/pairing.hpp"
#include "kinkbound/canon.hpp"
#include "kinkbound/diff.hpp"
#include "kinkbound/error.hpp"
#include "model/question.hpp"
#include "model/ridge/kink_form.hpp"

namespace kinkbound {
namespace {
namespace wide_test {

Network gaussian_network(Index width, std::uint64_t seed) {
  Random random(seed);
  const auto draw = [&](Index rows, Index cols) {
    Matrix matrix(rows, cols);
    std::generate_n(matrix.data(), matrix.size(), [&] { return random.normal(); });
    return matrix;
  };
  return {draw(width, 6), draw(width, 1), draw(1, width), Vector::Zero(1), {}};
}

/// The units in reverse order, each moved a little.
Network near_copy(Network network) {
  network.hidden_weight = network.hidden_weight.colwise().reverse().eval();
  network.hidden_bias = network.hidden_bias.reverse().array().eval() + 1e-9;
  network.output_weight = network.output_weight.reverse().eval();
  return network;
}

TEST(Wide, EveryUnitOfANearCopyIsPaired) {
  const Network network = gaussian_network(6000, 1);
  const Matrix samples = gaussian_network(32, 3).hidden_weight;
  const std::vector<Index> partners =
      pair_units(Graph(network), Graph(near_copy(network)), samples).at(0).partners;
  Index twins = 0;
  for (Index unit = 0; unit < 6000; ++unit) {
    twins += partners[unit] == 5999 - unit ? 1 : 0;
  }
  EXPECT_GE(twins, 5990);
}

TEST(Wide, EveryNearTwinIsMerged) {
  const Network half = gaussian_network(5000, 2);
  const Network twins = near_copy(half);
  Network both = gaussian_network(10000, 2);
  both.hidden_weight << half.hidden_weight, -twins.hidden_weight;
  both.hidden_bias << half.hidden_bias, -twins.hidden_bias;
  EXPECT_EQ(canon(both, {.domain = {}, .tolerance = 1e-4, .run = {}}).kinks.size(), 5000);
}

TEST(Wide, DiffWithNoTimeStillBoundsBothBrackets) {
  const Network first = gaussian_network(11000, 3);
  const Network second = gaussian_network(11000, 4);
  const Matrix points = gaussian_network(40, 5).hidden_weight.cwiseMax(-1).cwiseMin(1);
  const Matrix values = evaluate(first, points) - evaluate(second, points);
  for (const auto& [norm, distance] :
       {std::pair(Norm::l2, (points.row(0) - points.row(1)).norm()),
        {Norm::l1, (points.row(0) - points.row(1)).lpNorm<1>()},
        {Norm::linf, (points.row(0) - points.row(1)).lpNorm<Eigen::Infinity>()}}) {
    DiffOptions options;
    options.question.domain = Domain::box(-1, 1);
    options.question.norm = norm;
    options.time_limit = 0;
    const DiffResult result = diff(first, second, options);
    EXPECT_EQ(result.verdict, DiffVerdict::different);
    EXPECT_EQ(result.lipschitz.status, Status::time_limit);
    EXPECT_GE(result.lipschitz.upper * distance, std::abs(values(0, 0) - values(1, 0)));
    EXPECT_GE(result.largest.value().upper, values.cwiseAbs().maxCoeff());
    EXPECT_TRUE(std::isfinite(result.largest.value().upper));
  }
}

TEST(Wide, TheExactFormCanBeInterrupted) {
  const Network network = gaussian_network(20000, 6);
  const Question question = checked_question(network, {});
  {
    const Interruptible scope([] {
      std::this_thread::sleep_for(std::chrono::milliseconds(300));
      return true;
    });
    EXPECT_THROW(kink_form(network, question), Interrupted);
  }
  EXPECT_EQ(kink_form(network, question).kink_count(), 20000);
}

}  // namespace wide_test
}  // namespace
}  // namespace kinkbound
