#include "kinkbound/sweep.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <map>
#include <sstream>

#include "kinkbound/error.hpp"
#include "paper/sweep/cell.hpp"
#include "paper/sweep/exponent.hpp"
#include "paper/sweep/records.hpp"
#include "support/networks.hpp"

namespace kinkbound {
namespace {

class Sweep : public testing::Test {
 protected:
  Sweep() {
    // Thousands of syncs take seconds on a disk, so the folder is in memory where that is possible.
    const std::string parent = ::access("/dev/shm", W_OK) == 0 ? "/dev/shm/" : testing::TempDir();
    std::string pattern = parent + "kinkbound-XXXXXX";
    folder = ::mkdtemp(pattern.data());
    path = folder / "results.jsonl";
  }
  ~Sweep() override { std::filesystem::remove_all(folder); }

  [[nodiscard]] std::string stored() const {
    return (std::ostringstream() << std::ifstream(path, std::ios::binary).rdbuf()).str();
  }
  void store(const std::string& bytes) const {
    std::filesystem::remove(path);
    std::ofstream(path, std::ios::binary) << bytes;
  }
  /// Finishes the file as another engine would. Returns how many cells were pending.
  size_t finish() {
    SweepFile file(path, spec);
    const std::vector<std::string> pending = file.pending();
    for (const std::string& cell : pending) {
      if (!answers.contains(cell)) {
        answers[cell] = run_sweep_cell(cell);
      }
      EXPECT_TRUE(file.append(answers[cell]));
    }
    return pending.size();
  }

