// A line is finished once its line break is there. Anything after the last one was torn by a kill.
#include <algorithm>
#include <map>

#include "base/require.hpp"
#include "paper/sweep/exponent.hpp"
#include "paper/sweep/grid.hpp"
#include "paper/sweep/journal.hpp"
#include "paper/sweep/records.hpp"
#include "paper/sweep/table.hpp"

namespace kinkbound {
namespace sweeping {
namespace {

template <typename Step>
auto naming_file(const std::filesystem::path& path, const Step& step) {
  try {
    return step();
  } catch (const InputError& error) {
    refuse("{}: {}", path.string(), error.what());
  }
}

/// After a power cut, a file can end in zeros where its last write should be.
std::string_view without_last_zeros(std::string_view text) {
  return text.substr(0, text.find_last_not_of('\0') + 1);
}

/// Whether `bytes` are only the start of a header for `spec`, of any version.
bool is_torn_header(std::string_view bytes, const SweepSpec& spec) {
  for (int version = 1; version <= kResultsVersion; ++version) {
    const std::string header = header_line(spec, version) + '\n';
    if (bytes.size() <= header.size() && bytes != header &&
        header.starts_with(without_last_zeros(bytes))) {
      return true;
    }
  }
  return false;
}

bool is_torn_record(std::string_view tail) {
  const std::string_view written = without_last_zeros(tail);
  return tail.size() <= kMostRecordBytes &&
         (written.starts_with(kRecordStart) || kRecordStart.starts_with(written));
}

}  // namespace
}  // namespace sweeping

struct SweepFile::State {
  State(std::filesystem::path file, SweepSpec grid)
      : path(std::move(file)), spec(std::move(grid)), journal(path) {
    const Index cells = sweeping::cell_count(spec);
    // No valid file is this long, so one that is cut off here is refused below.
    const std::string bytes =
        journal.read(sweeping::kMostSpecBytes + (cells + 2) * sweeping::kMostRecordBytes);
    if (sweeping::is_torn_header(bytes, spec)) {
      journal.append(sweeping::header_line(spec, version) + '\n');
      return;
    }
    const size_t header_end = bytes.find('\n');
    const sweeping::Header header =
        sweeping::check_header(std::string_view(bytes).substr(0, header_end), spec);
    require(header_end != std::string::npos, "its header is damaged: name another file");
    const size_t end = read_records(bytes, header_end + 1);
    if (header.outgrown) {
      journal.replace(sweeping::header_line(spec, version) +
                      bytes.substr(header_end, end - header_end));
    } else {
      version = header.version;
      journal.resume_at(end);
    }
    if (std::ssize(records) < cells) {
      journal.require_writable();
    }
  }

  [[nodiscard]] Index position_of(const SweepRecord& record) const {
    const std::optional<Index> position = sweeping::position_of(spec, record.cell);
    if (!position) {
      refuse("the record is of a cell that is not in this sweep");
    }
    return *position;
  }

  /// Empty unless networks are wanted and this one is there.
  [[nodiscard]] std::string saved_network(const SweepRecord& record) const {
    if (spec.settings.networks.empty()) {
      return {};
    }
    const std::filesystem::path file = sweeping::network_path(spec.settings.networks, record);
    std::error_code error;
    return std::filesystem::exists(file, error) ? file.string() : "";
  }

  /// Returns where the finished lines end.
  size_t read_records(std::string_view bytes, size_t start) {
    try {
      for (size_t end = 0; (end = bytes.find('\n', start)) != std::string::npos; start = end + 1) {
        const SweepRecord record = sweeping::parse_record(bytes.substr(start, end - start));
        require(records.emplace(position_of(record), record).second, "it repeats a cell");
      }
      require(sweeping::is_torn_record(bytes.substr(start)), "it is not a record");
    } catch (const InputError& error) {
      refuse("line {} is damaged ({}): delete that line, and what is missing will run again",
             records.size() + 2, error.what());
    }
    return start;
  }

  std::filesystem::path path;
  SweepSpec spec;
  sweeping::Journal journal;
  int version = sweeping::kResultsVersion;
  std::vector<std::string> assumptions;
  /// By position in the grid.
  std::map<Index, SweepRecord> records;
};

SweepFile::SweepFile(const std::filesystem::path& path, const SweepSpec& spec) {
  SweepSpec grid = sweeping::normalised(spec);
  std::vector<std::string> assumptions = sweeping::adopt_table(grid);
  if (const std::string& folder = grid.settings.networks; !folder.empty()) {
    std::error_code error;
    std::filesystem::create_directories(folder, error);
    require(!error, "{}: cannot make this folder for the networks: {}", folder, error.message());
  }
  state_ = sweeping::naming_file(path, [&] { return std::make_unique<State>(path, grid); });
  state_->assumptions = std::move(assumptions);
}

SweepFile::SweepFile(SweepFile&& other) noexcept = default;
SweepFile& SweepFile::operator=(SweepFile&& other) noexcept = default;
SweepFile::~SweepFile() = default;

std::vector<std::string> SweepFile::pending() const {
  std::vector<std::string> cells;
  for (Index position = 0; position < sweeping::cell_count(state_->spec); ++position) {
    const auto found = state_->records.find(position);
    if (found == state_->records.end() ||
        (!state_->spec.settings.networks.empty() && state_->saved_network(found->second).empty())) {
      cells.push_back(sweeping::cell_line(sweeping::cell_at(state_->spec, position)));
    }
  }
  return cells;
}

bool SweepFile::append(std::string_view record) {
  return sweeping::naming_file(state_->path, [&] {
    SweepRecord parsed = sweeping::parse_record(record);
    const Index position = state_->position_of(parsed);
    if (const auto found = state_->records.find(position); found != state_->records.end()) {
      // Another release or processor trains another network, which no record describes.
      if (parsed.mse_reached != found->second.mse_reached) {
        std::error_code absent;
        std::filesystem::remove(state_->saved_network(parsed), absent);
      }
      return false;
    }
    if (state_->version == 1) {  // a file keeps its version, so the release that wrote it reads on
      parsed.law_test.clear();
      parsed.form_limit = parsed.matching_upper = std::nullopt;
    }
    state_->journal.append(sweeping::record_line(parsed, state_->version) + '\n');
    state_->records.emplace(position, parsed);
    return true;
  });
}

SweepResult SweepFile::result() const {
  SweepResult result{.spec = state_->spec, .cells = sweeping::cell_count(state_->spec)};
  for (const auto& [position, record] : state_->records) {
    result.records.push_back(record);
    result.records.back().network = state_->saved_network(record);
  }
  result.groups = sweeping::fitted_groups(result.records);
  result.assumptions = state_->assumptions;
  return result;
}

void SweepFile::close() { state_->journal.close(); }

}  // namespace kinkbound
