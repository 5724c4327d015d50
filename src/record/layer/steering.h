/* Makes a call come out as its step says: a wildcard is given its sender, and a call that chooses among requests sees only
 * those that it is to return. Where a lenient script leaves a call free, lots are drawn among what MPI could give it. */

enum manner {
  POLLS = 1,
  /* It only waits for a message, so we may do so before it. */
  BLOCKS = 2,
  RECEIVES = 4,
  /* It returns some of its requests, and one at that. */
  CHOOSES = 8,
  CHOOSES_ONE = 16,
  /* A poll of nothing is only counted, and has no step. */
  EMPTY_IF_INACTIVE = 32,
  EMPTY_IF_NULL = 64,
  POSTS_RECEIVE = 128,
};

/* The arguments of a call, as they are passed on to MPI. */
struct steered {
  int manner;
  MPI_Comm comm;
  int from, wanted;
  int count;
  MPI_Request *requests, *shown;
  /* For one that only posts a receive. */
  struct receive receive;
  /* The rest is ours. */
  struct lane *lane;
  int is_forced, must_arrive, is_narrowed;
  uint64_t began;
};

static void release(struct steered *call) {
  release_lane(call->lane);
  call->is_forced = 0;
}

/* Returns whether any of its receives is still forced by a lenient script. */
static int reconsider_all(struct steered *call) {
  int is_any_forced = 0;
  for (int i = 0; i < call->count && !script.is_strict; i++) is_any_forced |= reconsider(&call->requests[i]);
  return is_any_forced;
}

/* Such a one cannot be looked at unnoticed. A poll is made again in place of that. */
static int has_generalized_request(const struct steered *call) {
  for (int i = 0; i < call->count; i++) {
    if (has_mark(GENERALIZED, call->requests[i])) return 1;
  }
  return 0;
}

static int has_completed(const struct steered *call, int index) {
  MPI_Request request = call->requests[index];
  return is_active(request) && !has_mark(GENERALIZED, request) && is_complete(*acting_for(&call->requests[index]));
}

static int is_any_complete(const struct steered *call) {
  for (int i = 0; i < call->count; i++) {
    if (has_completed(call, i)) return 1;
  }
  return 0;
}

/* Whether to go on waiting for what is forced. A call that blocks loses nothing by that while nothing else is there. */
static int insists(struct thread *thread, struct steered *call) {
  if (!call->is_forced) return 0;
  if (!call->began) call->began = now();
  reconsider_all(call);
  if (call->manner & POLLS) thread->stream.header->waits_since = call->began;
  if (!is_past_patience(call->began)) return 1;
  int may_go_on = call->manner & POLLS      ? 1
                  : call->manner & RECEIVES ? has_arrived(call->comm, call->from, call->wanted)
                                            : is_any_complete(call);
  if (may_go_on) release(call);
  return !may_go_on;
}

/* Nothing is ever sent on our own communicator. */
static void receive_nothing(struct steered *call) {
  call->comm = forgiving;
  call->from = call->wanted = 0;
}

static void force_message(struct thread *thread, struct steered *call, int from, int tag) {
  if (from == OUTCOME_CANCELLED && call->manner & POSTS_RECEIVE) receive_nothing(call), call->is_narrowed = 1;
  if (!(call->must_arrive = from >= 0) || !(call->manner & RECEIVES)) return;
  int is_awaited = call->manner & POLLS || (call->manner & BLOCKS && !script.is_strict);
  while (is_awaited && !has_arrived(call->comm, from, tag) && insists(thread, call)) continue;
  if (!call->is_forced) return;
  call->is_narrowed = call->from == MPI_ANY_SOURCE || call->wanted == MPI_ANY_TAG;
  if (call->from == MPI_ANY_SOURCE) call->from = from;
  if (call->wanted == MPI_ANY_TAG) call->wanted = tag;
}

