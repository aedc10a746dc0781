#include "paper/sweep/records.hpp"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "formats/containers/file.hpp"
#include "paper/sweep/grid.hpp"

namespace kinkbound::sweeping {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kMostNesting = 8;
constexpr size_t kMostKeys = 64;
constexpr std::string_view kChecksumKey = R"(,"crc32":")";

Json parse_object(std::string_view text) {
  require(text.size() <= kMostSpecBytes, "the text is over the limit of 4 MiB");
  require(text.find('\0') == std::string_view::npos, "this is not JSON: it has a zero byte");
  std::set<std::pair<int, std::string>> keys;
  const auto guard = [&](int depth, Json::parse_event_t event, const Json& value) {
    require(depth <= kMostNesting, "the JSON is nested over {} deep", kMostNesting);
    if (event == Json::parse_event_t::key) {
      const auto& key = value.get_ref<const std::string&>();
      require(keys.emplace(depth, key).second, "the key {} is there twice: remove one",
              in_quotes(key));
      require(keys.size() <= kMostKeys, "the JSON has over {} keys", kMostKeys);
    }
    return true;
  };
  try {
    Json object = Json::parse(text, guard);
    require(object.is_object(), R"(this must be a JSON object, such as {{"samples": 64, ...}})");
    return object;
  } catch (const Json::parse_error& error) {
    const std::string_view before = text.substr(0, error.byte > 0 ? error.byte - 1 : 0);
    refuse("this is not valid JSON, from {} on",
           before.size() < text.size() ? in_quotes(text.substr(before.size(), 30)) : "its end");
  } catch (const Json::out_of_range&) {
    refuse("a number is beyond the range of float64");
  }
}

const Json& field_of(const Json& object, const char* key) {
  require(object.contains(key), "the key '{}' is missing", key);
  return object[key];
}

template <typename Number>
Number number_in(const Json& value, const char* key) {
  require(value.is_number(), "'{}' has {} where a number must be", key, in_quotes(value.dump()));
  const auto number = value.get<double>();
  if constexpr (std::is_integral_v<Number>) {
    require(number == std::floor(number) && std::abs(number) < 0x1p53,
            "'{}' has the value {}, but must be a whole number under 2^53", key, number);
  }
  return static_cast<Number>(number);
}

template <typename Number>
void read_number(const Json& object, const char* key, Number& number) {
  number = number_in<Number>(field_of(object, key), key);
}

template <typename Number>
void read_list(const Json& object, const char* key, std::vector<Number>& list) {
  const Json& value = field_of(object, key);
  list.clear();
  for (const Json& item : value.is_array() ? value : Json::array({value})) {
    list.push_back(number_in<Number>(item, key));
  }
}

std::vector<Activation> activations_in(const Json& value) {
  std::vector<Activation> list;
  for (const Json& item : value.is_array() ? value : Json::array({value})) {
    require(item.is_string(), "'activation' has {} where a name must be", in_quotes(item.dump()));
    list.push_back(Activation::named(item.get<std::string>()));
  }
  return list;
}

bool is_first_word(const Json& object, const char* key, const char* first, const char* second) {
  const Json& value = field_of(object, key);
  require(value == first || value == second, R"('{}' is {}, but must be "{}" or "{}")", key,
          in_quotes(value.dump()), first, second);
  return value == first;
}

/// Empty if the key is absent.
std::string text_in(const Json& object, const char* key) {
  const Json value = object.value(key, Json(""));
  require(value.is_string(), "'{}' has {} where text must be", key, in_quotes(value.dump()));
  return value.get<std::string>();
}

