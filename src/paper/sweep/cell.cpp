#include "paper/sweep/cell.hpp"

#include <algorithm>
#include <stdexcept>

#include "base/parallel.hpp"
#include "kinkbound/construct.hpp"
#include "kinkbound/data_floor.hpp"
#include "kinkbound/error.hpp"
#include "kinkbound/io.hpp"
#include "kinkbound/sample.hpp"
#include "kinkbound/sweep.hpp"
#include "paper/fit/bend.hpp"
#include "paper/fit/form_limit.hpp"
#include "paper/sweep/records.hpp"
#include "paper/sweep/table.hpp"
#include "proof/rows/outputs.hpp"
#include "proof/rows/places.hpp"

namespace kinkbound {
namespace sweeping {
namespace {

Domain cell_domain(const SweepCell& cell) {
  const std::optional<SweepTable>& table = cell.settings.table;
  if (table && !table->on_sphere) {
    return {};
  }
  return (table || cell.settings.inputs == InputLaw::sphere ? Domain::sphere() : Domain::ball(2))
      .in_dimension(cell.dim);
}

Dataset rows_within(const Domain& domain, const Dataset& data) {
  const std::vector<bool> inside = proof::rows_inside(domain, data.inputs);
  const auto count = std::count(inside.begin(), inside.end(), true);
  Dataset kept{Matrix(count, data.inputs.cols()), Matrix(count, 1)};
  for (Index row = 0, next = 0; row < data.size(); ++row) {
    if (inside[row]) {
      std::copy_n(&data.inputs(row, 0), data.inputs.cols(), &kept.inputs(next, 0));
      kept.labels(next++, 0) = data.labels(row, 0);
    }
  }
  return kept;
}

/// At least the mean squared error, even if each row moves by `distance`.
double error_above(const Graph& graph, const Dataset& data, double distance, RunMonitor& monitor) {
  return proof::mean_error_above(proof::enclose_rows(graph, data.inputs, monitor), data.labels,
                                 proof::output_shift(graph, distance));
}

void add_law_floor(double mse, SweepRecord& record) {
  FloorOptions options;
  options.setting.samples = record.cell.samples;
  options.setting.dim = record.cell.dim;
  options.setting.inputs = record.cell.settings.inputs;
  options.setting.delta = record.cell.settings.delta;
  options.setting.mse = std::min(mse, 1.0);
  const Activation& activation = record.cell.activation;
  if (activation.is_piecewise_linear()) {
    options.kinks = record.kinks;
    options.measured = true;
  } else {
    options.width = record.cell.width;
    options.activation = activation;
  }
  const FloorResult law = law_floor(options);
  // Test P holds for all errors at once, so the error may be read off the network.
  if (law.any_function) {
    record.law_floor = law.any_function;
    record.law_test = "P";
    return;
  }
  record.law_floor = law.floor;
  record.failed_hypothesis = law.failed_hypothesis ? law.failed_hypothesis->name : "";
  record.fit_possible = law.fit_possible;
  record.law_test = law.floor && law.proof ? law.proof->test : "";
  if (fitting::has_one_kink(activation)) {
    // `mse` has paid for the rows' distance from the sphere.
    record.form_limit =
        form_limit(options.setting, record.cell.width, record.cell.settings.penalty, 0);
  }
}

Dataset cell_rows(const SweepCell& cell, const RunControl& run) {
  if (cell.settings.table) {
    return table_rows(cell, *cell.settings.table);
  }
  return sample({.samples = cell.samples,
                 .dim = cell.dim,
                 .inputs = cell.settings.inputs,
                 .seed = static_cast<std::uint64_t>(cell.seed),
                 .run = run});
}

/// As the rows approach the inputs in number, the matching network grows steep and says nothing.
std::optional<double> matching_upper(const Dataset& data, const SweepRecord& record,
                                     const RunControl& run) {
  const SweepCell& cell = record.cell;
  if (2 * cell.samples > cell.dim || !fitting::has_one_kink(cell.activation)) {
    return std::nullopt;
  }
  try {
    const Construction built =
        construct_matching(data, {.width = cell.width,
                                  .mse = record.mse_reached,
                                  .seed = static_cast<std::uint64_t>(cell.seed),
                                  .run = run});
    return built.mse <= record.mse_reached ? built.upper : std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;  // such as labels that are no signs, or dependent rows
  }
}

}  // namespace

void add_floors(const Network& network, const Dataset& data, const RunControl& run,
                SweepRecord& record) {
  RunMonitor monitor(run);
  const Domain domain = cell_domain(record.cell);
  const bool sphere = domain.kind() == Domain::Kind::sphere;
  const bool ball = domain.kind() == Domain::Kind::ball;
  const Dataset in_ball = ball ? rows_within(domain, data) : Dataset();
  const Dataset& rows = ball ? in_ball : data;
  record.rows_outside = data.size() - rows.size();
  if (record.rows_outside > 0) {
    record.failed_hypothesis = "localisation";
  }
  if (rows.size() == 0) {
    return;
  }
  const std::optional<double> distance = sphere ? proof::distance_from_sphere(rows.inputs) : 0.0;
  if (!distance) {
    throw std::logic_error("sampled rows are not on the sphere");
  }
  const double mse = error_above(network, rows, *distance, monitor);
  if (record.rows_outside == 0 && !record.cell.settings.table) {
    add_law_floor(mse, record);
  }
  const DataFloor floor = data_floor(rows, {.mse = mse, .time_limit = HUGE_VAL, .run = run});
  if (floor.cut_short) {
    throw Interrupted();
  }
  if (floor.fit_possible) {
    record.data_floor = proof::floor_on_sphere(floor.floor, *distance);
  } else {
    record.fit_possible = false;
  }
}

}  // namespace sweeping

std::string run_sweep_cell(std::string_view cell, const RunControl& run) {
  const SweepCell job = sweeping::parse_cell(cell);
  const ThreadBudget budget(1);
  // Steps that are cut short return what they have, which must never become a record.
  bool stopped = false;
  const RunControl alone{.threads = 1,
                         .stop = [&] { return stopped = stopped || (run.stop && run.stop()); },
                         .progress = run.progress};
  const auto seed = static_cast<std::uint64_t>(job.seed);
  const Dataset data = sweeping::cell_rows(job, alone);
  const FitResult fitted = fit(data, {.width = job.width,
                                      .mse = job.mse,
                                      .task = LearningTask::regression,
                                      .penalty = job.settings.penalty,
                                      .steps = job.settings.steps,
                                      .batch = job.settings.batch,
                                      .domain = sweeping::cell_domain(job),
                                      .time_limit = 0,
                                      .seed = seed,
                                      .run = alone,
                                      .activation = job.activation});
  SweepRecord record{.cell = job,
                     .mse_reached = fitted.mse,
                     .lower = fitted.constant.bracket.lower(),
                     .upper = fitted.constant.bracket.upper(),
                     .kinks = fitted.constant.kinks.value_or(
                         job.width * std::ssize(job.activation.breakpoints()))};
  if (!stopped) {
    sweeping::add_floors(fitted.network, data, alone, record);
    record.matching_upper = sweeping::matching_upper(data, record, alone);
  }
  if (stopped) {
    throw Interrupted();
  }
  if (!job.settings.networks.empty()) {
    save_model(fitted.network, sweeping::network_path(job.settings.networks, record));
  }
  return sweeping::record_line(record);
}

}  // namespace kinkbound
