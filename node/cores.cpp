#include "node/cores.hpp"

#include <algorithm>

#include "node/timelines.hpp"

namespace detour {
namespace {

/// For one question's streams. Clearing a new one each time would cost as much as a lookup.
NodeModel::Streams& room() {
    thread_local NodeModel::Streams streams;
    return streams;
}

}  // namespace

double Cores::bytes_for(const NodeModel& model, Rank ranks) {
    std::size_t dispatcher = 512;
    for (const Enclave& enclave : model.spec().enclaves)
        dispatcher += Dispatcher::bytes_of_queue(enclave.work.get());
    const std::size_t core = sizeof(Picoseconds) + (model.any_stepped() ? dispatcher : 0) +
                             Shortcuts::bytes_a_core(model, ranks);
    const std::size_t neighbours =
        model.memory().contested() ? dispatcher * model.spec().enclaves.size() : 0;
    const auto threads = static_cast<std::size_t>(model.layout().threads);
    return static_cast<double>((threads * core) + neighbours) * static_cast<double>(ranks);
}

Cores::Cores(const NodeModel& model, Rank first, Rank count, const std::vector<Rank>& recorded,
             std::int64_t thread, std::int64_t copies)
    : model_(&model),
      first_(first),
      thread_(thread),
      free_until_(static_cast<std::size_t>(count)),
      stepped_(model.any_stepped() ? free_until_.size() : 0),
      shortcuts_(model, count, copies) {
    for (const Rank rank : recorded) {
        free_until_.at(index(rank)) = -1;
        records_[rank];
    }
    if (thread > 0) return;
    for (std::int64_t other = 1; other < model.layout().threads; ++other)
        others_.push_back(std::make_unique<Cores>(model, first, count, std::vector<Rank>(), other));
    if (model.memory().contested()) neighbours_.resize(free_until_.size());
}

Cores::~Cores() = default;

Picoseconds& Cores::state_of(Rank rank) {
    const auto record = records_.find(rank);
    return record == records_.end() ? free_until_[index(rank)] : record->second.free_until;
}

Picoseconds Cores::finish_slowly(Rank rank, Picoseconds start, Picoseconds work,
                                 Activity activity) {
    if (work == 0) return start;
    const Picoseconds end = finish_with_detours(rank, start, work);
    if (!records_.empty()) record({rank, activity, start, end, work});
    if (lags_ != nullptr) lags_->held_up(rank, activity, end - start - work);
    return end;
}

void Cores::keep(Lags* lags) {
    lags_ = lags;
    for (const std::unique_ptr<Cores>& other : others_) other->keep(lags);
}

void Cores::note(Rank rank, Activity activity, Picoseconds end, Picoseconds work, Parcel parcel) {
    if (work == 0) return record({rank, activity, end, end, 0, parcel});
    const auto record = records_.find(rank);
    if (record != records_.end()) record->second.spans.back().parcel = parcel;
}

void Cores::record(const Span& span) {
    constexpr std::size_t most_spans = 50'000'000;
    const auto record = records_.find(span.rank);
    if (record == records_.end()) return;
    record->second.spans.push_back(span);
    if (record->second.spans.size() > most_spans / records_.size()) {
        throw Error("timeline: it grows past 50,000,000 pieces of work. Record fewer ranks.");
    }
}

std::vector<Span> Cores::take_timeline() {
    std::vector<Span> all;
    for (auto& [rank, record] : records_) {
        all.insert(all.end(), record.spans.begin(), record.spans.end());
        record.spans = {};
    }
    return all;
}

std::vector<EnclaveFigures> Cores::enclave_figures() const {
    if (!model_->spec().scheduler->listens()) return {};
    std::vector<EnclaveFigures> figures(model_->spec().enclaves.size());
    for (Rank rank = first_; const std::unique_ptr<SteppedCore>& core : stepped_) {
        const std::vector<std::size_t>& hosted = model_->plan(rank++, thread_).enclaves();
        for (std::size_t i = 0; core && i < hosted.size(); ++i) {
            figures[hosted[i]] += core->dispatcher().figures(i);
        }
    }
    for (const std::unique_ptr<Cores>& other : others_) {
        for (std::size_t i = 0; const EnclaveFigures& more : other->enclave_figures())
            figures[i++] += more;
    }
    return figures;
}

void Cores::start(Rank rank) {
    for (const std::unique_ptr<Cores>& other : others_) other->start(rank);
    const CorePlan& plan = model_->plan(rank, thread_);
    if (plan.path() == CorePlan::Path::stepped) {
        stepped_[index(rank)] = model_->stepped_core(rank, thread_, marks_of(rank));
        state_of(rank) = stepped(rank)->free_until();
        return;
    }
    if (Window* windows = shortcuts_.windows(index(rank));
        windows != nullptr && plan.needs_windows())
        Timelines::open(plan, rank, thread_, windows);
    const Timeline timeline(model_->streams(rank, thread_, room(), marks_of(rank)));
    state_of(rank) = std::min(timeline.advance(-plan.lookback(), 0).until, time_limit);
}

Picoseconds Cores::finish_with_detours(Rank rank, Picoseconds start, Picoseconds work) {
    within_limit(later(start, work));
    Picoseconds& free_until = state_of(rank);
    if (SteppedCore* core = stepped(rank)) {
        const Picoseconds end = core->finish(start, work);
        free_until = core->free_until();
        return end;
    }
    const auto finish_on = [&](const Timeline& timeline) {
        Gap gap = timeline.advance(free_until, start);
        const Picoseconds level = later(gap.level(start), work);
        gap = timeline.reach(gap, level);
        free_until = std::min(gap.until, time_limit);
        return level + gap.taken;
    };
    const CorePlan& plan = model_->plan(rank, thread_);
    if (plan.sole_cycle() != nullptr && plan.guests().permanent.empty()) {
        const Stream stream{
            plan.sole_cycle(), {}, plan.shift(plan.tracks().front(), rank, thread_)};
        return finish_on(Timeline({&stream, 1}));
    }
    return finish_on(Timeline(model_->streams(rank, thread_, room(), marks_of(rank))));
}

Picoseconds Cores::earliest_start_slowly(Rank rank, Picoseconds time) {
    SteppedCore* core = stepped(rank);
    if (core != nullptr && !model_->spec().scheduler->yields()) {
        core->begin(time);
        return core->poll(time, 1) - 1;
    }
    // A stepped core's enclaves make way, then, and its streams are the noise alone.
    Picoseconds idle = time - model_->plan(rank, thread_).lookback();
    Picoseconds& free_until = core != nullptr ? idle : state_of(rank);
    const Timeline timeline(model_->streams(rank, thread_, room(), marks_of(rank)));
    const Gap gap = timeline.advance(free_until, time);
    if (time < gap.until) {
        free_until = std::min(gap.until, time_limit);
        return time;
    }
    const Picoseconds level = gap.level(time);
    return level + timeline.reach(gap, level + 1).taken;
}

void Cores::begin(Rank rank, Picoseconds time) {
    if (SteppedCore* core = stepped(rank)) core->begin(time);
}

Served Cores::serve(Rank rank, Picoseconds from, Picoseconds to) {
    if (SteppedCore* core = stepped(rank)) return core->serve(to);
    if (to <= free_until_[index(rank)]) return {.time = to - from, .back = to};
    Picoseconds& free_until = state_of(rank);
    const Timeline timeline(model_->streams(rank, thread_, room(), marks_of(rank)));
    const Gap first = timeline.advance(free_until, from);
    const Gap last = to <= first.until ? first : timeline.advance(first, to);
    free_until = std::min(last.until, time_limit);
    const Picoseconds level = last.level(to);
    return {.time = level - first.level(from),
            .back = to < last.until ? to : level + timeline.reach(last, level + 1).taken};
}

void Cores::end(Rank rank, Picoseconds start, Picoseconds time, Picoseconds used) {
    if (SteppedCore* core = stepped(rank)) {
        core->end(time);
        state_of(rank) = core->free_until();
    }
    if (used > 0 && !records_.empty()) record({rank, Activity::compute, start, time, used});
    if (lags_ != nullptr) lags_->held_up(rank, Activity::compute, time - start - used);
}

Memory::Neighbours& Cores::neighbours(Rank rank) {
    std::unique_ptr<Memory::Neighbours>& held = neighbours_[index(rank)];
    if (!held)
        held =
            std::make_unique<Memory::Neighbours>(model_->memory(), rank / model_->layout().ranks);
    return *held;
}

void Cores::hear(Rank rank, AppEvent event, Picoseconds time) {
    for (const std::unique_ptr<Cores>& other : others_) other->hear(rank, event, time);
    if (SteppedCore* core = stepped(rank)) core->hear(event, time);
}

Picoseconds Cores::stolen(Rank rank, Picoseconds end) {
    for (const std::unique_ptr<Cores>& other : others_) {
        if (SteppedCore* core = other->stepped(rank)) core->advance(end);
    }
    if (SteppedCore* core = stepped(rank)) return core->stolen(end);
    const Timeline timeline(model_->streams(rank, thread_, room(), marks_of(rank)));
    const Picoseconds first = timeline.advance(-model_->plan(rank, thread_).lookback(), 0).level(0);
    return end - (timeline.advance(state_of(rank), end).level(end) - first);
}

}  // namespace detour
