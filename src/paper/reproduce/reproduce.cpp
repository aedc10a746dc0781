#include "paper/reproduce/reproduce.hpp"

#include <algorithm>
#include <array>

#include "base/parallel.hpp"
#include "base/require.hpp"
#include "base/run_monitor.hpp"
#include "formats/containers/file.hpp"
#include "paper/reproduce/experiments.hpp"

namespace kinkbound::reproduction {
namespace {

struct Entry {
  const char* name;
  Experiment (*run)(ExperimentContext&);
};

// An entry's position is its random stream, so new ones go last.
constexpr std::array kEntries{Entry{"rigidity", rigidity},
                              Entry{"sphere-factor", sphere_factor},
                              Entry{"circle", circle},
                              Entry{"law", trained_networks},
                              Entry{"caps", caps},
                              Entry{"concentration", concentration},
                              Entry{"harmonics", harmonics},
                              Entry{"complexity", complexity},
                              Entry{"projection", projection},
                              Entry{"multiplier", multiplier},
                              Entry{"both-sides", both_sides}};

void require_known(const std::string& name) {
  std::string known;
  for (const Entry& entry : kEntries) {
    if (name == entry.name) {
      return;
    }
    known += (known.empty() ? "" : ", ") + std::string(entry.name);
  }
  refuse("there is no experiment {}: choose from {}", in_quotes(name), known);
}

}  // namespace

Result reproduce(const Options& options) {
  std::ranges::for_each(options.only, require_known);
  const ThreadBudget budget(options.run.threads);
  Result result{.seed = options.seed};
  for (std::size_t i = 0; i < kEntries.size(); ++i) {
    const std::string name = kEntries[i].name;
    if (!options.only.empty() && std::ranges::count(options.only, name) == 0) {
      continue;
    }
    if (!result.unfinished.empty()) {
      result.unfinished.push_back(name);
      continue;
    }
    try {
      const RunMonitor monitor(options.run);
      ExperimentContext context(options, name, i);
      Experiment experiment = kEntries[i].run(context);
      experiment.name = name;
      experiment.seconds = monitor.seconds();
      result.experiments.push_back(std::move(experiment));
    } catch (const Interrupted&) {
      result.unfinished.push_back(name);
    }
  }
  return result;
}

}  // namespace kinkbound::reproduction
