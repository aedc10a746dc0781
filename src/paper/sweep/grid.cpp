#include "paper/sweep/grid.hpp"

#include <algorithm>
#include <functional>

#include "base/require.hpp"
#include "paper/fit/bend.hpp"

namespace kinkbound::sweeping {
namespace {

constexpr double kMostCells = 1e5;
constexpr Index kMostSize = 1'000'000;
constexpr double kMostError = 1e200;
// It leaves room in a record.
constexpr size_t kLongestActivation = 2000;
constexpr Index kMostSteps = 1'000'000'000;
// Every reader of JSON keeps whole numbers up to this.
constexpr std::int64_t kMostSeed = (std::int64_t{1} << 53) - 1;
// With these, `fit` refuses no cell.
constexpr Index kMostMatrixValues = Index{1} << 27;
constexpr Index kMostActivations = Index{1} << 29;
constexpr Index kMostUsualBatch = 1024;

template <typename Number>
void sort_list(const char* key, std::vector<Number>& list, Number least, Number most) {
  require(!list.empty(), "'{}' has no value: give a number or a list of numbers", key);
  for (Number& value : list) {
    require(value >= least && value <= most, "'{}' has the value {}, but must be from {} to {}",
            key, value, least, most);
    value = value == 0 ? 0 : value;  // -0.0 would be written differently
  }
  std::ranges::sort(list);
  if (const auto twice = std::ranges::adjacent_find(list); twice != list.end()) {
    refuse("'{}' has the value {} twice: remove one", key, *twice);
  }
}

void sort_activations(std::vector<Activation>& list) {
  require(!list.empty(), "'activation' has no value: give a name or a list of names");
  for (const Activation& activation : list) {
    fitting::require_bounded_slope(activation);
    require(activation.name().size() <= kLongestActivation,
            "'activation' has a name of over {} characters: give fewer breakpoints",
            kLongestActivation);
  }
  std::ranges::sort(list, {}, &Activation::name);
  if (const auto twice = std::ranges::adjacent_find(list); twice != list.end()) {
    refuse("'activation' has the value {} twice: remove one", twice->name());
  }
}

void check_table(const SweepTable& table) {
  require(!table.label || !table.label->empty() || (!table.real_labels && table.labels.empty()),
          "'label' is empty, which goes with random targets and no 'labels': name a column");
  require(!table.task || table.real_labels, R"('task' goes with "targets": "real")");
}

void check_settings(const SweepSettings& settings) {
  if (settings.table) {
    check_table(*settings.table);
  }
  require(settings.inputs != InputLaw::concentrated, "'inputs' must be sphere or gaussian");
  require(settings.steps >= 0 && settings.steps <= kMostSteps,
          "'steps' is {}, but must be from 0 to {}", settings.steps, kMostSteps);
  require(settings.batch == 0 || (settings.batch >= 2 && settings.batch <= kMostSize),
          "'batch' is {}, but must be 0 or from 2 to {}", settings.batch, kMostSize);
  require(settings.delta >= 1e-100 && settings.delta < 1,
          "'delta' is {}, but must be at least 1e-100 and below 1", settings.delta);
}

void check_largest_cell(const SweepSpec& spec) {
  const Index samples = spec.samples.back();
  const Index dim = spec.dim.back();
  const Index width = spec.width.back();
  require(samples * (dim + 1) <= kMostMatrixValues,
          "'samples' of {} with 'dim' of {} is over 2^27 values: lower one", samples, dim);
  require(width * (dim + 1) <= kMostMatrixValues,
          "'width' of {} with 'dim' of {} is over 2^27 weights: lower one", width, dim);
  const Index batch = spec.settings.batch > 0 ? spec.settings.batch : kMostUsualBatch;
  require(std::min(samples, batch) * (width + 1) <= kMostActivations,
          "'width' of {} is too large for the batch: give a smaller 'batch'", width);
}

}  // namespace

SweepSpec normalised(SweepSpec spec) {
  sort_list<Index>("samples", spec.samples, 2, kMostSize);
  const std::optional<SweepTable>& table = spec.settings.table;
  const bool dim_known = !table || !spec.dim.empty();
  if (dim_known) {
    sort_list<Index>("dim", spec.dim, table && !table->on_sphere ? 1 : 2, kMostSize);
  }
  sort_list<Index>("width", spec.width, 1, kMostSize);
  sort_list<double>("mse", spec.mse, 0, table && table->real_labels ? kMostError : 1);
  sort_list<std::int64_t>("seed", spec.seed, 0, kMostSeed);
  sort_activations(spec.activation);
  double cells = 1;
  for (const size_t size : {spec.samples.size(), spec.dim.size(), spec.width.size(),
                            spec.mse.size(), spec.seed.size(), spec.activation.size()}) {
    cells *= static_cast<double>(size);
  }
  require(cells <= kMostCells,
          "the grid has {} cells ({} samples x {} dim x {} width x {} mse x {} seed x {} "
          "activation), but may have at most {}: split it into several sweeps",
          cells, spec.samples.size(), spec.dim.size(), spec.width.size(), spec.mse.size(),
          spec.seed.size(), spec.activation.size(), kMostCells);
  check_settings(spec.settings);
  if (dim_known) {
    check_largest_cell(spec);
  }
  return spec;
}

Index cell_count(const SweepSpec& spec) {
  return std::ssize(spec.samples) * std::ssize(spec.dim) * std::ssize(spec.width) *
         std::ssize(spec.mse) * std::ssize(spec.seed) * std::ssize(spec.activation);
}

// The seed changes last, so that a sweep which is cut short has whole curves.
SweepCell cell_at(const SweepSpec& spec, Index position) {
  const auto next = [&](const auto& list) {
    const auto& value = list[position % std::ssize(list)];
    position /= std::ssize(list);
    return value;
  };
  SweepCell cell{.settings = spec.settings};
  cell.samples = next(spec.samples);
  cell.width = next(spec.width);
  cell.activation = next(spec.activation);
  cell.mse = next(spec.mse);
  cell.dim = next(spec.dim);
  cell.seed = next(spec.seed);
  return cell;
}

std::optional<Index> position_of(const SweepSpec& spec, const SweepCell& cell) {
  Index position = 0;
  const auto find = [&](const auto& list, const auto& value, auto key) {
    const auto place = std::ranges::lower_bound(list, std::invoke(key, value), {}, key);
    position = position * std::ssize(list) + (place - list.begin());
    return place != list.end() && *place == value;
  };
  const std::identity itself;
  const bool found = cell.settings == spec.settings && find(spec.seed, cell.seed, itself) &&
                     find(spec.dim, cell.dim, itself) && find(spec.mse, cell.mse, itself) &&
                     find(spec.activation, cell.activation, &Activation::name) &&
                     find(spec.width, cell.width, itself) &&
                     find(spec.samples, cell.samples, itself);
  return found ? std::optional(position) : std::nullopt;
}

}  // namespace kinkbound::sweeping
