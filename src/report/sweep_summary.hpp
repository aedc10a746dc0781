// What the text and the HTML report of a sweep both say.
#pragma once

#include <string>
#include <vector>

#include "kinkbound/sweep.hpp"

namespace kinkbound::report {

/// The cells of a group that differ only in their seed. Each bound holds for all of them.
struct SweepShape {
  Index samples = 0;
  Index width = 0;
  /// Seeds that met the target, or else all the seeds.
  Index seeds = 0;
  Index missed = 0;
  bool met = false;
  double lower = 0;
  double upper = 0;
  std::optional<double> law_floor{};
  double data_floor = 0;
  std::string law_test{};
  std::optional<double> form_limit{};
  std::optional<double> matching_upper{};
  /// Empty if the sweep has only ReLU.
  std::string activation{};

  [[nodiscard]] double ratio() const {
    return static_cast<double>(samples) / static_cast<double>(width);
  }
};

/// By width, and then by samples.
std::vector<SweepShape> sweep_shapes(const SweepResult& result, const SweepGroup& group);

/// The groups of one dimension and one target error, which differ in their activation.
struct SweepPanel {
  std::string title;
  std::vector<SweepGroup> groups{};
  /// By width, samples and activation.
  std::vector<SweepShape> shapes{};
};

std::vector<SweepPanel> sweep_panels(const SweepResult& result);

/// The headings, and then a row for each shape. Columns that no shape fills are left out.
std::vector<std::vector<std::string>> shape_rows(const std::vector<SweepShape>& shapes);

/// "48 of 48 cells, fair signs on the unit sphere".
std::string sweep_status(const SweepResult& result);
/// The group's exponents, or why it has none.
std::vector<std::string> exponent_sentences(const SweepResult& result, const SweepGroup& group);
/// One sentence for each cell that is under a floor.
std::vector<std::string> under_floor_sentences(const SweepResult& result);
/// How to read the figures.
std::vector<std::string> sweep_notes(const SweepResult& result);

}  // namespace kinkbound::report
