#include "sst-components/host/host.hpp"

namespace detour::sst {
namespace {

/// The application's ranks are dealt out to an enclave's in consecutive runs.
Rank first_feeder(Rank member, Rank members, Rank ranks) {
    return saturate(((Wide{member} * ranks) + members - 1) / members);
}

Rank rank_in(const SST::Params& params) {
    return (integer_in(params, "node") * integer_in(params, "ranks_per_node", 1)) +
           integer_in(params, "core", 0);
}

}  // namespace

Host::Host(SST::ComponentId_t id, SST::Params& params)
    : Station(id, params),
      processor_(loadComponentExtension<Processor>(&blueprint(), rank_in(params), overhead(),
                                                   params.find<bool>("timeline", false))),
      application_(*processor_, 0, blueprint().application),
      running_(runs_application() ? 1 : 0) {
    for (EnclaveAPI* part : enclaves()) guests_.emplace_back().part = part;
    for (std::size_t slot = 0; slot < guests_.size(); ++slot) {
        const std::optional<Companion>& companion = blueprint().companions[slot];
        if (!companion) continue;
        require(processor_->connected(),
                "an enclave communicates, but the port nic is not connected. Link it to a "
                "detour.nic or a detour.shared_nic.");
        guests_[slot].companion = &*companion;
        feeds_ = feeds_ || companion->motif.fed();
        if (companion->group.member_of(processor_->rank()) == nobody) continue;
        guests_[slot].actor.emplace(*processor_, static_cast<int>(slot) + 1, companion->group);
        guests_[slot].task = run_guest(slot);
        ++running_;
    }
    if (processor_->rank() == 0) lead();
    // Ember ends the simulation with its last motif, but ours may run on.
    hold_on(params, processor_->connected() && running_ > 0);
}

void Host::setup() {
    begin(running_ > 0);
    for (const Guest& guest : guests_) {
        if (guest.actor) guest.task.start();
    }
}

Task Host::run_guest(std::size_t slot) {
    Guest& guest = guests_[slot];
    Actor& actor = *guest.actor;  // NOLINT(bugprone-unchecked-optional-access): set by the caller
    const auto& [motif, group, scripts] = *guest.companion;

    const Rank ranks = blueprint().application.size();
    const Ranks feeders{.begin = first_feeder(actor.member(), group.size(), ranks),
                        .end = first_feeder(actor.member() + 1, group.size(), ranks)};
    const Ranks loads = motif.fed() ? feeders : Ranks{actor.member(), actor.member() + 1};
    Series& ends = series("enclave" + std::to_string(slot));
    Picoseconds last_end = 0;
    bool closing = false;
    for (std::int64_t batch = 0; motif.fed() || batch < motif.iterations; ++batch) {
        for (Rank feeder = feeders.begin; motif.fed() && !closing && feeder < feeders.end;
             ++feeder) {
            co_await actor.receive(Message::data, batch, &closing);
        }
        if (closing) break;
        actor.load(scripts.script(actor.member(), {batch, batch + 1}, loads));
        co_await actor.iterate();
        for (Rank feeder = feeders.begin; motif.fed() && feeder < feeders.end; ++feeder) {
            co_await actor.send(feeder, 0, Message::first_credit + static_cast<int>(slot), batch,
                                0);
        }
        last_end = processor_->now();
        ends.mark(static_cast<std::size_t>(batch), last_end);
    }
    guest.finished = last_end;
    one_less_running();
}

Rank Host::consumer(const Companion& companion) const {
    return companion.group.rank_of(saturate(Wide{processor_->rank()} * companion.group.size() /
                                            blueprint().application.size()));
}

Task Host::hand_over() {
    ++iterations_;
    for (std::size_t slot = 0; slot < guests_.size(); ++slot) {
        Guest& guest = guests_[slot];
        if (guest.companion == nullptr) continue;
        const Motif& motif = guest.companion->motif;
        if (!motif.fed() || iterations_ % motif.every != 0) continue;
        if (guest.batches >= motif.buffers) {
            note("the wait for an enclave's buffer");
            const Picoseconds since = processor_->now();
            co_await processor_->take(0, Message::first_credit + static_cast<int>(slot),
                                      guest.batches - motif.buffers);
            guest.waited += processor_->now() - since;
        }
        co_await application_.send(consumer(*guest.companion), static_cast<int>(slot) + 1,
                                   Message::data, guest.batches++, motif.data);
    }
}

void Host::finish_application() {
    finished_ = processor_->now();
    stolen_ = processor_->stolen();
    add_finish_time();
    add_stolen_time(stolen_);
    for (std::size_t slot = 0; slot < guests_.size(); ++slot) {
        const Guest& guest = guests_[slot];
        if (guest.companion == nullptr || !guest.companion->motif.fed()) continue;
        Message closing;
        closing.to = consumer(*guest.companion);
        closing.actor = static_cast<int>(slot) + 1;
        closing.channel = Message::data;
        closing.number = guest.batches;
        closing.closing = true;
        processor_->post(closing);
    }
    one_less_running();
}

void Host::one_less_running() {
    if (--running_ > 0) return;
    for (std::size_t slot = 0; slot < guests_.size(); ++slot) {
        Guest& guest = guests_[slot];
        if (!processor_->live() && !guest.part->wants_figures()) continue;
        guest.figures = processor_->figures(slot);
        guest.part->report(guest.figures.value_or(EnclaveFigures{}), guest.waited);
    }
    let_go();
}

void Host::finish() {
    Record record = record_of(processor_->rank());
    if (finished_)
        record.update(
            {{"finish", *finished_}, {"stolen", stolen_}, {"lag", row_of(processor_->lag())}});
    if (running_ > 0) {
        const bool application = runs_application() && !finished_;
        record["stalled"] = application ? call_ : "an enclave's motif";
        if (application && peer_ != nobody) record["peer"] = peer_;
    }
    if (processor_->timeline) record["timeline"] = rows_of(*processor_->timeline);
    for (const auto& [name, count] : counts_) record[name] = count;
    for (std::size_t slot = 0; slot < guests_.size(); ++slot) {
        const Guest& guest = guests_[slot];
        if (guest.companion == nullptr && !guest.figures) continue;
        Record& own = record["enclave" + std::to_string(slot)] = {{"waited", guest.waited}};
        if (guest.finished) own["finish"] = *guest.finished;
        if (guest.figures) own["figures"] = row_of(*guest.figures);
    }
    leave(std::vector<Record>(1, record));
}

}  // namespace detour::sst
