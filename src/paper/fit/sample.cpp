#include "kinkbound/sample.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <vector>

#include "base/parallel.hpp"
#include "base/run_monitor.hpp"
#include "paper/fit/sample_rows.hpp"

namespace kinkbound {
namespace sampling {
namespace {

constexpr Index kTeacherWidth = 16;
// Multiples of this add exactly within [-1, 1], so rounding takes nothing from the variance.
constexpr double kLabelGrid = 0x1p-52;
constexpr double kWorkBetweenPolls = 2e7;
constexpr double kWorkPerNormal = 60;

/// The least multiple of the grid whose square is at least `variance`.
double noise_amplitude(double variance) {
  const double root = std::ceil(std::sqrt(variance) / kLabelGrid) * kLabelGrid;
  return std::fma(root, root, -variance) < 0 ? root + kLabelGrid : root;
}

/// Its values have a mean near 0 and a standard deviation near 0.4 * room.
Network random_teacher(Index dim, double room, std::uint64_t seed) {
  Random random(seed, kTeacherStream);
  Network teacher = blank_network(kTeacherWidth, dim);
  random.fill_normal(teacher.hidden_weight);
  for (Index unit = 0; unit < kTeacherWidth; ++unit) {
    teacher.output_weight(0, unit) = (unit % 2 == 0 ? room : -room) / 6;
  }
  return teacher;
}

void require_valid(const SampleOptions& options) {
  require(options.samples >= 1, "`samples` is {}, but must be at least 1", options.samples);
  require(options.inputs != InputLaw::concentrated,
          "concentrated inputs are a family of laws: sample from sphere or gaussian");
  const double noise = options.noise.value_or(0);
  require(noise >= 0 && noise <= 1,
          "`noise` is {}, but labels in [-1, 1] have a variance from 0 to 1", noise);
  if (options.teacher) {
    validate(*options.teacher);
    require(options.teacher->inputs() == options.dim, "`dim` is {}, but the teacher has {} inputs",
            options.dim, options.teacher->inputs());
  }
  require_size(options.samples, options.dim, options.teacher ? options.teacher->outputs() : 1);
}

/// Fair signs are the case of amplitude 1, which leaves a teacher no room.
class RowSampler {
 public:
  explicit RowSampler(const SampleOptions& options)
      : options_(options),
        amplitude_(noise_amplitude(options.noise.value_or(options.teacher ? 0 : 1))),
        built_in_(options.noise && !options.teacher
                      ? random_teacher(options.dim, 1 - amplitude_, options.seed)
                      : blank_network(0, options.dim)),
        teacher_(options.teacher ? *options.teacher : built_in_) {}

  [[nodiscard]] const Network& teacher() const { return teacher_; }
  [[nodiscard]] double room() const { return 1 - amplitude_; }

  /// Returns how many of the teacher's values were clipped.
  Index draw(Index row, Dataset& data, std::vector<double>& hidden) const {
    const Index dim = options_.dim;
    const Index width = teacher_.width();
    Random random(options_.seed, kFirstRowStream + static_cast<std::uint64_t>(row));
    double* point = &data.inputs(row, 0);
    draw_point(random, point, dim, options_.inputs == InputLaw::sphere);
    for (Index unit = 0; unit < width; ++unit) {
      hidden[unit] = teacher_.activation(unit)(
          ordered_dot(&teacher_.hidden_weight(unit, 0), point, dim) + teacher_.hidden_bias[unit]);
    }
    Index clipped = 0;
    for (Index output = 0; output < teacher_.outputs(); ++output) {
      double value =
          teacher_.output_bias[output] +
          ordered_dot(teacher_.output_weight.data() + output * width, hidden.data(), width);
      if (teacher_.skip.size() > 0) {
        value += ordered_dot(&teacher_.skip(output, 0), point, dim);
      }
      require(std::isfinite(value), "the teacher's output overflows: scale its weights down");
      clipped += std::abs(value) > room() ? 1 : 0;
      const double mean = std::round(std::clamp(value, -room(), room()) / kLabelGrid) * kLabelGrid;
      data.labels(row, output) = mean + (random.below(2) == 0 ? -amplitude_ : amplitude_);
    }
    return clipped;
  }

 private:
  const SampleOptions& options_;
  double amplitude_;
  Network built_in_;
  const Network& teacher_;
};

}  // namespace
}  // namespace sampling

Dataset sample(const SampleOptions& options) {
  sampling::require_valid(options);
  const ThreadBudget budget(options.run.threads);
  RunMonitor monitor(options.run);
  const sampling::RowSampler sampler(options);
  const Network& teacher = sampler.teacher();
  Dataset data{Matrix(options.samples, options.dim), Matrix(options.samples, teacher.outputs())};
  const double row_work = static_cast<double>(options.dim + teacher.outputs()) *
                          (sampling::kWorkPerNormal + static_cast<double>(teacher.width()));
  const Index block =
      (static_cast<Index>(sampling::kWorkBetweenPolls / row_work) + 1) * ThreadBudget::current();
  std::atomic<Index> clipped = 0;
  for (Index first = 0; first < options.samples; first += block) {
    if (monitor.stopped()) {
      throw Interrupted();
    }
    monitor.report([&] { return fmt::format("{} of {} rows", first, options.samples); });
    const Index rows = std::min(block, options.samples - first);
    parallel_ranges(rows, row_work * static_cast<double>(rows), [&](Index begin, Index end) {
      std::vector<double> hidden(teacher.width());
      Index count = 0;
      for (Index row = first + begin; row < first + end; ++row) {
        count += sampler.draw(row, data, hidden);
      }
      clipped += count;
    });
  }
  if (clipped > 0) {
    data.assumptions.push_back(
        fmt::format("{0} of the teacher's {1} values were clipped to [-{2:.4g}, {2:.4g}], to keep "
                    "the labels in [-1, 1]",
                    clipped.load(), data.labels.size(), sampler.room()));
  }
  return data;
}

}  // namespace kinkbound
