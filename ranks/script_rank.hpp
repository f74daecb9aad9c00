#pragma once

#include <vector>

#include "motifs/patterns/script.hpp"

namespace detour {

/// A message as a script's rank knows it.
struct Mail {
    Picoseconds arrival = 0;
    Bytes size = 0;
    std::int32_t sender = 0;    ///< As the engine numbers those who send.
    std::int32_t request = -1;  ///< The sender's, if that waits for the receiver.
    std::int64_t line = 0;
    const MessageCost* cost = nullptr;  ///< The embedded engine keeps it for the whole run.
    std::int64_t label = 0;             ///< Tells it from its sender's others, in a timeline.
};

/// What a rank can wait for.
enum class Awaited : std::uint8_t { receive, send, collective };

/// Runs one rank's script on either engine. It keeps the requests and matches the messages, and
/// leaves time and transport to an `Engine`, which has the functions that `step` calls.
class ScriptRank {
  public:
    /// Requests and messages outlast the script before.
    void load(Script script) { script_ = std::move(script); }

    /// Takes one step, and returns what the engine's function for it does. A call for each
    /// step would cost the embedded engine a tenth of its speed.
    template <class Engine>
    [[gnu::always_inline]] auto step(Engine& engine) {
        const Op* op = blocked_ != nullptr ? std::exchange(blocked_, nullptr) : script_.next();
        if (op == nullptr) {
            script_ = {};
            return engine.end();
        }
        switch (op->kind) {
            case Op::compute:
                return engine.compute(op->amount, *op->how);
            case Op::send: {
                const bool waits = waits_for_receiver(op->mode, engine.is_large(op->amount));
                if (op->request >= 0) request(op->request).set(Awaited::send, !waits, 0);
                return engine.send(*op, waits ? op->request : -1);
            }
            case Op::receive:
                request(op->request).set(Awaited::receive, false, engine.now());
                if (const auto mail = matcher_.post(
                        {op->context, static_cast<std::int32_t>(op->peer), op->tag}, op->request))
                    match(op->request, *mail, engine);
                return engine.go_on();
            case Op::wait: {
                Request& awaited = request(op->request);
                if (!awaited.ready) {
                    blocked_ = op;
                    asleep_ = true;
                    return engine.sleep();
                }
                const Picoseconds time = std::exchange(awaited.time, 0);
                return std::exchange(awaited.what, Awaited::send) == Awaited::receive
                           ? engine.receive(awaited.mail)
                           : engine.wait_until(time);
            }
            case Op::leave_collective:
                return engine.leave_collective();
            case Op::output:
                return engine.output(op->amount, op->asynchronous);
            case Op::background:
                request(op->request).set(Awaited::collective, false, 0);
                return engine.start(*op);
            case Op::end_iteration:
                break;
        }
        return engine.end_iteration();
    }

    /// A message is on its way. If its receive is posted, the engine hears that it is `matched`.
    template <class Engine>
    void deliver(Envelope envelope, const Mail& mail, Engine& engine) {
        if (const auto number = matcher_.arrive(envelope, mail)) match(*number, mail, engine);
    }

    /// One of its sends that wait, or of its scripts in the background, is complete at `time`.
    void complete(std::int32_t number, Picoseconds time) {
        request(number).set(Awaited::send, true, time);
    }

    /// True once for each sleep, when the request that it waits for has become ready.
    bool wakes() {
        if (!asleep_ || !request(blocked_->request).ready) return false;
        asleep_ = false;
        return true;
    }

    /// The wait that it sleeps in, or null.
    [[nodiscard]] const Op* sleeps_in() const { return asleep_ ? blocked_ : nullptr; }
    [[nodiscard]] Awaited waits_for() { return request(blocked_->request).what; }
    /// From the oldest on.
    [[nodiscard]] std::vector<Mail> unmatched() const { return matcher_.unexpected.all(); }

  private:
    struct Request {
        Awaited what = Awaited::send;
        bool ready = true;
        Picoseconds time = 0;  ///< When a receive was posted, or a send complete.
        Mail mail{};

        /// Leaves the mail alone, since clearing that takes as long as the rest of a step.
        void set(Awaited its_what, bool is_ready, Picoseconds its_time) {
            what = its_what;
            ready = is_ready;
            time = its_time;
        }
    };

    Request& request(std::int32_t number) {
        const auto index = static_cast<std::size_t>(number);
        if (index >= requests_.size()) [[unlikely]]
            add_requests(index + 1);
        return requests_[index];
    }

    [[gnu::noinline]] void add_requests(std::size_t count) { requests_.resize(count); }

    template <class Engine>
    void match(std::int32_t number, const Mail& mail, Engine& engine) {
        Request& receive = request(number);
        receive.mail = mail;
        receive.ready = true;
        engine.matched(receive.mail, receive.time);
    }

    Script script_;
    const Op* blocked_ = nullptr;  ///< The wait to take up again.
    bool asleep_ = false;
    std::vector<Request> requests_;
    Matcher<std::int32_t, Mail> matcher_;
};

}  // namespace detour
