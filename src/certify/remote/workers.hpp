// Other processes that expand open regions. Only bytes travel: a job out, and its result back.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kinkbound/graph.hpp"
#include "kinkbound/run_control.hpp"

namespace kinkbound {

/// The caller's side. While one lives, `certify` on its thread hands it regions, from that thread.
class RemoteWorkers {
 public:
  struct Arrival {
    std::int64_t ticket;
    /// None if the job was lost.
    std::optional<std::string> result;
  };

  RemoteWorkers();
  RemoteWorkers(const RemoteWorkers&) = delete;
  RemoteWorkers& operator=(const RemoteWorkers&) = delete;
  virtual ~RemoteWorkers();
  /// Null if there is none.
  static RemoteWorkers* current();

  /// How many jobs can run at once.
  virtual int slots() = 0;
  virtual void submit(std::int64_t ticket, const std::string& job) = 0;
  /// What has arrived since the last call. It may wait a moment.
  virtual std::vector<Arrival> collect() = 0;
  /// No job that is still out is wanted any more.
  virtual void cancel() = 0;

 private:
  RemoteWorkers* outer_;
};

/// A worker's side. It keeps what it has worked out of a question for the next job.
class RegionWorker {
 public:
  explicit RegionWorker(Graph graph);
  RegionWorker(RegionWorker&& other) noexcept;
  RegionWorker& operator=(RegionWorker&& other) noexcept;
  ~RegionWorker();

  /// Takes a fraction of a second, once the question is set up.
  std::string expand(std::string job, const RunControl& run);

 private:
  struct Setup;

  Graph graph_;
  std::unique_ptr<Setup> setup_;
};

}  // namespace kinkbound