/* Another thread could take the message that was drawn. */
static void draw_message(struct thread *thread, struct steered *call) {
  enum { MOST_SENDERS = 64 };
  if (call->from != MPI_ANY_SOURCE || process.threads > 1) return;
  while (!has_arrived(call->comm, MPI_ANY_SOURCE, call->wanted)) {
    if (!(call->manner & BLOCKS)) return;
  }
  shake(thread);
  int senders = member_of(call->comm, NULL).peers;
  for (int tried = 0; tried < MOST_SENDERS && tried < 4 * senders; tried++) {
    int from = (int)(next_random(thread) % (uint64_t)senders);
    if (has_arrived(call->comm, from, call->wanted)) return (void)(call->from = from);
  }
}

static void show_all(struct steered *call) {
  for (int i = 0; i < call->count; i++) call->shown[i] = call->requests[i];
}

static void show_none(struct steered *call) {
  for (int i = 0; i < call->count; i++) call->shown[i] = MPI_REQUEST_NULL;
}

/* Returns 0 if the call lacks one of them. */
static int show_chosen(struct steered *call, const struct step *step) {
  const uint8_t *at = step->outcomes;
  show_none(call);
  for (int64_t i = 0; i < step->outcome_count; i++) {
    int64_t index = next_number(&at);
    if (index >= call->count || !is_active(call->requests[index])) return 0;
    call->shown[index] = call->requests[index];
  }
  return 1;
}

static void force_requests(struct thread *thread, struct steered *call, const struct step *step) {
  if (call->manner & CHOOSES && step->outcome_count && !show_chosen(call, step)) {
    if (script.is_strict) depart(thread, &(struct lane){.has_step = 1, .step = *step});
    release(call);
  }
  for (int i = 0; i < call->count && call->manner & (POLLS | CHOOSES); i++) {
    if (has_mark(GENERALIZED, call->requests[i])) continue;
    while (call->shown[i] != MPI_REQUEST_NULL && !is_complete(*acting_for(&call->requests[i])) && insists(thread, call)) continue;
  }
  if (!call->is_forced) show_all(call);
}

static int has_active_request(const struct steered *call) {
  for (int i = 0; i < call->count; i++) {
    if (is_active(call->requests[i])) return 1;
  }
  return 0;
}

static int is_empty(const struct steered *call) {
  if (call->manner & EMPTY_IF_NULL) return *call->requests == MPI_REQUEST_NULL;
  return call->manner & EMPTY_IF_INACTIVE && !has_active_request(call);
}

static void draw_request(struct thread *thread, struct steered *call) {
  if (!has_active_request(call) || has_generalized_request(call)) return;
  while (!is_any_complete(call)) {
    if (call->manner & POLLS) return;
    reconsider_all(call);
  }
  shake(thread);
  int drawn = 0, complete = 0;
  for (int i = 0; i < call->count; i++) {
    if (has_completed(call, i) && next_random(thread) % (uint64_t)++complete == 0) drawn = i;
  }
  show_none(call);
  call->shown[drawn] = call->requests[drawn];
}

/* Twice, since MPI resets those that it completes. */
static MPI_Request *room_for_shown(struct thread *thread, int count) {
  if (count >= thread->shown_room) {
    thread->shown_room = count + 1;
    thread->shown = realloc(thread->shown, 2 * (size_t)thread->shown_room * sizeof *thread->shown);
    if (!thread->shown) die("a replay", strerror(ENOMEM));
  }
  return thread->shown;
}

/* Other ranks may need this one's library to go on while its polls fail. But a library may give up the core each time,
 * which a recording made on a quiet machine would pay for thousands of times. */
static void make_progress(struct thread *thread) {
  enum { PAUSE = 50000 };
  if (now() < thread->next_progress) return;
  has_arrived(forgiving, 0, 0);
  thread->next_progress = now() + PAUSE;
}

static void follow(struct thread *thread, struct steered *call, const struct step *step) {
  const uint8_t *at = step->outcomes;
  int first = step->outcome_count ? (int)next_number(&at) : 0;
  if (!(call->is_forced = first != OUTCOME_UNKNOWN)) return;
  if (call->requests) {
    force_requests(thread, call, step);
  } else if (step->outcome_count) {
    force_message(thread, call, first, (int)next_number(&at));
  }
}

