#include "report/plot.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <random>

namespace kinkbound::report {
namespace {

std::string tick_labels(const Axis& axis, double least, double greatest) {
  std::string labels;
  for (const Tick& tick : axis_ticks(axis, least, greatest)) {
    labels += tick.label + ' ';
  }
  return labels;
}

TEST(Plot, TicksAreRound) {
  EXPECT_EQ(tick_labels({}, 0, 100), "0 20 40 60 80 100 ");
  EXPECT_EQ(tick_labels({}, -0.13, 0.3), "-0.2 -0.1 0 0.1 0.2 0.3 ");
  EXPECT_EQ(tick_labels({.whole = true}, 0, 2), "0 1 2 ");
  EXPECT_EQ(tick_labels({.logarithmic = true}, 0.3, 12), "0.2 0.5 1 2 5 10 20 ");
  EXPECT_EQ(tick_labels({.logarithmic = true}, 1, 5000), "1 10 100 1000 10000 ");
}

TEST(Plot, TicksAreFewDistinctAndCoverAnyRange) {
  std::mt19937_64 random(0);
  std::uniform_real_distribution<double> uniform(-1, 1);
  for (int trial = 0; trial < 2000; ++trial) {
    const double least = std::pow(10, 150 * uniform(random));
    const double greatest = least * (1 + std::pow(10, 20 * uniform(random)));
    const std::vector<Tick> ticks = axis_ticks({.logarithmic = trial % 2 == 0}, least, greatest);
    ASSERT_TRUE(ticks.size() >= 2 && ticks.size() <= 11) << least << ' ' << greatest;
    EXPECT_LE(ticks.front().value, least + 1e-8 * greatest);
    EXPECT_GE(ticks.back().value, greatest * (1 - 1e-8));
    for (std::size_t k = 1; k < ticks.size(); ++k) {
      EXPECT_NE(ticks[k - 1].label, ticks[k].label);
    }
  }
}

TEST(Plot, PlacesPointsInProportion) {
  // The frame runs from 72 to 756 across, and from 246 to 10 upwards.
  const std::vector<PlotPoint> points = {{0, 1}, {5, 10}, {10, 100}};
  const auto drawn = [&](Mark mark) {
    return plot("", {}, {.logarithmic = true}, {{"", mark, points}}).markup();
  };
  EXPECT_NE(drawn(Mark::line).find("M72.0 246.0L414.0 128.0L756.0 10.0"), std::string::npos);
  EXPECT_NE(drawn(Mark::steps).find("M72.0 246.0H414.0V128.0H756.0V10.0"), std::string::npos);
}

TEST(Plot, LeavesOutWhatItCannotShowAndKeepsNamesAsText) {
  const double endless = std::numeric_limits<double>::infinity();
  const std::string name = "<script>";
  for (const bool logarithmic : {false, true}) {
    const Axis axis{.title = name, .logarithmic = logarithmic};
    Html all = plot(name, axis, axis, {}) +
               range_plot(name, axis, {{name, 0, endless, name}, {name, NAN, 1, name}});
    for (const Mark mark : {Mark::line_and_points, Mark::steps, Mark::bars}) {
      all += plot(name, axis, axis,
                  {{name, mark, {{0, 0}, {NAN, 1}, {1, endless}, {2, 2, endless}, {1e308, -1}}}});
    }
    for (const char* fault : {"nan", "inf", "<script"}) {
      EXPECT_EQ(all.markup().find(fault), std::string::npos) << fault;
    }
  }
}

}  // namespace
}  // namespace kinkbound::report
