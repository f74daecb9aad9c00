#include "sst-components/host/recorder.hpp"

#include <filesystem>
#include <fstream>
#include <utility>

namespace detour::sst {

void write_list(std::ostream& out, const std::vector<std::int64_t>& values) {
    const char* separator = "";
    out << '[';
    for (const std::int64_t value : values) out << std::exchange(separator, ",") << value;
    out << ']';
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

void Recorder::leave(const std::string& record) {
    if (folder_.empty()) return;
    records_ += record + '\n';
    if (--members_ == 0) write();
}

void Recorder::write() const {
    const std::string path = folder_ + "/part-" + part_ + ".jsonl";
    std::ofstream out(path + ".unfinished");
    out << records_;
    for (const auto& [key, series] : series_) {
        out << R"({"job":)" << key.first << R"(,"series":")" << key.second << R"(","latest":)";
        write_list(out, series.latest_);
        out << R"(,"ranks":)";
        write_list(out, series.ranks_);
        out << "}\n";
    }
    out.close();
    require(out.good(), path + ": it cannot be written. Check the folder and its free space.");
    std::filesystem::rename(path + ".unfinished", path);
}

}  // namespace detour::sst