/* Returns 0 for a poll that is to fail without asking MPI. */
static __attribute__((noinline)) int steer(struct thread *thread, uint64_t digest, struct steered *call) {
  struct step step;
  int asked_from = call->from;
  call->shown = room_for_shown(thread, call->count);
  show_all(call);
  reconsider_all(call);
  if (!is_empty(call)) {
    enum direction direction = direct(thread, digest, call->manner & POLLS, &call->lane, &step);
    if (direction == FAILS) return make_progress(thread), 0;
    if (direction == FOLLOWS) follow(thread, call, &step);
    int draws = direction == GOES_FREE && !script.is_strict;
    if (draws && call->manner & RECEIVES) draw_message(thread, call);
    if (draws && call->manner & CHOOSES_ONE) draw_request(thread, call);
  }
  /* The rank may die in the call, as where the message is too long. */
  if (call->manner & BLOCKS && call->from != asked_from) RECORD(&thread->stream, TAG_STEERED, call->from, any_tag(call->wanted));
  /* MPI would wait for ever for a receive that is forced in vain. */
  while (!(call->manner & POLLS) && reconsider_all(call) && !(call->manner & CHOOSES && is_any_complete(call))) continue;
  for (int i = 0; i < call->count; i++) call->shown[call->count + i] = call->shown[i] = *acting_for(&call->shown[i]);
  return 1;
}

/* Hands on what MPI did to the requests that it was shown. `made` may be NULL. */
static __attribute__((noinline)) void end_steering(struct thread *thread, const struct steered *call, const MPI_Request *made) {
  if (call->manner & POLLS) thread->stream.header->waits_since = 0;
  if (call->must_arrive) mark(MUST_ARRIVE, made);
  if (call->is_narrowed && call->manner & POSTS_RECEIVE && !script.is_strict && made) {
    struct kept *kept = keep_request(*made, 0, &call->receive);
    if (kept->is_receive) kept->lane = call->lane;
  }
  for (int i = 0; i < call->count; i++) {
    if (call->shown[i] != call->shown[call->count + i]) end_request(&call->requests[i]);
  }
}

static int start_one(MPI_Request *request, struct lane *lane, int from, int tag) {
  struct kept *kept = kept_for(*request);
  int is_wildcard = kept && (kept->receive.from == MPI_ANY_SOURCE || kept->receive.wanted == MPI_ANY_TAG);
  if (kept && kept->is_receive && (from == OUTCOME_CANCELLED || (from >= 0 && is_wildcard))) {
    struct steered call = {.comm = kept->receive.comm, .from = from, .wanted = tag};
    if (from == OUTCOME_CANCELLED) receive_nothing(&call);
    kept->lane = script.is_strict ? NULL : lane;
    kept->asked_since = 0;
    return post_stand_in(kept, call.from, call.wanted, call.comm);
  }
  int result = library.start(request);
  if (kept && kept->handle != *request) {
    drop_kept(kept);
    keep_request(*request, 1, NULL);
  }
  return result;
}

static __attribute__((noinline)) int start_steered(struct thread *thread, uint64_t digest, int count, MPI_Request *requests) {
  struct step step;
  struct lane *lane;
  int is_forced = direct(thread, digest, 0, &lane, &step) == FOLLOWS && step.outcome_count == 2 * count;
  int result = MPI_SUCCESS;
  for (int i = 0; i < count && result == MPI_SUCCESS; i++) {
    int from = is_forced ? (int)next_number(&step.outcomes) : OUTCOME_UNKNOWN;
    result = start_one(&requests[i], lane, from, is_forced ? (int)next_number(&step.outcomes) : 0);
    mark(STARTED, &requests[i]);
    if (from >= 0) mark(MUST_ARRIVE, &requests[i]);
  }
  return result;
}