std::string word_in(const Json& object, const char* key) {
  std::string word = text_in(object, key);
  const auto plain = [](char c) {
    return c == '_' || (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
  };
  require(std::ranges::all_of(word, plain), "'{}' is not a name", key);
  return word;
}

std::optional<double> optional_number_in(const Json& object, const char* key) {
  return object.contains(key) ? std::optional(number_in<double>(object[key], key)) : std::nullopt;
}

SweepTable table_in(const Json& object) {
  SweepTable table{.file = text_in(object, "data"),
                   .labels = text_in(object, "labels"),
                   .real_labels = is_first_word(object, "targets", "real", "random"),
                   .checksum = word_in(object, "data_crc32"),
                   .on_sphere = !is_first_word(object, "inputs", "data", "sphere")};
  if (object.contains("label")) {
    const Json& given = object["label"];
    std::vector<std::string>& columns = table.label.emplace();
    for (const Json& item : given.is_array() ? given : Json::array({given})) {
      columns.push_back(item.is_string() ? item.get<std::string>()
                                         : std::to_string(number_in<Index>(item, "label")));
    }
  }
  if (object.contains("task")) {
    table.task = is_first_word(object, "task", "regression", "classification")
                     ? LearningTask::regression
                     : LearningTask::classification;
  }
  return table;
}

/// What makes a table the same one.
void add_table_fields(const SweepSettings& settings, Json& fields) {
  if (const auto& table = settings.table) {
    fields["inputs"] = table->on_sphere ? "sphere" : "data";
    fields["targets"] = table->real_labels ? "real" : "random";
    fields["data_crc32"] = table->checksum;
  }
}

void add_table_source(const SweepTable& table, Json& fields) {
  fields["data"] = table.file;
  fields["labels"] = table.labels;
  if (table.label) {
    fields["label"] = *table.label;
  }
  if (table.task) {
    fields["task"] = *table.task == LearningTask::regression ? "regression" : "classification";
  }
}

template <typename Grid>
Json grid_fields(const Grid& grid) {
  const SweepSettings& settings = grid.settings;
  return {{"samples", grid.samples},
          {"dim", grid.dim},
          {"width", grid.width},
          {"mse", grid.mse},
          {"seed", grid.seed},
          {"inputs", settings.inputs == InputLaw::sphere ? "sphere" : "gaussian"},
          {"penalty", settings.penalty == Penalty::certified ? "certified" : "path-norm"},
          {"steps", settings.steps},
          {"batch", settings.batch},
          {"delta", settings.delta}};
}

SweepSpec spec_in(const Json& object) {
  SweepSpec spec;
  read_list(object, "samples", spec.samples);
  read_list(object, "dim", spec.dim);
  read_list(object, "width", spec.width);
  read_list(object, "mse", spec.mse);
  read_list(object, "seed", spec.seed);
  SweepSettings& settings = spec.settings;
  spec.activation = activations_in(object.value("activation", Json("relu")));
  settings.networks = text_in(object, "networks");
  if (object.contains("targets")) {
    settings.table = table_in(object);
  } else if (!is_first_word(object, "inputs", "sphere", "gaussian")) {
    settings.inputs = InputLaw::gaussian;
  }
  settings.penalty = is_first_word(object, "penalty", "certified", "path-norm")
                         ? Penalty::certified
                         : Penalty::path_norm;
  read_number(object, "steps", settings.steps);
  read_number(object, "batch", settings.batch);
  read_number(object, "delta", settings.delta);
  return normalised(std::move(spec));
}

SweepCell only_cell(const SweepSpec& spec) {
  require(cell_count(spec) == 1, "a cell has one value for each key, not a list");
  return cell_at(spec, 0);
}

/// What makes a cell the same one.
Json cell_fields(const SweepCell& cell) {
  Json fields = grid_fields(cell);
  add_table_fields(cell.settings, fields);
  fields["activation"] = cell.activation.name();
  return fields;
}

Json in_version(Json fields, int version) {
  if (version < 3) {
    fields.erase("activation");
  }
  return fields;
}

std::string checksum_of(std::string_view text) {
  return fmt::format("{:08x}",
                     crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size()));
}

std::string with_checksum(std::string_view start) {
  return fmt::format("{}{}{}\"}}", start, kChecksumKey, checksum_of(start));
}

void require_extension(const std::string& key, const Json& stored, const Json& wanted) {
  if (!wanted.is_array()) {
    require(stored == wanted,
            "it belongs to another spec, where '{}' is {} and not {}: name another file", key,
            in_quotes(stored.dump()), in_quotes(wanted.dump()));
    return;
  }
  const std::set<Json> values(wanted.begin(), wanted.end());
  for (const Json& value : stored) {
    require(values.contains(value),
            "it belongs to another spec, where '{}' also has {}: add that value, since a spec may "
            "only grow, or name another file",
            key, in_quotes(value.dump()));
  }
}

}  // namespace

Json spec_fields(const SweepSpec& spec) {
  Json fields = grid_fields(spec);
  add_table_fields(spec.settings, fields);
  for (const Activation& activation : spec.activation) {
    fields["activation"].push_back(activation.name());
  }
  return fields;
}

Json record_fields(const SweepRecord& record) {
  Json fields = grid_fields(record.cell);
  fields["mse_reached"] = record.mse_reached;
  fields["target_met"] = record.target_met();
  fields["lower"] = record.lower;
  fields["upper"] = record.upper;
  fields["kinks"] = record.kinks;
  if (record.law_floor) {
    fields["law_floor"] = *record.law_floor;
  }
  if (!record.failed_hypothesis.empty()) {
    fields["failed_hypothesis"] = record.failed_hypothesis;
  }
  fields["data_floor"] = record.data_floor;
  fields["rows_outside"] = record.rows_outside;
  fields["fit_possible"] = record.fit_possible;
  fields["under_floor"] = record.under_floor();
  if (!record.law_test.empty()) {
    fields["law_test"] = record.law_test;
  }
  if (record.form_limit) {
    fields["form_limit"] = *record.form_limit;
  }
  if (record.matching_upper) {
    fields["matching_upper"] = *record.matching_upper;
  }
  add_table_fields(record.cell.settings, fields);
  fields["activation"] = record.cell.activation.name();
  return fields;
}

std::string header_line(const SweepSpec& spec, int version) {
  return fmt::format(R"({}"version":{},"spec":{}}})", kHeaderStart, version,
                     in_version(spec_fields(spec), version).dump());
}

