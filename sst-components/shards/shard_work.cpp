#include "sst-components/shards/shard_work.hpp"

#include "engine/events/engines.hpp"
#include "engine/lockstep/lockstep.hpp"
#include "engine/shards/interconnect.hpp"
#include "engine/tables.hpp"
#include "sst-components/host/file_system.hpp"

namespace detour::sst {
namespace {

/// The threads of a process share the application, as they do the node model.
Job job_in(const SST::Params& params, const Setting& setting, const Lowering& lowering) {
    if (params.contains("tasks_file")) return job_of(tasks_in(params), setting.network);
    const Rank ranks = integer_in(params, "nodes") * setting.model->layout().ranks;
    const std::string study = required(params, "output");
    if (params.contains("phases"))
        return job_of(once_for(study, [&] { return program_in(params, ranks, lowering); }),
                      setting);
    const Application& application =
        once_for(study, [&] { return application_in(params, ranks, lowering); });
    require(std::holds_alternative<Scripts>(application),
            "a GOAL schedule cannot be cut into shards. Run it without a launcher.");
    return job_of(std::get<Scripts>(application));
}

/// A line of JSON, which gives the lengths of the arrays that follow it.
void write_record(const std::string& path, const Outcome& outcome, const Lags* kept) {
    const Bag timeline = table_of(outcome.timeline);
    const Bag lags = kept != nullptr ? table_of(*kept) : Bag();
    const TaskTables tasks = tables_of(outcome.tallies);
    const std::initializer_list<std::span<const std::int64_t>> arrays{
        outcome.finish_times, outcome.stolen, outcome.iteration_ends, timeline, lags,
        tasks.work,           tasks.timeline};
    Record head{{"lengths", Record::array()}, {"figures", Record::array()}, {"tasks", tasks.count}};
    for (const auto& array : arrays) head["lengths"].push_back(array.size());
    for (const EnclaveFigures& each : outcome.enclaves) head["figures"].push_back(row_of(each));
    write_whole(path, head.dump() + '\n', arrays);
}

}  // namespace

ShardWork::ShardWork(const SST::Params& params, const NodeModel& model)
    : keeps_lags_(params.find<bool>("lags", false)) {
    const Interconnect interconnect = Interconnect::unpack(numbers_in(required(params, "network")));
    setting_.network = interconnect.network;
    setting_.model = &model;
    params.find_array("timeline", setting_.recorded);
    if (const SST::Params storage = params.get_scoped_params("storage"); !storage.empty()) {
        std::vector<IoJob> jobs{
            {.nodes = integer_in(params, "nodes"), .compute = {}, .volume = {}}};
        for (const std::string& text : split(storage.find<std::string>("jobs", ""), ';')) {
            Arguments line(text);
            jobs.push_back(io_job_in(line));
        }
        setting_.file_system =
            &file_system_.emplace(file_system_in(storage, std::move(jobs), true));
        setting_.file_system_latency = parse_time(required(storage, "latency"));
    }
    job_ = job_in(params, setting_, interconnect.lowering);
}

void ShardWork::run(Post& post, Progress& progress, const std::string& folder) {
    const Ranks ranks = post.cut().of(post.here());
    std::erase_if(setting_.recorded, [&](Rank rank) { return !ranks.contains(rank); });
    std::optional<Lags> lags;
    if (keeps_lags_) setting_.lags = &lags.emplace(ranks.begin, ranks.count());
    write_record(folder + "/shard-" + std::to_string(post.here()),
                 run_in_process(job_, setting_, post, progress), setting_.lags);
    setting_.lags = nullptr;
    if (file_system_ && post.here() == 0) write_report(file_system_->finish(), folder);
    // Once this returns, all records are written.
    post.exchange(never);
}

}  // namespace detour::sst
