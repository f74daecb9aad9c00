#include "sst-components/host/recorder.hpp"

#include <filesystem>
#include <fstream>

namespace detour::sst {

Record rows_of(std::span<const Span> spans) {
    Record rows = Record::array();
    for (const auto& [rank, activity, start, end, work, parcel] : spans)
        rows.push_back({rank, activity, start, end, work, parcel.peer, parcel.size, parcel.label});
    return rows;
}

Record row_of(const EnclaveFigures& figures) {
    Record row{figures.ran, figures.observed};
    for (const Tally& t : {figures.latency, figures.delay, figures.backlog})
        row.push_back({t.sum, t.weight, t.max});
    return row;
}

void write_whole(const std::string& path, std::string_view text,
                 std::initializer_list<std::span<const std::int64_t>> numbers) {
    std::ofstream out(path + ".unfinished", std::ios::binary);
    out << text;
    for (const std::span<const std::int64_t> some : numbers) {
        // NOLINTNEXTLINE(*-reinterpret-cast)
        out.write(reinterpret_cast<const char*>(some.data()),
                  static_cast<std::streamsize>(some.size_bytes()));
    }
    out.close();
    require(out.good(), path + ": it cannot be written. Check the folder and its free space.");
    std::filesystem::rename(path + ".unfinished", path);
}

std::shared_ptr<Recorder> Recorder::join(const std::string& folder, const std::string& part) {
    thread_local std::map<std::string, std::shared_ptr<Recorder>> recorders;
    std::shared_ptr<Recorder>& recorder = recorders[folder];
    if (!recorder) {
        recorder = std::make_shared<Recorder>();
        recorder->folder_ = folder;
        recorder->part_ = part;
        if (!folder.empty()) std::filesystem::create_directories(folder);
    }
    ++recorder->members_;
    return recorder;
}

void Recorder::show_progress(std::size_t repetitions) {
    const auto now = std::chrono::steady_clock::now();
    if (folder_.empty() || now - shown_ < std::chrono::milliseconds(200)) return;
    shown_ = now;
    std::ofstream(folder_ + "/progress") << repetitions << '\n';
}

void Recorder::leave(const std::vector<Record>& records) {
    if (folder_.empty()) return;
    for (const Record& record : records) lines_ += record.dump() + '\n';
    if (--members_ > 0) return;
    for (const auto& [key, series] : series_) {
        const Record record{{"job", key.first},
                            {"series", key.second},
                            {"latest", series.latest_},
                            {"ranks", series.ranks_}};
        lines_ += record.dump() + '\n';
    }
    write_whole(folder_ + "/part-" + part_ + ".jsonl", lines_);
}

}  // namespace detour::sst