  std::filesystem::path folder;
  std::filesystem::path path;
  SweepSpec spec{.samples = {6, 8}, .dim = {8}, .width = {2}, .mse = {0.4}, .settings{.steps = 20}};
  std::map<std::string, std::string> answers;
};

SweepRecord made_record(Index samples, Index width, std::int64_t seed, double constant) {
  return {.cell = {.samples = samples, .dim = 8, .width = width, .mse = 0.5, .seed = seed},
          .mse_reached = 0.5,
          .lower = constant / 2,
          .upper = constant};
}

TEST_F(Sweep, ResumesFromACutAtEveryByte) {
  finish();
  const std::string whole = stored();
  for (size_t size = 0; size <= whole.size(); ++size) {
    const std::string start = whole.substr(0, size);
    const auto finished = std::max<Index>(0, std::ranges::count(start, '\n') - 1);
    // A power cut can leave zeros after what was written.
    store(start + std::string(size % 7 == 6 && size < whole.size() ? 1 : 0, '\0'));
    ASSERT_EQ(finish(), 2 - finished) << size;
    ASSERT_EQ(stored(), whole) << size;
  }
}

TEST_F(Sweep, RefusesDamageToAnyByteAndChangesNothing) {
  finish();
  const std::string whole = stored();
  for (size_t place = 0; place + 1 < whole.size(); ++place) {
    std::string damaged = whole;
    damaged[place] ^= 1;
    store(damaged);
    ASSERT_THROW(SweepFile(path, spec), InputError) << place;
    ASSERT_EQ(stored(), damaged);
  }
}

TEST_F(Sweep, TakesEachRecordOnceAndOnlyItsOwn) {
  SweepFile file(path, spec);
  EXPECT_THROW(SweepFile(path, spec), InputError);
  const std::vector<std::string> cells = file.pending();
  const std::string last = run_sweep_cell(cells[1]);
  EXPECT_TRUE(file.append(last));
  const std::string before = stored();
  EXPECT_FALSE(file.append(last));

  SweepCell other = sweeping::parse_cell(cells[0]);
  ++other.settings.steps;
  EXPECT_THROW(file.append(run_sweep_cell(sweeping::cell_line(other))), InputError);
  EXPECT_THROW(file.append(cells[0]), InputError);
  file.close();
  EXPECT_THROW(file.append(run_sweep_cell(cells[0])), InputError);
  EXPECT_EQ(stored(), before);
  EXPECT_EQ(SweepFile(path, spec).pending(), std::vector{cells[0]});
}

TEST_F(Sweep, ThreadsAndOrderDoNotChangeARecord) {
  spec.seed = {3, 4};
  spec.width = {2, 5};
  SweepFile one(path, spec);
  SweepFile two(folder / "two.jsonl", spec);
  SweepFile backwards(folder / "backwards.jsonl", spec);
  for (auto cells = backwards.pending(); !cells.empty(); cells.pop_back()) {
    backwards.append(run_sweep_cell(cells.back(), {.threads = 2, .stop = {}, .progress = {}}));
  }
  const SweepResult result = sweep(one, {.threads = 1, .stop = {}, .progress = {}});
  EXPECT_EQ(result.records.size(), 8);
  EXPECT_TRUE(sweep(two, {.threads = 2, .stop = {}, .progress = {}}).records == result.records);
  EXPECT_TRUE(backwards.result().records == result.records);
}

TEST_F(Sweep, AStoppedCellLeavesNoRecord) {
  spec.settings.steps = 1'000'000'000;
  SweepFile file(path, spec);
  int polls = 0;
  const RunControl run{.threads = 2, .stop = [&] { return ++polls % 4 == 0; }, .progress = {}};
  EXPECT_TRUE(sweep(file, run).records.empty());
  EXPECT_THROW(run_sweep_cell(file.pending()[0], run), Interrupted);
}

TEST(SweepFloors, RowsOutsideTheBallForceNothing) {
  // f(x) = x / 2 + 10 relu(x - 2) - 10 relu(x - 2.1) is steep only outside the ball.
  Network network =
      support::make_network(Matrix{{1, 0}, {1, 0}}, Vector{{-2, -2.1}}, Matrix{{10, -10}});
  network.skip = Matrix{{0.5, 0}};
  const Dataset data{Matrix{{-2, 0}, {2, 0}, {2.1, 0}}, Matrix{{-1}, {1}, {2.05}}};
  SweepRecord record{.cell = {.samples = 3, .dim = 2, .settings{.inputs = InputLaw::gaussian}},
                     .upper = 0.5};
  sweeping::add_floors(network, data, {}, record);
  EXPECT_EQ(record.rows_outside, 1);
  EXPECT_EQ(record.failed_hypothesis, "localisation");
  EXPECT_NEAR(record.data_floor, 0.5, 1e-6);
  EXPECT_FALSE(record.under_floor());
}

TEST(SweepFloors, RowsJustOffTheSphereDoNotRaiseTheFloor) {
  // f clips x / r to [-1, 1]. The rows at radius r have the slope 1 / r, but the points of the
  // sphere that they stand for have the slope 1.
  constexpr double kRadius = 1 - 0x1p-12;
  Network network = support::make_network(Matrix{{1, 0}, {-1, 0}}, Vector{{-kRadius, -kRadius}},
                                          Matrix{{-1 / kRadius, 1 / kRadius}});
  network.skip = Matrix{{1 / kRadius, 0}};
  const Dataset data{Matrix{{-kRadius, 0}, {kRadius, 0}}, Matrix{{-1}, {1}}};
  SweepRecord record{.cell = {.samples = 2, .dim = 2}};
  sweeping::add_floors(network, data, {}, record);
  EXPECT_LE(record.data_floor, 1);
  EXPECT_GT(record.data_floor, 0.99);
}

TEST(SweepFloors, EachFloorRaisesTheFlag) {
  SweepRecord record = made_record(8, 2, 0, 2);
  record.law_floor = record.data_floor = 2;
  EXPECT_FALSE(record.under_floor());
  std::vector<SweepRecord> flagged(3, record);
  flagged[0].law_floor = flagged[1].data_floor = std::nextafter(2.0, 3.0);
  flagged[2].fit_possible = false;
  for (const SweepRecord& one : flagged) {
    EXPECT_TRUE(sweeping::parse_record(sweeping::record_line(one)).under_floor());
  }
  EXPECT_EQ(sweeping::fitted_groups(flagged)[0].usable, 0);
}

TEST(SweepExponents, RecoverPowerLawsAndTheirSpread) {
  std::vector<SweepRecord> records;
  for (const Index seed : {0, 1, 2}) {
    for (const Index samples : {16, 64}) {
      for (const Index width : {2, 8}) {
        const double power = 0.4 + 0.1 * static_cast<double>(seed);
        records.push_back(made_record(samples, width, seed,
                                      3 * std::pow(samples, power) * std::pow(width, -0.1)));
      }
    }
  }
  records.push_back(made_record(1024, 2, 0, 1e6));
  records.back().mse_reached = 0.51;
  records.push_back(made_record(4, 2, 0, 0));
  const SweepGroup group = sweeping::fitted_groups(records).at(0);
  const auto expect = [](const std::optional<SweepExponent>& found, double mean, double spread) {
    const SweepExponent exponent = found.value_or(SweepExponent{});
    EXPECT_EQ(exponent.seeds, 3);
    EXPECT_NEAR(exponent.mean, mean, 1e-12);
    EXPECT_NEAR(exponent.spread.value_or(-1), spread, 1e-12);
  };
  EXPECT_EQ(group.usable, 12);
  expect(group.samples_exponent, 0.5, 0.1);
  expect(group.width_exponent, 0.1, 0);
  // n and m vary equally and independently, so the slope in n/m is the mean of the two.
  expect(group.exponent, 0.3, 0.05);
}

TEST(SweepExponents, AreLeftOutWhereTheyCannotBeFitted) {
  std::vector<SweepRecord> records{made_record(9, 3, 0, 1), made_record(21, 7, 0, 2),
                                   made_record(90, 3, 1, 5), made_record(8, 2, 0, 1),
                                   made_record(32, 2, 0, 2)};
  records[3].cell.dim = records[4].cell.dim = 9;
  const std::vector<SweepGroup> groups = sweeping::fitted_groups(records);
  ASSERT_EQ(groups.size(), 2);
  EXPECT_FALSE(groups[0].exponent || groups[0].samples_exponent || groups[1].width_exponent);
  const SweepExponent single = groups[1].exponent.value_or(SweepExponent{});
  EXPECT_NEAR(single.mean, 0.5, 1e-12);
  EXPECT_FALSE(single.spread);
}

}  // namespace
}  // namespace kinkbound
