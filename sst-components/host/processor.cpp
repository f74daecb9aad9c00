#include "sst-components/host/processor.hpp"

#include "sst-components/host/write_request.hpp"
#include "sst-components/network/watchdog.hpp"

namespace detour::sst {
namespace {

class Alarm : public SST::Event {
  public:
    explicit Alarm(std::coroutine_handle<> its_sleeper) : sleeper(its_sleeper) {}

    std::coroutine_handle<> sleeper;

    NotSerializable(Alarm)
};

}  // namespace

Processor::Processor(SST::ComponentId_t id, const Blueprint* blueprint, Rank rank,
                     Picoseconds overhead, bool recorded)
    : ComponentExtension(id),
      blueprint_(blueprint),
      rank_(rank),
      overhead_(overhead),
      cores_(*blueprint->model, rank, 1, std::vector<Rank>(recorded ? 1 : 0, rank)),
      lags_(rank, 1),
      live_(blueprint->live()),
      alarm_(configureSelfLink("detour.alarm", "1ps",
                               new SST::Event::Handler<Processor, &Processor::woken>(this))),
      nic_(isPortConnected("nic")
               ? configureLink("nic", "1ps",
                               new SST::Event::Handler<Processor, &Processor::arrived>(this))
               : nullptr),
      storage_(isPortConnected("storage")
                   ? configureLink("storage", "1ps",
                                   new SST::Event::Handler<Processor, &Processor::written>(this))
                   : nullptr) {
    cores_.keep(&lags_);
    cores_.start(rank);
    if (recorded) timeline.emplace();
}

void Processor::wake(std::coroutine_handle<> sleeper, Picoseconds time) {
    Watchdog::notice(1);
    alarm_->send(static_cast<SST::SimTime_t>(within_limit(time) - now()), new Alarm(sleeper));
}

void Processor::woken(SST::Event* event) {
    const std::coroutine_handle<> sleeper = static_cast<Alarm*>(event)->sleeper;
    delete event;
    Watchdog::notice(-1);
    sleeper.resume();
}

void Processor::begin_work() {
    work_began_ = now();
    work_ends_.reset();
    if (live_ && cores_.stepped(rank_) != nullptr) cores_.stepped(rank_)->begin(work_began_);
}

Picoseconds Processor::end_of_work(Picoseconds amount) {
    if (live_ && cores_.stepped(rank_) != nullptr)
        return cores_.stepped(rank_)->poll(now(), amount);
    if (!work_ends_) {
        work_ends_ = cores_.finish(rank_, work_began_, amount);
        if (timeline) cores_.take_timeline();  // `ended_work` records it.
    }
    return *work_ends_;
}

Picoseconds Processor::end_of_step(Picoseconds amount) {
    if (amount > 0) return end_of_work(amount);
    if (SteppedCore* core = cores_.stepped(rank_)) return core->poll_free(now());
    return end_of_work(1) - 1;
}

void Processor::ended_work(Picoseconds amount, Activity activity) {
    const Picoseconds took = now() - work_began_;
    lags_.held_up(rank_, activity, took - amount);
    if (activity == Activity::compute) lags_.computed(rank_, took);
    if (timeline && amount > 0) timeline->push_back({rank_, activity, work_began_, now(), amount});
}

void Processor::ended_step(Picoseconds amount, Activity activity) {
    Span* last = timeline && timeline->size() > call_began_ ? &timeline->back() : nullptr;
    if (last == nullptr || last->end != work_began_ || last->activity != activity ||
        last->parcel.exists()) {
        return ended_work(amount, activity);
    }
    lags_.held_up(rank_, activity, now() - work_began_ - amount);
    last->end = now();
    last->work += amount;
}

void Processor::note(Activity activity, Parcel parcel) {
    if (!timeline) return;
    if (timeline->size() > call_began_) {
        Span& piece = activity == Activity::send ? (*timeline)[call_began_] : timeline->back();
        if (piece.activity == activity && !piece.parcel.exists()) {
            piece.parcel = parcel;
            return;
        }
    }
    timeline->push_back({rank_, activity, now(), now(), 0, parcel});
}

void Processor::begin_computation(bool uses_memory) {
    plain_ = model().layout().threads == 1 && !uses_memory;
    if (plain_) return begin_work();
    work_began_ = now();
    work_ends_.reset();
    if (live_) computation_ = std::make_unique<Computation>(cores_, rank_, now());
}

Picoseconds Processor::end_of_computation(Picoseconds amount, const Parallel& how) {
    if (plain_) return end_of_work(amount);
    if (!live_) {
        if (!work_ends_) work_ends_ = detour::compute(cores_, rank_, work_began_, amount, how);
        return *work_ends_;
    }
    if (!computation_->assigned()) computation_->assign(amount, how);
    return computation_->poll(now());
}

Task Processor::finish_computation(Picoseconds amount, const Parallel& how) {
    for (Picoseconds end = end_of_computation(amount, how); end > now();
         end = end_of_computation(amount, how)) {
        co_await sleep_until(end);
    }
    ended_computation(amount);
}

void Processor::ended_computation(Picoseconds amount) {
    if (plain_) {
        ended_work(amount, Activity::compute);
    } else {
        // Otherwise the cores have counted it.
        if (live_) lags_.computed(rank_, now() - work_began_);
        if (timeline) std::ranges::copy(cores_.take_timeline(), std::back_inserter(*timeline));
    }
    if (timeline) call_began_ = timeline->size();
}

Task Processor::compute(Picoseconds amount, const Parallel& how) {
    if (amount == 0) return {};
    begin_computation(how.memory > 0);
    return finish_computation(amount, how);
}

SteppedCore& Processor::enclave_core() {
    if (SteppedCore* shared = cores_.stepped(rank_)) return *shared;
    if (!apart_) apart_ = blueprint_->scheduler_apart(rank_, 0);
    return *apart_;
}

Task Processor::work(int actor, Picoseconds amount, Activity activity, Parcel parcel) {
    if (amount == 0) {
        if (actor == 0 && timeline && parcel.exists())
            timeline->push_back({rank_, activity, now(), now(), 0, parcel});
        co_return;
    }
    if (actor == 0) {
        begin_work();
        for (Picoseconds end = end_of_work(amount); end > now(); end = end_of_work(amount)) {
            co_await sleep_until(end);
        }
        ended_work(amount, activity);
        if (timeline) timeline->back().parcel = parcel;
        co_return;
    }
    const std::size_t queue =
        blueprint_->queue_of(rank_, 0, static_cast<std::size_t>(actor) - 1).value_or(0);
    SteppedCore& core = enclave_core();
    core.release(queue, now(), amount);
    for (Picoseconds end = core.poll_enclave(queue, now()); end > now();
         end = core.poll_enclave(queue, now())) {
        co_await sleep_until(end);
    }
}

std::optional<EnclaveFigures> Processor::figures(std::size_t slot) {
    std::optional<EnclaveFigures> sum;
    for (std::int64_t thread = 0; thread < model().layout().threads; ++thread) {
        const std::optional<std::size_t> queue = blueprint_->queue_of(rank_, thread, slot);
        if (!queue) continue;
        SteppedCore* core = thread == 0 ? &enclave_core() : cores_.thread(thread).stepped(rank_);
        const auto apart = core == nullptr ? blueprint_->scheduler_apart(rank_, thread) : nullptr;
        if (apart) core = apart.get();
        core->advance(now());
        if (!sum) sum.emplace();
        *sum += core->dispatcher().figures(*queue);
    }
    return sum;
}

void Processor::post(Message message) {
    message.from = rank_;
    nic_->send(new Message(message));
}

void Processor::arrived(SST::Event* event) {
    const std::unique_ptr<Message> message(static_cast<Message*>(event));
    if (message->channel == Message::motif) return listeners_.at(message->actor)(*message);
    const Key key{message->actor, message->channel, message->number};
    mailbox_.emplace(key, message->closing);
    if (const auto waiter = waiting_.extract(key)) waiter.mapped().resume();
}

Task Processor::write(Bytes size, bool asynchronous) {
    require(storage_ != nullptr,
            "a rank has an output, but its port storage is open. Link it to a detour.file_system.");
    const Picoseconds ready = now();
    co_await finish_writing();
    auto* request = new WriteRequest;
    request->size = size;
    request->waited = now() - ready;
    request->asynchronous = asynchronous;
    storage_->send(request);
    writing_ = true;
    Watchdog::notice(1);
    if (!asynchronous) co_await finish_writing();
}

Task Processor::finish_writing() {
    if (writing_) co_await Suspend([this](std::coroutine_handle<> writer) { writer_ = writer; });
}

void Processor::written(SST::Event* event) {
    delete event;
    Watchdog::notice(-1);
    writing_ = false;
    if (writer_) std::exchange(writer_, {}).resume();
}

Task Processor::take(int actor, int channel, std::int64_t number, bool* closing) {
    const Key key{actor, channel, number};
    if (!mailbox_.contains(key)) {
        co_await Suspend([&](std::coroutine_handle<> waiter) { waiting_[key] = waiter; });
    }
    const bool was_closing = mailbox_.extract(key).mapped();
    if (closing != nullptr) *closing = was_closing;
}

}  // namespace detour::sst
