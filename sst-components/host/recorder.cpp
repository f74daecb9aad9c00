#include "sst-components/host/recorder.hpp"

#include <filesystem>
#include <fstream>

namespace detour::sst {

void write_whole(const std::string& path, const std::string& text) {
    std::ofstream out(path + ".unfinished");
    out << text;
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
