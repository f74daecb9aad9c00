#include "motifs/mpi/reading/text_reader.hpp"

#include "core/text.hpp"

namespace detour::reading {

TextReader::State TextReader::advance() {
    constexpr int lines_at_once = 1 << 15;
    constexpr std::string_view may_follow = "mpi_finalized";
    if (state_ != State::reading) state_ = resume();
    for (int count = 0; state_ == State::reading && count < lines_at_once; ++count) {
        if (rest_.empty()) {
            end();
            return State::done;
        }
        const std::size_t length = std::min(rest_.find('\n'), rest_.size() - 1) + 1;
        const std::string_view line = stripped(rest_.substr(0, length));
        rest_.remove_prefix(length);
        if (++number_ <= titles_ || line.empty()) continue;
        if (line.front() == '#') {
            if (!rank_.finished) comment(line);
            continue;
        }
        rank_.line = number_;
        if (!rank_.finished) {
            state_ = read(line);
        } else if (lower_case(line.substr(0, may_follow.size())) != may_follow) {
            throw Mistake("a call follows MPI_Finalize. Keep one run in each file.");
        }
    }
    return state_;
}

}  // namespace detour::reading
