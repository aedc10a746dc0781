#include "report/json.hpp"
#include "report/reproduce.hpp"
#include "report/reproduce_words.hpp"

namespace kinkbound::report {
namespace {

Json record_table_json(const reproduction::Table& table) {
  Json columns = Json::array();
  for (const auto& [key, heading, kind] : table.columns) {
    columns.push_back(
        {{"key", key}, {"heading", heading}, {"kind", reproduce_words::words(kind).key}});
  }
  Json rows = Json::array();
  for (const auto& cells : table.rows) {
    Json row = Json::object();
    for (std::size_t k = 0; k < cells.size(); ++k) {
      const auto store = [&]<typename Value>(const Value& value) {
        if constexpr (std::is_same_v<Value, reproduction::Interval>) {
          row[table.columns[k].key] = {{"lower", value.lower}, {"upper", value.upper}};
        } else if constexpr (!std::is_same_v<Value, std::monostate>) {
          row[table.columns[k].key] = value;
        }
      };
      std::visit(store, cells[k]);
    }
    rows.push_back(row);
  }
  return {{"caption", table.caption}, {"columns", columns}, {"rows", rows}};
}

}  // namespace

std::string reproduce_json(const reproduction::Result& result) {
  Json experiments = Json::array();
  for (const reproduction::Experiment& experiment : result.experiments) {
    Json tables = Json::array();
    for (const reproduction::Table& table : experiment.tables) {
      tables.push_back(record_table_json(table));
    }
    experiments.push_back({{"name", experiment.name},
                           {"title", experiment.title},
                           {"source", experiment.source},
                           {"claim", experiment.claim},
                           {"evidence", experiment.evidence},
                           {"agrees", experiment.agrees},
                           {"tables", tables},
                           {"remarks", experiment.remarks},
                           {"seconds", experiment.seconds}});
    if (!experiment.caveat.empty()) {
      experiments.back()["caveat"] = experiment.caveat;
    }
  }
  return json_text({{"seed", result.seed},
                    {"experiments", experiments},
                    {"interrupted", !result.unfinished.empty()},
                    {"unfinished", result.unfinished}});
}

}  // namespace kinkbound::report