Header check_header(std::string_view line, const SweepSpec& spec) {
  require(line.starts_with(kHeaderStart),
          "this is not the results file of a sweep: name another file");
  Index version = 0;
  Json stored;
  try {
    const Json header = parse_object(line);
    read_number(header, "version", version);
    require(version >= 1, "it has no valid version");
    if (version <= kResultsVersion) {
      const Json& fields = field_of(header, "spec");
      stored = spec_fields(spec_in(fields));
      require(fields.contains("activation") == (version >= 3), "its keys are not its version's");
    }
  } catch (const InputError& error) {
    refuse("its header is damaged ({}): restore it, or name another file", error.what());
  }
  require(version <= kResultsVersion,
          "it has version {} of the format, and this program reads up to {}: update kinkbound",
          version, kResultsVersion);
  const Json wanted = spec_fields(spec);
  for (const auto& field : wanted.items()) {
    require_extension(field.key(), stored.value(field.key(), Json()), field.value());
  }
  require(stored.size() == wanted.size(), "it belongs to a spec with 'data': name another file");
  return {static_cast<int>(version), stored != wanted};
}

std::string cell_line(const SweepCell& cell) {
  Json fields = cell_fields(cell);
  if (cell.settings.table) {
    add_table_source(*cell.settings.table, fields);
  }
  if (!cell.settings.networks.empty()) {
    fields["networks"] = cell.settings.networks;
  }
  try {
    return fields.dump();
  } catch (const Json::type_error&) {
    refuse("the paths in a sweep must be UTF-8 text");
  }
}

SweepCell parse_cell(std::string_view line) { return only_cell(parse_sweep_spec(line)); }

std::string record_line(const SweepRecord& record, int version) {
  std::string text = in_version(record_fields(record), version).dump();
  text.pop_back();
  return with_checksum(text);
}

std::filesystem::path network_path(const std::string& folder, const SweepRecord& record) {
  const SweepCell& cell = record.cell;
  Json identity = cell_fields(cell);
  identity["mse_reached"] = record.mse_reached;
  const std::string activation = cell.activation.name();
  return std::filesystem::path(folder) / fmt::format("{}-n{}-d{}-m{}-seed{}-{}.safetensors",
                                                     activation.substr(0, activation.find(':')),
                                                     cell.samples, cell.dim, cell.width, cell.seed,
                                                     checksum_of(identity.dump()));
}

SweepRecord parse_record(std::string_view line) {
  require(line.size() <= kMostRecordBytes &&
              line == with_checksum(line.substr(0, line.rfind(kChecksumKey))),
          "the record does not match its checksum");
  const Json object = parse_object(line);
  SweepRecord record{.cell = only_cell(spec_in(object))};
  read_number(object, "mse_reached", record.mse_reached);
  read_number(object, "lower", record.lower);
  read_number(object, "upper", record.upper);
  read_number(object, "kinks", record.kinks);
  read_number(object, "data_floor", record.data_floor);
  read_number(object, "rows_outside", record.rows_outside);
  record.fit_possible = field_of(object, "fit_possible") == true;
  record.law_floor = optional_number_in(object, "law_floor");
  record.failed_hypothesis = word_in(object, "failed_hypothesis");
  record.law_test = word_in(object, "law_test");
  record.form_limit = optional_number_in(object, "form_limit");
  record.matching_upper = optional_number_in(object, "matching_upper");
  require(record.lower >= 0 && record.lower <= record.upper,
          "'lower' and 'upper' are not a bracket");
  return record;
}

}  // namespace kinkbound::sweeping

namespace kinkbound {

SweepSpec parse_sweep_spec(std::string_view json) {
  constexpr std::array kTableKeys{"data", "targets", "label", "labels", "task", "data_crc32"};
  sweeping::Json fields = sweeping::spec_fields({});
  const sweeping::Json given = sweeping::parse_object(json);
  const bool table = given.contains("data");
  if (table) {
    require(!sweeping::text_in(given, "data").empty(), "'data' is empty: name a file");
    require(given.contains("targets"), R"('data' needs 'targets': "real" or "random")");
    fields["inputs"] = "data";
  }
  for (const auto& field : given.items()) {
    const bool of_table = std::ranges::count(kTableKeys, field.key()) > 0;
    require(
        of_table || fields.contains(field.key()) || field.key() == "networks",
        "the key {} is unknown: the keys are samples, dim, width, mse, seed, activation, inputs, "
        "penalty, steps, batch, delta, networks, data, targets, label, labels and task",
        in_quotes(field.key()));
    require(table || !of_table, "the key {} goes with 'data'", in_quotes(field.key()));
    fields[field.key()] = field.value();
  }
  require(fields["inputs"] != (table ? "gaussian" : "data"),
          "give either 'inputs' as sphere or gaussian, or a file as 'data'. With both, 'inputs' "
          "must be sphere, which puts the file's rows on the sphere");
  return sweeping::spec_in(fields);
}

}  // namespace kinkbound
