// A grid of experiments: how flat a network of width m can be made on n labelled rows.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kinkbound/fit.hpp"
#include "kinkbound/floor.hpp"

namespace kinkbound {

/// The user's own rows, in place of sampled ones. Each cell reads the files.
struct SweepTable {
  std::string file{};
  /// As in DataOptions. An empty list says that every column is an input.
  std::optional<std::vector<std::string>> label{};
  std::string labels{};
  /// As in FitOptions.
  std::optional<LearningTask> task{};
  /// Otherwise fair signs replace the labels.
  bool real_labels = false;
  /// The CRC-32 of the values that cells use, which SweepFile fills in.
  std::string checksum{};
  /// Subtract the table's mean row, and scale each row to length 1.
  bool on_sphere = false;

  /// A table stays the same if its file moves.
  bool operator==(const SweepTable& other) const {
    return real_labels == other.real_labels && checksum == other.checksum &&
           on_sphere == other.on_sphere;
  }
};

/// What all cells of a sweep share.
struct SweepSettings {
  /// `sphere` or `gaussian`. Labels are fair signs.
  InputLaw inputs = InputLaw::sphere;
  /// As in FitOptions.
  Penalty penalty = Penalty::certified;
  Index steps = 0;
  Index batch = 0;
  /// For each cell, the probability that the law's floor is wrong.
  double delta = 0.01;
  /// With this, `inputs` is not used, and the spec's `dim` may be empty.
  std::optional<SweepTable> table{};
  /// A folder in which each cell saves its network, or empty.
  std::string networks{};

  /// A sweep stays the same wherever its networks go.
  bool operator==(const SweepSettings& other) const {
    return inputs == other.inputs && penalty == other.penalty && steps == other.steps &&
           batch == other.batch && delta == other.delta && table == other.table;
  }
};

/// There is one cell for each combination of the six lists. Their order does not matter.
struct SweepSpec {
  std::vector<Index> samples{};
  std::vector<Index> dim{};
  std::vector<Index> width{};
  std::vector<double> mse{};
  std::vector<std::int64_t> seed{0};
  SweepSettings settings{};
  std::vector<Activation> activation{Activation()};

  bool operator==(const SweepSpec&) const = default;
};

/// Reads the JSON that docs/reference/sweep.md describes, and sorts the lists. Throws InputError.
SweepSpec parse_sweep_spec(std::string_view json);

struct SweepCell {
  Index samples = 0;
  Index dim = 0;
  Index width = 0;
  /// The error to meet.
  double mse = 0;
  std::int64_t seed = 0;
  SweepSettings settings{};
  Activation activation{};

  bool operator==(const SweepCell&) const = default;
};

/// A finished cell. All four bounds are of one constant: that of the network which was found, on
/// the unit sphere, for Gaussian inputs on the ball of radius 2, or on R^d for a table that is not
/// put on the sphere.
struct SweepRecord {
  SweepCell cell{};
  double mse_reached = 0;
  double lower = 0;
  double upper = 0;
  Index kinks = 0;
  /// At the error reached. None if `failed_hypothesis` names a reason, no fit is possible, or the
  /// rows are a table's. A smooth activation gets the floor that holds for every function.
  std::optional<double> law_floor{};
  std::string failed_hypothesis{};
  /// At the error reached on the rows in the domain: all but `rows_outside`.
  double data_floor = 0;
  Index rows_outside = 0;
  /// False if a floor rules out this very network, whatever its constant.
  bool fit_possible = true;
  /// These three are not in version 1 of the file. The test behind a positive `law_floor`:
  std::string law_test{};
  /// Test U at the error reached: a limit of the scale that `fit` trains, and not of the constant.
  std::optional<double> form_limit{};
  /// The proved upper bound of `construct_matching` at this width and the error reached.
  std::optional<double> matching_upper{};
  /// The network's file, if it is in the folder `networks`. The results file does not hold this.
  std::string network{};

  [[nodiscard]] bool target_met() const { return mse_reached <= cell.mse; }
  /// A contradiction: a fault, or for the law's floor an event of probability at most delta.
  [[nodiscard]] bool under_floor() const {
    return !fit_possible || upper < data_floor || upper < law_floor.value_or(0);
  }

  bool operator==(const SweepRecord&) const = default;
};

/// An estimate: the mean over seeds of a least-squares slope of log(upper).
struct SweepExponent {
  double mean = 0;
  /// The sample standard deviation over seeds. None with one seed.
  std::optional<double> spread{};
  Index seeds = 0;
};

/// The finished cells of one dimension, target error and activation.
struct SweepGroup {
  Index dim = 0;
  double mse = 0;
  /// Cells that met the target with a constant above 0, and are not under a floor.
  Index usable = 0;
  /// Against log(n/m). None if no seed has usable cells at two values of n/m.
  std::optional<SweepExponent> exponent{};
  /// Against log(n) and log(1/m) together, where the two vary apart. They agree if the constant
  /// depends on n/m alone.
  std::optional<SweepExponent> samples_exponent{};
  std::optional<SweepExponent> width_exponent{};
  Activation activation{};
  /// Whether the exponents span widths above `dim`, where this training gains almost nothing.
  bool widths_above_dim = false;
};

struct SweepResult {
  SweepSpec spec{};
  /// Cells in the grid.
  Index cells = 0;
  /// The finished ones, by seed, dim, mse, activation, width and samples.
  std::vector<SweepRecord> records{};
  std::vector<SweepGroup> groups{};
  /// What had to be assumed in reading a table, one sentence each.
  std::vector<std::string> assumptions{};
};

/// A results file, locked while it is open. For one thread at a time. To run its cells elsewhere:
///
///     for (const std::string& cell : file.pending()) file.append(run_sweep_cell(cell));
class SweepFile {
 public:
  /// Creates the file or resumes it. `spec` may add values to the file's lists. Throws InputError,
  /// and changes nothing, if it is in use, damaged, of another spec or a newer version, or no
  /// results file.
  SweepFile(const std::filesystem::path& path, const SweepSpec& spec);
  SweepFile(SweepFile&& other) noexcept;
  SweepFile& operator=(SweepFile&& other) noexcept;
  ~SweepFile();

  /// The cells that are unfinished or lack a wanted network, each as one line of JSON that holds
  /// all it needs.
  [[nodiscard]] std::vector<std::string> pending() const;
  /// Takes a line from `run_sweep_cell`, in any order, and returns once it is on the disk. Returns
  /// false, and writes nothing, if that cell is finished. Throws InputError for a line that is
  /// damaged or not of this spec.
  bool append(std::string_view record);
  [[nodiscard]] SweepResult result() const;
  /// Gives up the lock. Only `append` stops working.
  void close();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Samples, fits, certifies and computes both floors for one line of `pending`, and returns the
/// record as one line of JSON. It uses one thread and no file but a table's and its network's,
/// and its answer does not depend on the clock. Throws Interrupted if `run.stop` fires.
std::string run_sweep_cell(std::string_view cell, const RunControl& run = {});

/// Runs the pending cells, one to a thread. After `run.stop`, the result has the finished ones.
SweepResult sweep(SweepFile& file, const RunControl& run = {});

}  // namespace kinkbound
